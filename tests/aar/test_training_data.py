import numpy as np
import polars as pl
import pytest

from aar.dataset import load_windows, timed_windows
from aar.errors import DataError
from aar.sensor import COUNTS_PER_DPS, GYROSCOPE
from aar.training_data import Comparison, TrainingData
from aar.windows import Windowing
from tests.support.recordings import tidy


def record(table, cache, **rules):
    windows = load_windows(table, Windowing(5, **rules), cache)
    return windows, TrainingData.of(windows, np.arange(len(windows)), ["zoé"])


def compare(trained_on, shape, table, factor=1.0, whole=False):
    """The gyroscope is changed after reading, as a fault that reading lets through."""
    comparison = Comparison(trained_on, shape)
    for batch in timed_windows(table, shape):
        dps = batch.samples[:, :, 3:] / COUNTS_PER_DPS * factor
        batch.samples[:, :, 3:] = ((dps.round() if whole else dps) * COUNTS_PER_DPS).round().clip(-32768, 32767)
        comparison.check_sensors(batch.animal, batch.file, batch.samples)


@pytest.fixture(scope="module")
def goat(tmp_path_factory):
    return record(tidy([("graze", 60), ("rest", 60)]), tmp_path_factory.mktemp("cache"))


def test_slower_recordings_are_refused_with_the_command_that_suits_them(goat):
    windows, trained_on = goat
    comparison = Comparison(trained_on, windows.shape)
    for rate in 24, 100:
        comparison.check_rate("new.csv", rate)
    with pytest.raises(DataError, match=r"new.csv has 12.5 Hz.*\naar-train --data 'my herd' --rate 12.5 --window 5 "):
        comparison.check_rate("new.csv", 12.5, "my herd")


@pytest.mark.parametrize(("recorded", "resampled"), [(10, 25), (5, 25), (25, 25), (50, 25), (20, 25)])
def test_a_model_that_was_trained_above_its_datas_rate_takes_that_rate(recorded, resampled, tmp_path):
    windows, trained_on = record(tidy([("graze", 60)], recorded), tmp_path, rate_hz=resampled)
    assert trained_on.rate_hz == pytest.approx(min(recorded, resampled))
    from_windows_alone = Comparison(TrainingData.measured(windows.samples, windows.shape), windows.shape)
    from_windows_alone.check_rate("same.csv", recorded)
    with pytest.raises(DataError, match="--rate"):
        from_windows_alone.check_rate("slower.csv", trained_on.rate_hz / 2)


FAULTS = [(16.4, True, "raw counts"), (1 / 57.3, False, "rad/s"), (0, False, "stands still")]


@pytest.mark.parametrize(("factor", "whole", "message"), [*FAULTS, (14.4, False, "raw counts")])
def test_a_faulty_gyroscope_is_refused(goat, factor, whole, message):
    windows, trained_on = goat
    with pytest.raises(DataError, match=message):
        compare(trained_on, windows.shape, tidy([("graze", 40)], seed=1), factor, whole)


@pytest.mark.parametrize("axis", ["ax", "gy"])
def test_one_dead_axis_is_refused_unless_it_was_dead_in_training_too(goat, axis, tmp_path):
    windows, trained_on = goat
    stuck = tidy([("graze", 40)]).with_columns(pl.col(axis) * 0)
    with pytest.raises(DataError, match=f", {axis} of Zoé stands still"):
        compare(trained_on, windows.shape, stuck)
    compare(record(stuck, tmp_path)[1], windows.shape, stuck)


def test_a_quiet_animal_is_not_refused_even_if_its_gyroscope_rounds_to_zero(goat):
    windows, trained_on = goat
    quiet = tidy([("rest", 120)]).with_columns(
        pl.col("ax", "ay", "az").mean() + pl.col("ax", "ay", "az") / 40, pl.col(GYROSCOPE) / 200
    )
    compare(trained_on, windows.shape, quiet, whole=True)


def test_no_real_cow_is_refused_and_each_of_her_faulty_copies_is(datasets, tmp_path):
    herd = pl.read_parquet(datasets / "herds/cows.parquet")
    windows, trained_on = record(herd.filter(pl.col("animal") > "cow3"), tmp_path)
    for cow in herd.filter(pl.col("animal") < "cow3").partition_by("animal"):
        for part in cow, cow.filter(label="resting"), cow.tail(3000):
            compare(trained_on, windows.shape, part)
        for factor, whole, message in FAULTS:
            with pytest.raises(DataError, match=message):
                compare(trained_on, windows.shape, cow.filter(label="resting"), factor, whole)
