"""The kernels' C files, the flags that they need and their sizes."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from aar.errors import ToolError
from aar_export.c.source import CSource

FOLDER = Path(__file__).parent / "kernels"
SIZES = Path(__file__).with_name("code_bytes.json")
# The arena holds tensors of every type. aar_compiler.h asks for the same, where a compiler lets it.
FLAGS = ["-ffp-contract=off", "-fno-strict-aliasing", "-fno-math-errno"]
# Allowances, above what GCC makes for a Cortex-M4 at -O2: the stack, the code of one call, and that of aar_run itself.
STACK_BYTES = {"tuned": 480, "cmsis-nn": 768}
_CALL_BYTES, _ENTRY_BYTES = 48, 144


def kernel_files(stems: Iterable[str]) -> dict[str, bytes]:
    """The files of these kernels and of all that they include, by their place in c/, which has no subfolders."""
    paths = {path.name: path for path in FOLDER.rglob("aar_*.[ch]")}
    found: dict[str, bytes] = {}
    pending = sorted({"aar_math", *stems})
    while pending:
        stem = pending.pop()
        for name in (f"{stem}.h", f"{stem}.c"):
            if f"kernels/{name}" not in found and name in paths:
                content = found[f"kernels/{name}"] = paths[name].read_bytes()
                pending += re.findall(r'#include "(aar_\w+)\.h"', content.decode())
    return found


def code_bytes(source: CSource) -> int:
    """The flash for the functions that `source` names. Code that several kernels share is counted with each."""
    sizes: dict[str, int] = json.loads(SIZES.read_bytes())
    if unknown := source.functions - sizes.keys():
        raise ToolError(f"the size of {min(unknown)} is not recorded; run scripts/measure_kernels.py")
    return _ENTRY_BYTES + _CALL_BYTES * source.calls + sum(sizes[name] for name in source.functions)
