import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from aar.graph import build
from aar.graph.core import Graph
from aar.graph.model import Model
from aar.graph.ops import BandStatistics
from aar.sensor import ACCELEROMETER, GYROSCOPE, WindowShape
from aar_export.onnx.runner import run_onnx
from aar_export.onnx.writer import write_onnx
from aar_export.tflite.runner import run_tflite
from aar_export.tflite.writer import write_tflite
from tests.support.c_library import assert_same_bytes, run_on_board, run_on_pc
from tests.support.graphs import extreme_windows, random_windows

SIX = ACCELEROMETER + GYROSCOPE
SHAPES = [
    WindowShape(25.0, 75, SIX),
    WindowShape(10.0, 5, GYROSCOPE),
    WindowShape(64.0, 1025, ("gz", "ay", "ax")),  # averaged in threes, to fit in 512 rows
    WindowShape(25.0, 512, ACCELEROMETER),
]


def statistics(shape, posture=True):
    window = build.window(shape.steps, len(shape.channels))
    return Model(shape, (), Graph(BandStatistics.of(shape, posture).node(window)), None)


def hard_windows(shape):
    """Usual ones, faint ones, and those at the rails."""
    size = shape.steps, len(shape.channels)
    return np.concatenate([random_windows(6, *size), random_windows(6, *size, 1) // 200, extreme_windows(*size)])


def swinging(hz, counts, axis):
    window = np.tile([0.0, 0, 2048], (100, 1))
    window[:, axis] += counts * np.sin(2 * np.pi * hz * np.arange(100) / 25)
    return np.rint(window[None]).astype(np.int16)


def levels(window):
    """[along or across, octave]"""
    return statistics(WindowShape(25.0, 100, ACCELEROMETER)).run(window).vectors[0, :12].reshape(2, 6)[:, :4]


@pytest.mark.parametrize(("hz", "octave"), [(9, 0), (4, 1), (2, 2), (1, 3)])
@pytest.mark.parametrize(("axis", "part"), [(2, 0), (0, 1), (1, 1)])
def test_a_swing_is_strongest_in_its_own_octave_and_direction(hz, octave, axis, part):
    assert np.unravel_index(levels(swinging(hz, 500, axis)).argmax(), (2, 4)) == (part, octave)


def test_levels_rise_by_sixteen_for_each_doubling_from_chewing_to_galloping():
    steps = np.diff([int(levels(swinging(2, 60 * 2**doublings, 2))[0, 2]) for doublings in range(8)])
    np.testing.assert_allclose(steps, 16, atol=2)


def test_turning_the_sensor_changes_posture_and_only_the_rounding_of_the_rest():
    shape, random = WindowShape(25.0, 50, SIX), np.random.default_rng(0)
    windows = np.rint(random.normal(0, 300, (32, 50, 6)) + np.array([0, 0, 2048, 0, 0, 0])).astype(np.int16)
    turned = np.rint(windows.reshape(32, -1, 3) @ Rotation.random(32, 0).as_matrix()).astype(np.int16)
    before, after = (statistics(shape).run(x.reshape(windows.shape)).vectors.astype(int) for x in (windows, turned))
    change, size = np.abs(after - before).mean(axis=0), BandStatistics.of(shape, True).turn_proof_size
    assert change[:size].max() < 3 < change[size:].min()
    np.testing.assert_array_equal(statistics(shape, posture=False).run(windows).vectors, before[:, :size])


def test_channels_may_come_in_any_order_and_absent_ones_read_zero():
    some, whole = random_windows(4, channels=3), np.zeros((4, 50, 6), np.int16)
    whole[..., [5, 1, 0]] = some
    few, six = (statistics(WindowShape(10.0, 50, channels)) for channels in (("gz", "ay", "ax"), SIX))
    assert_same_bytes(few.run(some), six.run(whole))


@pytest.mark.parametrize("shape", SHAPES)
def test_c_and_onnx_give_the_references_bytes(shape, tmp_path):
    model, windows = statistics(shape), hard_windows(shape)
    expected = model.run(windows)
    assert_same_bytes(run_on_pc(model, windows, tmp_path), expected)
    write_onnx(model, tmp_path / "model.onnx")
    np.testing.assert_array_equal(run_onnx(tmp_path / "model.onnx", model, windows).vectors, expected.vectors)


@pytest.mark.parametrize("shape", SHAPES[:3])
def test_tflite_micro_gives_the_references_bytes(shape, tmp_path):
    pytest.importorskip("tflite_micro")
    model, windows = statistics(shape), hard_windows(shape)
    write_tflite(model, tmp_path / "model.tflite")
    np.testing.assert_array_equal(run_tflite(tmp_path / "model.tflite", model, windows), model.run(windows).vectors)


@pytest.mark.parametrize("core", ["cortex-m4", "cortex-m55"])
def test_the_cores_with_their_own_kernels_give_the_references_bytes(core, tmp_path):
    model, windows = statistics(SHAPES[0]), hard_windows(SHAPES[0])
    assert_same_bytes(run_on_board(model, windows, tmp_path, core=core), model.run(windows))
