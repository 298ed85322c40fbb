"""Keeps the names of two libraries apart, so that one image can hold both.

A model's functions are linked under its hash or its prefix. Kernels are linked under a checksum of their sources:
static libraries from one release then share them, and those from two releases cannot mix.
"""

import functools
import hashlib
import json
import re

from aar.errors import AarError
from aar_export.c.kernel_files import FOLDER, SIZES

ENTRY_POINTS = ("class_names", "run", "run_in", "reset", "step", "step_in", "flush")

_SYMBOLS_HEADER = "aar_symbols.h"
# The user defines the profiler's names once for all models, and a file's name stays as it is.
_PUBLIC = re.compile(r"\b(?!aar_profile|AAR_PROFILE|aar_model\.h)(aar|AAR)_(\w+)")
_MAX_PREFIX = 32


def check_prefix(prefix: str) -> None:
    if not re.fullmatch(rf"[A-Za-z]\w{{,{_MAX_PREFIX - 1}}}", prefix, re.ASCII) or re.match(r"aar(_|$)", prefix, re.I):
        raise AarError(
            f"a prefix starts C names, so it is a letter and up to {_MAX_PREFIX - 1} more letters, digits or _, "
            f"and not aar; {prefix!r} will not do"
        )


def with_prefix(header: str, prefix: str) -> tuple[str, dict[str, str]]:
    """The header with `prefix` in place of aar, and each usual name's new one."""
    names = {
        found[0]: f"{prefix if found[1] == 'aar' else prefix.upper()}_{found[2]}" for found in _PUBLIC.finditer(header)
    }
    aliases = {usual: own for usual, own in sorted(names.items()) if not usual.endswith("_H")}
    return _PUBLIC.sub(lambda found: names[found[0]], header), aliases


def linked_kernels(kernels: dict[str, bytes], generated: dict[str, str], owner: str | None) -> dict[str, bytes]:
    """The kernels' files, and a header for them that renames all they define. With an `owner` none is shared."""
    own = (name for text in generated.values() for name in re.findall(r"^(?:\w+ )+(aar_\w+)[(\[]", text, re.M))
    symbols = sorted({*json.loads(SIZES.read_bytes()), *own})
    lines = ["/* The linker's names for the kernels, which keep them apart from those of another export. */"]
    lines += [f"#define {symbol} {symbol}_{owner or _checksum()}" for symbol in symbols]
    include = f'#include "{_SYMBOLS_HEADER}"\n'.encode()
    files = {name: include + content if name.endswith(".h") else content for name, content in kernels.items()}
    return files | {f"kernels/{_SYMBOLS_HEADER}": "\n".join([*lines, ""]).encode()}


@functools.cache
def _checksum() -> str:
    sources = sorted(FOLDER.rglob("aar_*.[ch]"), key=lambda path: path.name)
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:6]
