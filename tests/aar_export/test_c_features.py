"""The feature kernels against the reference: on the PC under sanitizers, and on the emulated Cortex-M4."""

from pathlib import Path

import numpy as np
import pytest

from aar.dataset import load_windows
from aar.errors import ModelError
from aar.features import sets
from aar.features.graphs import feature_graph, signal_graph
from aar.features.scaling import fit_scaling
from aar.features.signals import MAX_STEPS, available
from aar.features.statistics import STATISTICS
from aar.graph.model import Model
from aar.sensor import ACCELEROMETER, GYROSCOPE, WindowShape
from aar.windows import Windowing
from aar_export.c.ops import lower
from aar_export.c.source import CSource
from aar_train.heads.fit import fit_head, rank_features
from tests.support.c_library import run_on_m4, run_on_pc
from tests.support.graphs import extreme_windows, random_windows

SIX = ACCELEROMETER + GYROSCOPE


def everything(shape):
    """Every paper's statistics, of every signal and pair."""
    pairs = tuple(name for name in sets.paper_1(shape) if ":" in name)
    singles = [name for name in sets.paper_1(shape) + sets.paper_2(shape) + sets.paper_3(shape) if name not in pairs]
    return sets.of_signals([*singles, "ax.percentile(100)", "ax.rolloff(100)"], available(shape)) + pairs


def hard_windows(shape):
    """Beside zeros, constants and noise, those full of ties: a flat spectrum, two levels, a ramp, a faint flicker."""
    steps, channels = shape.steps, len(shape.channels)
    time = np.arange(steps)[:, None] + np.zeros(channels, int)
    flicker = np.random.default_rng(0).integers(-1, 2, (steps, channels))
    ties = np.stack([2048 + (time == 1), np.where(time % 2, 32767, -32768), time - steps // 2, flicker])
    return np.concatenate([extreme_windows(steps, channels), ties.astype(np.int16), random_windows(6, steps, channels)])


def assert_same_values(run, shape, graph, windows, tmp_path):
    """Equal, not merely close: a count or an arg-maximum would turn the last bit into a different label."""
    differs = run(Model(shape, ("a", "b"), graph, None), windows, tmp_path).vectors != graph.run(windows)
    names = graph.output.op.names
    assert not {names[column % len(names)] for column in np.flatnonzero(differs.any(axis=0))}


def test_these_tests_reach_every_statistic():
    shape = WindowShape(25, 250, SIX)
    assert {name.partition(".")[2].partition("(")[0] for name in everything(shape)} == set(STATISTICS)


@pytest.mark.parametrize(
    ("run", "shape"),
    [
        (run_on_pc, WindowShape(2, 4, ACCELEROMETER)),
        (run_on_pc, WindowShape(12.5, 59, SIX[::-1])),
        (run_on_pc, WindowShape(25, 125, ACCELEROMETER)),
        (run_on_m4, WindowShape(25, 250, SIX)),
    ],
)
def test_every_feature_equals_the_reference(run, shape, tmp_path):
    assert_same_values(run, shape, feature_graph(shape, everything(shape)), hard_windows(shape), tmp_path)


def test_no_sum_overflows_in_the_longest_window(tmp_path):
    shape = WindowShape(200, MAX_STEPS, ACCELEROMETER)
    names = [name for name in everything(shape) if name.startswith("ax")] + ["x_mean_rotated.mean"]
    assert_same_values(run_on_pc, shape, feature_graph(shape, names), hard_windows(shape)[1:7], tmp_path)


@pytest.mark.parametrize("run", [run_on_pc, run_on_m4])
def test_filtered_and_scaled_features_equal_the_reference(run, tmp_path):
    shape = WindowShape(100, 301, ACCELEROMETER)
    names = sets.paper_2(shape)
    scaling = fit_scaling(feature_graph(shape, names, highpass_hz=0.3).run(random_windows(60, 301, 3)))
    assert_same_values(run, shape, feature_graph(shape, names, scaling, 0.3), hard_windows(shape), tmp_path)


@pytest.mark.parametrize("dft", [False, True])
def test_network_inputs_equal_the_reference(dft, tmp_path):
    shape = WindowShape(25, 75, ACCELEROMETER)
    graph = signal_graph(shape, ["az", "a_norm", "ax"], dft, fit_on=random_windows(20, 75, 3))
    assert_same_values(run_on_pc, shape, graph, hard_windows(shape), tmp_path)


@pytest.mark.parametrize("name", ["ax.mean", "ax.std", "ax.lempel_ziv", "x_median_rotated.mean", "ax:gz.correlation"])
def test_a_lone_feature_has_the_code_and_scratch_that_it_needs(name, tmp_path):
    shape = WindowShape(10, 51, SIX)
    assert_same_values(run_on_pc, shape, feature_graph(shape, [name]), hard_windows(shape), tmp_path)


def test_only_the_selected_kernels_are_named_and_each_preparation_once():
    source = CSource()
    names = ["ax.median", "ay.mean", "ax.fft(3)", "ax.iqr", "ax.peak_frequency"]
    lower(feature_graph(WindowShape(10, 50, SIX), names), "tuned", source)
    text = "".join(source.definitions)
    assert [text.count(f"aar_prepare_{family}") for family in ("order", "spectrum", "moments")] == [1, 1, 0]
    assert text.count("aar_feature_") == len(names)
    assert "aar_feature_moments" not in source.kernels


def test_library_features_are_refused_by_name():
    graph = feature_graph(WindowShape(10, 50, SIX), ["ax.mean", "ax.tsfel.MFCC_3", "roll.tsfresh.sample_entropy"])
    with pytest.raises(ModelError, match=r"no C kernel: ax.tsfel.MFCC_3, roll.tsfresh.sample_entropy\."):
        lower(graph, "tuned", CSource())


@pytest.fixture(scope="module")
def cows(datasets, tmp_path_factory):
    description = Path(__file__).parents[2] / "benchmarks" / "cow-walking.toml"
    return load_windows(description, Windowing(seconds=5), tmp_path_factory.mktemp("cache"))


def test_every_feature_of_real_windows_equals_the_reference(cows, tmp_path):
    graph = feature_graph(cows.shape, everything(cows.shape))
    assert_same_values(run_on_pc, cows.shape, graph, cows.samples[::4], tmp_path)


def test_trees_on_features_give_real_windows_the_references_label(cows, tmp_path):
    names, windows, labels = sets.paper_1(cows.shape), cows.samples[::20], cows.labels[::20]
    importances = rank_features("lightgbm", feature_graph(cows.shape, names).run(windows), labels)
    graph = feature_graph(cows.shape, [names[i] for i in np.argsort(-importances)[:250]])
    vectors = graph.run(windows)
    head = fit_head("lightgbm", (vectors[::2], labels[::2]), (vectors[1::2], labels[1::2]), len(cows.classes)).head
    model = Model(cows.shape, cows.classes, graph, head)
    found = run_on_pc(model, cows.samples, tmp_path).labels
    np.testing.assert_array_equal(found, model.run(cows.samples).labels)
    assert set(found) == {0, 1, 2}
