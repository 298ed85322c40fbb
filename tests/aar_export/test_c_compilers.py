"""The kernels under other compilers and options. AAR_FULL_MATRIX=1 runs all that docs/kernels.md lists."""

import functools
import itertools
import os
import re
from dataclasses import replace

import numpy as np
import pytest

from aar.errors import ToolError
from aar.graph import build, ops
from aar.graph.core import Graph, Node, Tensor
from aar.hardware.boards import board_with
from aar.hardware.targets import TARGETS
from aar_export.c.kernel_files import FOLDER, kernel_files
from aar_export.c.library import save
from aar_export.export import write_export
from aar_firmware.toolchain import Zig, find_gcc, find_zig
from aar_host.bench import answers
from tests.support.c_library import assert_same_bytes
from tests.support.graphs import as_model
from tests.support.random_layers import IntegerLayers, flat, side_by_side

M0, M4, M55 = "cortex-m0plus", "cortex-m4", "cortex-m55"
HARDENED = "-fstack-protector-all -fno-omit-frame-pointer -mno-unaligned-access"
UNSAFE = "-ffp-contract=fast -funsafe-math-optimizations -ffreestanding"
LEVELS = "-O0", "-O1", "-O2", "-O3", "-Os", "-O2 -flto", f"-O2 {HARDENED}", f"-O2 {UNSAFE}"
MIXES = f"-O0 {HARDENED}", "-O3 -flto", f"-Os {HARDENED} {UNSAFE}"
FULL = [*itertools.product(("gcc", "zig"), [M4], LEVELS), *itertools.product(("gcc", "zig"), (M0, M55), MIXES)]
QUICK = [("gcc", M4, f"-O0 {HARDENED}"), ("gcc", M4, f"-Os -flto {UNSAFE}"), ("zig", M55, f"-O1 {HARDENED} {UNSAFE}")]
CANARY = "unsigned __stack_chk_guard = 1; void __stack_chk_fail(void) { __builtin_trap(); }"


@functools.cache
def many_kernels():
    net = IntegerLayers(0, steps=30, channels=6)
    wide, narrow = net.conv(net.source("int16", 6), "int8", 20, taps=5, stride=1, dilation=1), net.source("int16", 1)

    def rectified(x, filters, taps):
        y = net.conv(x, "int8", filters, taps=taps, stride=1, dilation=1)
        return replace(y, op=replace(y.op, low=-128, high=127), tensor=replace(y.tensor, zero_point=-128))

    single = rectified(narrow, 8, 7)
    pooled = Node(ops.MaxPool(2, 2), (single,), replace(single.tensor, rows=single.tensor.rows // 2), "pool")
    score = net.random.integers(-999, 999, 8).astype(np.int16)
    ones = np.ones(20, np.float32)
    normed = build.apply(ops.LayerNorm(ones / 3, ones / 7, 1e-5), build.as_float(wide))
    bands = ops.BandStatistics.of(as_model(Graph(net.window)).shape, True).node(net.window)
    outputs = [
        *(flat(rectified(wide, 16, taps)) for taps in (1, 3, 5, 16)),
        flat(net.conv(bands, "int16", 9, taps=1, stride=1)),
        Node(ops.AttentionPool(score, ones[:8], 1e-5), (pooled,), Tensor(1, 8), "attention"),
        flat(build.apply(ops.Activation("gelu"), normed)),
        net.attention(),
    ]
    return side_by_side(net, outputs)


@pytest.mark.parametrize(("compiler", "core", "options"), FULL if os.environ.get("AAR_FULL_MATRIX") else QUICK)
def test_options_do_not_change_the_bytes(compiler, core, options, tmp_path, monkeypatch):
    """The library's own flags are left out, as in a project that only copies its files."""
    monkeypatch.setenv("AAR_COMPILER", compiler)
    model, windows = many_kernels()
    export = write_export(model, tmp_path / "run" / "export", windows, core=core)
    (export.c_folder / "canary.c").write_text(CANARY)
    export.library.sources.append("canary.c")
    export.library.compile_flags = options.split()
    assert_same_bytes(answers(export, board_with(core).name, windows), model.run(windows))


def test_clang_fuses_no_product_with_a_sum(tmp_path):
    files = kernel_files(path.stem for path in FOLDER.rglob("*.c") if path.stem != "aar_cmsis")
    sources = [name for name, text in files.items() if name.endswith(".c") and b"float" in text]
    save(files | {"control.c": b"float f(float a, float b) { return a * b + a; }"}, tmp_path)
    options = ["-S", "-O2", "-ffp-contract=fast", "-ffreestanding", "-Werror"]
    Zig(find_zig()).run([*TARGETS["cortex-m7"].flags, *options, *sources, "control.c"], tmp_path)
    assert [path.name for path in tmp_path.glob("*.s") if re.search(r"\svfn?m[as]", path.read_text())] == ["control.s"]


@pytest.mark.parametrize("option", ["-ffast-math", "-ffinite-math-only"])
def test_options_that_cannot_be_undone_are_refused(option):
    with pytest.raises(ToolError, match="change the model's answers"):
        find_gcc().run([option, "-fsyntax-only", "aar_largest.c"], FOLDER)
