import numpy as np
import pandas as pd
import polars as pl
import pytest

from aar.curation.metrics import metrics
from aar.dataset.audit import Audit
from aar.errors import DataError
from tests.support.recordings import AXES, moments, saved, tidy

TABLE = tidy([(None, 40)])


def test_odba_and_vedba_agree_with_rolling_means_that_stop_at_a_gap():
    frame = pd.DataFrame(TABLE.filter(~pl.col("time").is_between(13, 16)).to_dict(as_series=False))
    parts = [part[AXES] - part[AXES].rolling(50, 1, center=True).mean() for _, part in frame.groupby(frame.time > 14)]
    dynamic = pd.concat(parts)
    each = pd.DataFrame({"odba": dynamic.abs().sum(axis=1), "vedba": np.linalg.norm(dynamic, axis=1)})
    found = metrics(frame, epoch=10)
    np.testing.assert_allclose(found["odba", "vedba"], each.groupby(frame.time // 10).mean(), atol=1e-5)
    assert found["seconds"].to_list() == [10, 6.96, 10, 10]


def test_a_sine_has_the_mean_size_that_calculus_gives():
    wave = 0.3 * np.sin(2 * np.pi * np.arange(4000) / 100)
    middle = metrics(tidy([(None, 40)], rate=100).with_columns(ax=wave, ay=wave, az=1 + wave), epoch=10)[1]
    assert middle["odba", "vedba"].row(0) == pytest.approx((3 * 0.6 / np.pi, 3**0.5 * 0.6 / np.pi), rel=1e-3)


def test_pitch_and_roll_of_a_tag_that_is_mounted_any_way():
    still = TABLE.with_columns(ax=0.77, ay=-0.6, az=-0.22)
    expected = pytest.approx(np.degrees([0.87806, -1.9222]), abs=0.01)  # as tagtools' a2pr gives them
    assert metrics(still)["pitch", "roll"].row(0) == expected
    turned = still.with_columns(ay=-pl.col("ax"), az="ay", ax="az")
    assert metrics(turned, axes="-y,z,x")["pitch", "roll"].row(0) == expected


def test_an_epoch_spans_files_but_not_a_clock_that_is_set_back(tmp_path):
    dated = TABLE.with_columns(moments())
    assert metrics(saved(tmp_path, {"b.csv": dated[:300], "a.csv": dated[300:]}), 20)["seconds"].to_list() == [20, 20]
    assert metrics(TABLE.with_columns(pl.col("time") % 20), 10)["start"].to_list() == ["0.000", "10.000"] * 2


def test_a_slow_logger_has_angles_and_no_dynamic_acceleration():
    found = metrics(tidy([(None, 60)], rate=1), audit=(audit := Audit()))
    assert found["odba", "vedba", "roll"].row(0) == (None, None, pytest.approx(37, abs=3))
    assert "left empty" in audit.notes[0]


@pytest.mark.parametrize("options", [{"epoch": 0}, {"smoothing": float("nan")}, {"axes": "x,x,z"}])
def test_impossible_options_are_refused(options):
    with pytest.raises(DataError):
        metrics(TABLE, **options)
