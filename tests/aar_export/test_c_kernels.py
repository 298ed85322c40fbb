"""Random shapes and weights, and inputs on the rails, through every integer kernel."""

from dataclasses import replace

import numpy as np
import pytest

from aar.errors import ModelError, ToolError
from aar.graph import build, ops
from aar.graph.core import Graph
from aar_export.c.kernel_files import code_bytes
from aar_export.c.library import Options, generate, write_library
from aar_export.c.source import CSource
from tests.support.c_library import assert_same_bytes, run_on_board, run_on_pc
from tests.support.graphs import as_model
from tests.support.random_layers import IntegerLayers, flat, side_by_side

RUNS = pytest.mark.parametrize("run", [run_on_pc, run_on_board])
M0, M4, M55 = "cortex-m0plus", "cortex-m4", "cortex-m55"


def _random_layers(seed):
    net = IntegerLayers(seed, steps=6 if seed == 0 else None, channels=6 if seed == 0 else None)
    model, windows = side_by_side(net, [*(net.chain() for _ in range(20)), net.attention(), net.attention()])
    expected = model.run(windows)
    assert len(np.unique(expected.vectors)) > 200, "the layers should not all saturate"
    return model, windows, expected


@RUNS
@pytest.mark.parametrize(("seed", "core"), [*enumerate([M4, M4, M4, M4, M0, M55]), (0, M0), (0, M55)])
def test_random_layers_give_the_reference_bytes(seed, core, run, tmp_path):
    model, windows, expected = _random_layers(seed)
    assert_same_bytes(run(model, windows, tmp_path, core=core), expected)


@pytest.mark.parametrize(("run", "core"), [(run_on_pc, M4), (run_on_board, M4), (run_on_board, M55)])
def test_random_layers_give_the_reference_bytes_with_cmsis_nn(run, core, tmp_path):
    model, windows, expected = _random_layers(6)
    assert_same_bytes(run(model, windows, tmp_path, "cmsis-nn", core), expected)


@pytest.mark.parametrize(("core", "tuned_for"), [(M0, M4), (M55, M4), (M4, M55)])
def test_an_export_is_right_on_a_core_that_it_was_not_tuned_for(core, tuned_for, tmp_path):
    model, windows, expected = _random_layers(0)
    assert_same_bytes(run_on_board(model, windows, tmp_path, core=core, tuned_for=tuned_for), expected)


@RUNS
@pytest.mark.parametrize("core", [M0, M4, M55])
def test_dense_layers_take_any_size_type_scale_and_weight(core, run, tmp_path):
    net, outputs = IntegerLayers(8, steps=2, channels=6), []
    for index, (inputs, filters) in enumerate([(1, 1), (3, 13), (6, 4), (17, 6), (40, 9), (147, 23)] * 4):
        x = net.conv(net.source("int16", 6), ("int8", "int16")[index // 12], inputs, taps=1, stride=1)
        weights = net.random.choice([-128, 127, *net.random.integers(-128, 128, 9)], (filters, 1, inputs))
        y = net.conv(x, ("int8", "int16")[index // 6 % 2], weights=weights)
        shifts = np.exp2(net.random.integers(*net.pick((0, 1), (-3, 4), (-30, 12)), filters), dtype=np.float32)
        outputs.append(flat(replace(y, op=replace(y.op, weight_scale=y.op.weight_scale * shifts))))
    model, windows = side_by_side(net, outputs)
    assert {layer.kernel for layer in generate(model, Options())[0].layers if layer.macs} == {"aar_dense"}
    assert_same_bytes(run(model, windows, tmp_path, core=core), model.run(windows))


@RUNS
def test_each_way_of_summing_takes_any_taps_channels_and_pooling(run, tmp_path):
    net, outputs = IntegerLayers(7, steps=47, channels=3), []
    for index, taps in enumerate((3, 4, 5, 6, 7, 8, 9, 10, 13, 16, 21)):
        for dtype in "int8", "int16":
            x = net.conv(net.source("int16"), dtype, (2, 5, 19, 44)[index % 4], taps=1, stride=1)
            y = net.conv(x, filters=net.pick(7, 12), taps=taps, stride=1, dilation=1)
            outputs.append(flat(net.pool(y) if index % 2 else y))
    model, windows = side_by_side(net, outputs)
    used = {layer.kernel.removeprefix("aar_conv_") for layer in generate(model, Options())[0].layers}
    assert used >= {"packed2", "packed3", "karatsuba", "sliding", "paired_s16"}
    assert_same_bytes(run(model, windows, tmp_path), model.run(windows))


@pytest.mark.parametrize(("run", "core"), [(run_on_pc, M4), (run_on_board, M4), (run_on_board, M0)])
def test_no_lane_overflows_when_saturated_inputs_match_the_signs_of_the_weights(run, core, tmp_path):
    net = IntegerLayers(0, steps=40, channels=1)
    wide = net.conv(net.source("int8", zero_point=0), "int8", weights=np.full((48, 1, 1), 127))
    wide = replace(wide, op=replace(wide.op, low=-128, high=127, weight_scale=np.full(48, 0.001, np.float32)))
    rails = {3: (127, -127), 4: (127, -128), 6: (127, -127), 15: (127, -127)}
    outputs = [
        flat(net.conv(wide, "int16", weights=np.outer(w, [1] * n * 48).reshape(2, n, 48))) for n, w in rails.items()
    ]
    for i, output in enumerate(outputs):
        conv = output.inputs[0].inputs[0]
        op = replace(conv.op, low=-32768, weight_scale=np.full(2, 2.0**-10, np.float32))
        outputs[i] = flat(replace(conv, op=op))
    model, windows = side_by_side(net, outputs)
    assert set(np.unique(Graph(wide).run(windows[4:6]))) == {-128, 127}
    assert_same_bytes(run(model, windows, tmp_path, core=core), model.run(windows))


def test_one_tap_with_padding_at_the_end_is_kept_from_cmsis_nn(tmp_path):
    net = IntegerLayers(0, steps=9, channels=3)
    conv = net.conv(net.source("int8", 3), "int8", 8, taps=1, stride=1, dilation=1)
    padded = replace(conv, op=replace(conv.op, padding=(0, 2)), tensor=replace(conv.tensor, rows=11))
    model, windows = side_by_side(net, [flat(padded), flat(conv)])
    assert_same_bytes(run_on_pc(model, windows, tmp_path, "cmsis-nn"), model.run(windows))


def test_a_chain_of_1100_layers_exports(tmp_path):
    x = build.as_float(build.window(1, 3))
    for _ in range(550):
        x = build.apply(ops.Transpose(), build.apply(ops.Activation("relu"), x))
    assert len(write_library(as_model(Graph(x)), tmp_path).layers) > 1100


def test_a_kernel_of_unknown_size_is_an_error():
    source = CSource()
    source.function("aar_unmeasured")
    with pytest.raises(ToolError, match="size of aar_unmeasured"):
        code_bytes(source)


def test_strided_and_unevenly_padded_layers_are_kept_from_cmsis_nns_kernel_for_one_row(tmp_path):
    net = IntegerLayers(3, steps=40, channels=4)
    x = net.conv(net.source("int8"), "int8", 4, taps=1, stride=1)
    layers = [
        net.conv(x, "int8", 5, taps=taps, stride=stride, dilation=1) for taps in (5, 9, 17) for stride in (1, 4, 5)
    ]
    model, windows = side_by_side(net, map(flat, layers))
    assert generate(model, Options("cmsis-nn"))[1]["aar_model.c"].count(b".general = 1") >= 6
    assert_same_bytes(run_on_board(model, windows, tmp_path, "cmsis-nn", M55), model.run(windows))


def test_sums_that_could_overflow_are_refused(tmp_path):
    net = IntegerLayers(0, steps=100, channels=6)
    conv = net.conv(net.source("int16", 6), weights=np.full((1, 99, 6), 127))
    with pytest.raises(ModelError, match="overflow 32 bits"):
        write_library(as_model(Graph(flat(conv))), tmp_path)
