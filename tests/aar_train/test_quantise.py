from dataclasses import replace

import numpy as np
import pytest

from aar.errors import ModelError
from aar.graph import build, ops
from aar.graph.core import Graph
from aar.graph.passes.quantise import on_grid, quantise
from aar.sensor import COUNTS_PER_G
from tests.support.graphs import EXAMPLES, Layers, cnn, float_graph, quantised_graph, random_windows


def relative_error(actual, expected):
    return np.abs(actual - expected).mean() / expected.std(axis=0).mean()


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_output_stays_close_on_windows_that_calibration_never_saw(example):
    graph, windows = float_graph(example), random_windows(60, seed=1)
    quantised = quantise(graph, random_windows(256), "float32")
    assert relative_error(quantised.run(windows), graph.run(windows)) < 0.03
    assert any(isinstance(node.op, ops.Conv) and node.op.weights.dtype == np.int8 for node in quantised.nodes)


def test_chewing_of_10_mg_on_top_of_gravity_survives_a_set_with_4_g_peaks():
    random = np.random.default_rng(0)
    posture = random.uniform(-1, 1, (300, 1, 1)) * np.ones((1, 100, 1))
    chewing = 0.01 * np.sin(np.arange(100) * 2 * np.pi * 1.5 / 10)[:, None]
    shaking = random.uniform(-4, 4, (15, 100, 1))
    still, chews, shakes = (
        np.rint(g * COUNTS_PER_G).astype(np.int16) for g in (posture[:150], posture[150:] + chewing, shaking)
    )
    band = np.sin(np.arange(7) * 2 * np.pi * 1.5 / 10 + 0.4)
    filters = np.stack([band - band.mean(), np.ones(7)])[:, :, None].astype(np.float32)
    net = Layers(100, 1)
    scaled = build.apply(ops.Convert(0, np.zeros(1, "f4"), np.full(1, 1 / COUNTS_PER_G, "f4")), net.window)
    energy = net.mean(build.apply(ops.Conv(filters, np.zeros(2, "f4"), low=0.0), scaled))
    graph = Graph(build.dense(energy, np.array([[1.0, 0.0]])))
    quantised = quantise(graph, random.permutation(np.concatenate([still, chews, shakes])), "float32")
    np.testing.assert_allclose(quantised.run(chews), graph.run(chews), rtol=0.15)
    assert quantised.run(still).max() < 0.2 * quantised.run(chews).min()


@pytest.mark.parametrize("pooled", [True, False])
def test_attention_over_250_steps_is_not_flattened(pooled):
    net = Layers(250, 6)
    if pooled:
        x = net.conv(net.x, 8, 5)
        attended = net.attention_pool(x)
    else:
        queries, keys, x = (net.dense(net.x, 6) for _ in "qkv")
        attended = build.reshape(build.apply(ops.Attention(), queries, keys, x), 1)
    windows = random_windows(24, 250)
    expected = Graph(attended).run(windows)
    flat = np.tile(Graph(net.mean(x)).run(windows), 1 if pooled else 250)
    error = np.abs(quantise(Graph(attended), windows, "float32").run(windows) - expected).mean()
    assert error < 0.03 * np.abs(flat - expected).mean()


def test_filters_whose_scales_are_100_times_apart_are_each_accurate():
    net = Layers(50, 6)
    layer = net.conv(net.x, 4, 3)
    sizes = np.array([1, 0.01, 1, 0.01], np.float32)
    layer = replace(
        layer, op=replace(layer.op, weights=layer.op.weights * sizes[:, None, None], bias=layer.op.bias * sizes)
    )
    graph, windows = Graph(net.mean(layer)), random_windows(64)
    actual, expected = quantise(graph, windows, "float32").run(windows), graph.run(windows)
    assert (np.abs(actual - expected).mean(axis=0) < 0.02 * expected.std(axis=0)).all()


def test_a_filter_with_only_a_bias_and_one_that_never_fires_stay_right():
    net = Layers(20, 3)
    layer = net.conv(net.x, 3, 3)
    weights, bias = layer.op.weights * np.float32([1, 1e-12, 0])[:, None, None], np.float32([0, 2, -1])
    graph, windows = (
        Graph(net.mean(replace(layer, op=replace(layer.op, weights=weights, bias=bias)))),
        random_windows(16, 20, 3),
    )
    np.testing.assert_allclose(quantise(graph, windows, "float32").run(windows)[:, 1:], [[2, 0]] * 16, atol=0.02)


def test_the_float_and_the_int8_vector_share_one_grid():
    quantised, windows = quantised_graph(cnn, output="int8"), random_windows(32)
    rounded = on_grid(float_graph(cnn), quantised.output.tensor).run(windows)
    assert rounded.dtype == np.int8
    assert np.ptp(rounded.astype(int)) > 240
    assert np.abs(rounded.astype(int) - quantised.run(windows)).max() <= 2


def test_a_diverged_network_is_refused():
    net = Layers(20, 3)
    layer = net.conv(net.x, 3)
    with pytest.raises(ModelError, match="not finite"):
        quantise(
            Graph(replace(layer, op=replace(layer.op, bias=np.full(3, np.nan, "f4")))), random_windows(4, 20, 3), "int8"
        )
