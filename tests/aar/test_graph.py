import json
from dataclasses import replace
from fractions import Fraction
from math import floor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aar.arithmetic import exp2, fixed_point, requantise
from aar.errors import StoreError
from aar.graph import build, ops
from aar.graph.core import Graph
from aar.graph.model import Model
from aar.graph.passes.quantise import quantise
from aar.graph.passes.simplify import simplify
from aar.io.record import Record
from tests.support.graphs import EXAMPLES, Layers, as_model, quantised_graph, random_windows, small_model


@given(st.integers(-(2**30), 2**30), st.floats(1e-9, 0.999))
def test_requantising_rounds_twice_as_tflite_micro_does(value, factor):
    multiplier, shift = fixed_point(np.array([factor]))
    high = floor(Fraction(value * int(multiplier[0]), 2**31) + Fraction(1, 2))
    expected = floor(abs(high) * Fraction(2) ** int(shift[0]) + Fraction(1, 2)) * (1 if high > 0 else -1)
    assert requantise(np.array([value]), multiplier, shift)[0] == expected
    assert abs(expected - value * factor) < 1.3


def test_exp2_is_accurate_over_its_range():
    x = np.linspace(-100, 100, 10_001, dtype=np.float32)
    np.testing.assert_allclose(exp2(x), np.exp2(x.astype(np.float64)), rtol=5e-6)


def test_pearson_is_right_on_a_quiet_window_far_from_zero():
    quiet = np.random.default_rng(0).integers(-2, 3, (1, 250, 3)) + np.array([30000, -30000, 2048])
    graph = Graph(build.apply(ops.Pearson(), build.window(250, 3)))
    np.testing.assert_allclose(
        graph.run(quiet.astype(np.int16))[0], np.corrcoef(quiet[0].T)[[0, 0, 1], [1, 2, 2]], atol=1e-6
    )


@pytest.mark.parametrize("example", EXAMPLES)
def test_a_stored_model_keeps_its_hash_and_answers_whatever_the_batch(example, tmp_path):
    model, windows = as_model(quantised_graph(example)), random_windows(5)
    model.save(tmp_path / "model")
    loaded = Model.load(tmp_path / "model")
    assert loaded.hash == model.hash
    alone = np.concatenate([loaded.run(window[None]).vectors for window in windows])
    np.testing.assert_array_equal(alone, model.run(windows).vectors)


def test_the_hash_follows_weights_and_labels():
    model = small_model()
    assert len({model.hash, small_model(seed=1).hash, replace(model, classes=("a", "b", "c")).hash}) == 3


@pytest.mark.parametrize("suffix", [".json", ".safetensors"])
@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: data[:-40] + bytes([data[-40] ^ 1]) + data[-39:]]
)
def test_a_damaged_model_is_refused(suffix, damage, tmp_path):
    small_model().save(tmp_path / "model")
    path = tmp_path / f"model{suffix}"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(StoreError, match="damaged"):
        Model.load(tmp_path / "model")


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    small_model().save(tmp_path / "model")
    path = tmp_path / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(StoreError, match="upgrade"):
        Model.load(tmp_path / "model")


def test_a_long_chain_is_quantised_stored_and_run(tmp_path):
    net = Layers(4, 2)
    x = net.x
    for _ in range(1100):
        x = build.apply(ops.MaxPool(1, 1), x)
    windows = random_windows(2, 4, 2)
    as_model(quantise(simplify(Graph(x)), windows, "float32")).save(tmp_path / "model")
    np.testing.assert_array_equal(Model.load(tmp_path / "model").run(windows).vectors, Graph(net.x).run(windows))


def test_an_operator_from_a_later_release_is_named(tmp_path, monkeypatch):
    small_model().save(tmp_path / "model")
    monkeypatch.delitem(Record.kinds, "MaxPool")
    with pytest.raises(StoreError, match=r"MaxPool.*upgrade"):
        Model.load(tmp_path / "model")
