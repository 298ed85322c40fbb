"""Patterns for paths, with wildcards and {fields}."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

from aar.errors import DataError

MAX_WILDCARDS = 8


def match_path(patterns: Sequence[str], name: str) -> dict[str, str] | None:
    """The {fields} of the first pattern that matches the end of the path `name`. {field:w} takes whole words."""
    for pattern in patterns:
        if found := _expression(pattern).search(unicodedata.normalize("NFC", name)):
            return found.groupdict()
    return None


@cache
def _expression(pattern: str) -> re.Pattern[str]:
    wildcards = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}
    parts = re.split(r"(\*\*/|\*|\?|\{[A-Za-z]\w*(?::w)?\})", unicodedata.normalize("NFC", pattern).replace("\\", "/"))
    if len(parts) // 2 - parts.count("?") > MAX_WILDCARDS:
        raise DataError(f"The pattern {pattern!r} has more than {MAX_WILDCARDS} wildcards and fields.")
    text = "(?:^|/)"
    for index, part in enumerate(parts):
        name, _, words = part[1:-1].lower().partition(":")
        value = r"[^/\d]+" if words else "[^/]+?"
        if index % 2 == 0:
            text += re.escape(part) if index else re.sub(r"^\\\./", "^", re.escape(part))
        else:
            text += wildcards.get(part) or (f"(?P={name})" if f"<{name}>" in text else f"(?P<{name}>{value})")
    return re.compile(text + "$", re.IGNORECASE)
