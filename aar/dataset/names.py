"""Names of animals and labels, however they were typed."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from aar.dataset.audit import Audit
from aar.io.sheets import FORMULA

EMPTY = ("", "-", "--", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "nat", "#div/0!", "#value!", "#num!", "#ref!")

_UNSEEN = re.compile(r"\x1b\[[\d;]*m|[\0-\x08\x0e-\x1b\x7f\xad\u200b\u200e\u200f\ufeff]")


class Spellings:
    """Takes names with one `name_key` as one, spelled as it was first."""

    def __init__(self, audit: Audit) -> None:
        self._first: dict[str, str] = {}
        self._audit = audit

    def usual(self, name: str) -> str:
        usual = self._first.setdefault(name_key(name), name)
        if usual != name:
            self._audit.note("Names that are spelled almost alike were taken as one", f"{name} = {usual}")
        return usual

    def unmet(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if name_key(name) not in self._first]


def clean_name(written: str) -> str:
    """An animal or a label without what saving it added. Empty if the cell says that there is none."""
    name = " ".join(_UNSEEN.sub("", unicodedata.normalize("NFKC", written)).split())
    name = re.sub(r'^"(.*)"$', r"\1", name)
    name = re.sub(rf"^'(?=[{re.escape(FORMULA)}])", "", name)
    return (
        "" if name.lower() in EMPTY or re.fullmatch(r"-9{2,}(\.0)?", name) else re.sub(r"^(-?\d+)[.,]0$", r"\1", name)
    )


@lru_cache(maxsize=1 << 14)
def name_key(name: str) -> str:
    """Without what typing or a spreadsheet changes: letter case, a final full stop, and Cow_07 for cow 7."""
    key = clean_name(name).casefold().rstrip(".")
    return re.sub(r"(?<=[^\W\d])[ _-](?=\d)", "", re.sub(r"(?<![\d.,])0+(?=\d)", "", key))
