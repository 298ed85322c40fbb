"""The kernels' C files, the flags that they need and their sizes."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from aar.errors import ToolError
from aar.hardware.targets import TARGETS, Target
from aar_export.c.source import CSource

FOLDER = Path(__file__).parent / "kernels"
SIZES = Path(__file__).with_name("code_bytes.json")
# The arena holds tensors of every type. aar_compiler.h asks for the same, where a compiler lets it.
FLAGS = ["-ffp-contract=off", "-fno-strict-aliasing", "-fno-math-errno"]
# The columns of SIZES. Any other core is taken to be like the first with its instruction set, and an FPU if it has one.
MEASURED_CORES = ("cortex-m4", "cortex-m4-nofpu", "cortex-m0plus", "cortex-m55")
# For each of those, the compiler's routines: for integers and memory, and for floats.
_RUNTIME_BYTES = ((600, 200), (600, 2200), (1200, 4600), (600, 200))
# Sizes are those of CMSIS-NN 4.0.0. Commit 99f736a takes up to this much more, on any of the cores.
_LATER_CMSIS_NN_BYTES = {"conv": 2000, "dense": 3200, "depthwise": 4500, "max_pool": 150, "average_pool": 150}
# Allowances, above what GCC makes at -O2: the stack, the code of one call, and that of aar_run itself.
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


def code_bytes(source: CSource, own_cmsis_nn: bool = False) -> int:
    """The flash for the functions that `source` names. Code that several kernels share is counted with each."""
    sizes = json.loads(SIZES.read_bytes())
    if unknown := source.functions - sizes.keys():
        raise ToolError(f"the size of {min(unknown)} is not recorded; run scripts/measure_kernels.py")
    column = [_kind(TARGETS[core]) for core in MEASURED_CORES].index(_kind(source.target))
    kernels = [sizes[name] for name in source.functions]
    integers, floats = _RUNTIME_BYTES[column]
    runtime = integers + floats * any(kernel["floats"] for kernel in kernels)
    if own_cmsis_nn:
        runtime += sum(size for kind, size in _LATER_CMSIS_NN_BYTES.items() if f"aar_cmsis_{kind}" in source.functions)
    return _ENTRY_BYTES + _CALL_BYTES * source.calls + runtime + sum(int(kernel["bytes"][column]) for kernel in kernels)


def _kind(target: Target) -> tuple[str, bool]:
    return target.instruction_set, target.instruction_set == "dsp" and target.fpu is not None
