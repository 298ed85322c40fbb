"""What the emulated sensor is fed must come out of the collar's filter as the windows that a PC cuts."""

from pathlib import Path

import numpy as np
import pytest

from aar.errors import DataError
from aar.sensor import ACCELEROMETER, WindowShape
from aar_firmware.sampling import AXES, Sampling
from aar_host.collar.stimulus import read_stimulus


def error_over_movement(stimulus, sampling):
    windows = sampling.windows(np.rint(stimulus.samples * sampling.imu.counts_per_unit).astype(np.int16))
    windows = windows[: len(stimulus.windows)]
    movement = (stimulus.windows - stimulus.windows.mean(axis=1, keepdims=True)).std()
    return (windows - stimulus.windows.astype(float)).std() / movement


def unlabelled_table(path, rate_hz):
    """Two goats, each with a gap after 33 s."""
    seconds = np.delete(np.arange(70 * rate_hz), np.s_[33 * rate_hz : 40 * rate_hz]) / rate_hz
    rows = [
        f"{goat},{t:.4f},{0.2 * np.sin(speed * t):.4f},{0.1 * np.cos(3 * t):.4f},{1 + 0.1 * np.sin(7 * t):.4f}"
        for goat, speed in (("a", 9), ("b", 5))
        for t in seconds
    ]
    path.write_text("\n".join(["animal,time,ax,ay,az", *rows]))
    return path


@pytest.mark.parametrize(("recorded_hz", "model_hz"), [(25, 25), (200, 25), (25, 10), (10, 25)])
def test_any_rate_stays_in_step_across_gaps(tmp_path, recorded_hz, model_hz):
    sampling = Sampling(WindowShape(model_hz, 5 * model_hz, ACCELEROMETER))
    stimulus = read_stimulus(unlabelled_table(tmp_path / "goats.csv", recorded_hz), sampling, 20)
    assert (len(stimulus.windows), stimulus.animals) == (20, ("a", "b"))
    assert error_over_movement(stimulus, sampling) < 0.03


def test_one_animal_can_be_chosen(tmp_path):
    sampling, table = Sampling(WindowShape(25, 125, ACCELEROMETER)), unlabelled_table(tmp_path / "goats.csv", 25)
    assert len(read_stimulus(table, sampling, 100, "b").windows) == 12
    with pytest.raises(DataError, match="no recording of the animal 'c'"):
        read_stimulus(table, sampling, 100, "c")


def test_real_cows_lose_only_what_is_near_half_their_rate(datasets):
    sampling = Sampling(WindowShape(10, 50, AXES))
    stimulus = read_stimulus(Path(__file__).parents[2] / "benchmarks" / "cow-walking.toml", sampling, 120)
    assert error_over_movement(stimulus, sampling) < 0.2
