import datetime
import json
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from aar.clocks import Clock
from aar.curation.simulate import simulate_herd
from aar.dataset import timed_windows
from aar.errors import AarError, DataError, ModelError, StoreError
from aar.graph.decisions import NO_LABEL
from aar.graph.guard import Guard
from aar_export.export import write_export
from aar_host.bench import answers
from aar_host.cli import app
from aar_host.predict.activity import Activity
from aar_host.predict.following import Followed
from aar_host.predict.native import decider
from aar_host.predict.picture import draw_activity
from aar_host.predict.predict import label_recordings, predict
from tests.support.decisions import decided
from tests.support.graphs import random_windows, small_model
from tests.support.recordings import moments, saved, tidy
from tests.support.sequences import gru_model

MIDNIGHT = 1_717_200_000  # 2024-06-01, UTC


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    model = replace(small_model(), classes=("=eating", "$lying$", "walking"))
    windows = random_windows(40, model.shape.steps, len(model.shape.channels))
    return write_export(model, tmp_path_factory.mktemp("runs") / "small" / "export", windows)


@pytest.fixture(scope="module")
def remembering(export):
    model = gru_model()
    model = replace(model, guard=Guard(), shape=replace(model.shape, rate_hz=25.0))
    return write_export(model, export.folder.parents[1] / "memory/export", random_windows(12, model.shape.steps, 6))


@pytest.fixture(scope="module")
def cache(export):
    return export.folder.parents[1] / ".cache"


@pytest.fixture(scope="module")
def herd(tmp_path_factory):
    simulate_herd(path := tmp_path_factory.mktemp("herd") / "herd.csv", animals=2, minutes=3)
    pl.read_csv(path).drop("label").write_csv(path)
    return path


def activity(model, clock, *sequences, zone=None):
    """Each sequence is a file, the starts of its one-minute windows and their labels."""
    parts = [
        pl.DataFrame({"animal": "cow", "file": file, "start": np.array(starts, float)}).with_columns(
            after_gap=pl.int_range(pl.len()) == 0
        )
        for file, starts, _ in sequences
    ]
    followed = Followed(pl.concat(parts), decided(np.concatenate([s[2] for s in sequences])), {"a.csv": clock})
    return Activity.of(replace(model, shape=replace(model.shape, rate_hz=model.shape.steps / 60)), followed, zone)


def test_the_labels_are_the_emulated_devices(export, cache):
    with decider(export, cache) as new_stream:
        labels = new_stream().feed(export.check_windows, np.zeros(len(export.check_windows), bool)).labels
    assert len(set(labels)) > 1
    np.testing.assert_array_equal(labels, answers(export, "mps2-an386", export.check_windows).labels)


def test_the_command_labels_every_window_of_unlabelled_recordings(export, herd, tmp_path):
    arguments = ["predict", "--model", "small", "--runs", export.folder.parents[1], "--data", herd, "--out", tmp_path]
    result = json.loads(CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False).stdout)
    samples = np.concatenate([batch.samples for batch in timed_windows(herd, export.model.shape)])
    expected = np.array(["'=eating", "$lying$", "walking"])[export.model.run(samples).labels]
    assert pl.read_csv(tmp_path / "labels.csv")["model_label"].to_list() == expected.tolist()
    assert (result["animals"], result["windows"], result["notes"]) == (2, len(samples), [])
    assert pl.read_csv(tmp_path / "bouts.csv")["seconds"].sum() == pytest.approx(60 * result["recorded_minutes"])
    assert sum(result["minutes"].values()) == pytest.approx(6, abs=0.02)
    assert (tmp_path / "ethogram.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(StoreError, match="--force"):
        CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_a_failure_leaves_the_earlier_results_whole(export, cache, herd, tmp_path, monkeypatch):
    (tmp_path / "labels.csv").write_text("earlier")
    monkeypatch.setattr("aar_host.predict.picture.draw_activity", lambda *_: (tmp_path / "no" / "room").touch())
    with pytest.raises(OSError, match="room"):
        predict(export, herd, tmp_path, cache, force=True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"labels.csv": "earlier"}


def test_a_sequence_runs_on_across_files_and_ends_at_a_gap(remembering, cache, herd, tmp_path):
    model, goat = remembering.model, pl.read_csv(herd).head(4000)
    goat = goat.with_columns(pl.col("time") + 600 * (pl.col("time") >= 120)).with_columns(moments())
    (whole,) = timed_windows(goat, model.shape)
    expected = model.decide(whole.samples, whole.starts)
    assert whole.starts.sum() == 2
    assert not np.array_equal(expected.scores, model.decide(whole.samples).scores)
    files = {f"{9 - index}.csv": part for index, part in enumerate(goat.iter_slices(1011))}
    found, _ = label_recordings(remembering, saved(tmp_path, files), cache)
    np.testing.assert_array_equal(found.windows["label"], expected.labels)
    np.testing.assert_array_equal(found.windows["after_gap"], whole.starts)
    np.testing.assert_allclose(found.labels["confidence"], expected.confidence / 255, atol=1e-3)


def test_animals_that_share_long_files_each_keep_their_own_state(remembering, cache, herd, tmp_path):
    table = pl.read_csv(herd).with_columns(moments()).sort("time")
    files = {f"{index}.csv": part for index, part in enumerate(table.iter_slices(2000))}
    found, _ = label_recordings(remembering, saved(tmp_path, files), cache)
    alone = [label_recordings(remembering, goat, cache)[0].windows for goat in table.partition_by("animal")]
    assert found.windows["label", "confidence"].equals(pl.concat(alone)["label", "confidence"])


def test_a_frozen_sensors_time_is_in_no_budget(remembering, cache, herd, tmp_path):
    goat, readings = pl.read_csv(herd).head(4500), pl.exclude("animal", "time")
    frozen = goat.with_columns(pl.when(pl.col("time") < 120).then(readings).otherwise(readings.first()).name.keep())
    result = predict(remembering, frozen, tmp_path, cache)
    assert result.flagged_minutes == pytest.approx({"frozen": 1}, abs=0.05)
    assert sum(result.minutes.values()) == pytest.approx(2, abs=0.05)
    assert sum(result.minutes_a_day.values()) == pytest.approx(1440, abs=0.1)
    assert pl.read_csv(tmp_path / "labels.csv").row(-1)[4:] == (None, None, "frozen")


def test_flags_and_gaps_end_bouts_and_rates_are_of_the_judged_time(export):
    found = activity(export.model, Clock.ELAPSED, ("a.csv", [0, 60, 120, 180, 240, 900], [0, 0, NO_LABEL, 0, 2, 2]))
    assert found.bouts["start", "model_label", "seconds"].rows() == [
        (0, "=eating", 120),
        (180, "=eating", 60),
        (240, "walking", 60),
        (900, "walking", 60),
    ]
    assert found.budgets["minutes", "recorded_minutes", "flagged_minutes", "share"].row(0) == (3, 6, 1, 0.6)
    assert found.summary["minutes_a_day", "bouts_a_day", "mean_bout_seconds"].rows() == [
        (864, 576, 90),
        (0, 0, None),
        (576, 576, 60),
    ]


def test_files_without_dates_stay_apart(export):
    found = activity(export.model, Clock.ELAPSED, ("a.csv", [0], [1]), ("b.csv", [60, 86400], [1, 1]))
    assert len(found.bouts) == 3
    days = found.budgets.filter(model_label="$lying$")
    assert days["file", "day", "minutes"].rows() == [("a.csv", 1, 1), ("b.csv", 1, 1), ("b.csv", 2, 1)]


@pytest.mark.parametrize(
    ("zone", "days"), [(None, {"2024-05-31": 2, "2024-06-01": 1}), ("Europe/Zurich", {"2024-06-01": 3})]
)
def test_days_begin_at_midnight_in_the_zone(export, zone, days, tmp_path):
    found = activity(export.model, Clock.UTC, ("a.csv", MIDNIGHT + np.array([-120, -60, 0]), [2, 2, 2]), zone=zone)
    assert {str(day): minutes for day, minutes in found.budgets.filter(share=1)["day", "minutes"].rows()} == days
    draw_activity(found, tmp_path / "day.svg")
    assert f"<!-- {zone or 'UTC'} -->" in (tmp_path / "day.svg").read_text()


def test_days_begin_in_the_zone_that_the_dataset_states(export, cache, tmp_path):
    night = tidy([("rest", 120)]).with_columns(moments(start=datetime.datetime(2024, 5, 17, 23, 59)))
    found, _ = label_recordings(export, saved(tmp_path, {"a.csv": night}, '[time]\nzone = "+05:30"'), cache)
    assert dict(found.budgets["day", "recorded_minutes"].rows()) == pytest.approx(
        {datetime.date(2024, 5, 17): 1, datetime.date(2024, 5, 18): 1}, abs=0.03
    )


def test_a_slow_clock_loses_no_time(export):
    found = activity(export.model, Clock.ELAPSED, ("a.csv", 60.6 * np.arange(101), [0] * 101))
    assert found.bouts["seconds"].to_list() == [6120]


def test_an_hour_that_the_clock_repeats_keeps_its_bouts_whole(export, cache):
    twice = pl.concat([tidy([("rest", 60)], seed=seed) for seed in range(2)]).with_columns(moments())
    found, _ = label_recordings(export, twice, cache)
    assert found.windows["after_gap"].sum() == 2


def test_behaviours_that_hold_at_once_each_get_their_bouts(export):
    model = replace(export.model, multi_label=True)
    found = activity(model, Clock.ELAPSED, ("a.csv", [0, 60, 120, 180], [1, 5, 0, NO_LABEL]))
    assert found.labels["model_label"].to_list() == ["=eating", "=eating + walking", "", None]
    assert found.bouts["model_label", "seconds"].rows() == [("=eating", 120), ("walking", 60)]
    assert found.budgets["minutes", "recorded_minutes"].rows() == [(2, 4), (0, 4), (1, 4)]


def test_clocks_that_cannot_share_a_day_are_refused(export, cache, tmp_path):
    local, utc = tidy().with_columns(moments()), tidy(seed=1).with_columns(pl.col("time") + MIDNIGHT)
    with pytest.raises(DataError, match="predict them apart"):
        label_recordings(export, saved(tmp_path, {"a.csv": local, "b.csv": utc}), cache)
    with pytest.raises(DataError, match="--timezone is for"):
        label_recordings(export, local, cache, "Europe/Zurich")
    with pytest.raises(DataError, match="whole window"):
        label_recordings(export, local.head(5), cache)


@pytest.mark.parametrize("rate", [0.5, 5])
def test_a_slower_recording_is_refused_and_nothing_is_written(export, cache, rate, tmp_path):
    with pytest.raises(DataError, match=f"aar-train --data DATA --rate {rate} "):
        predict(export, tidy([("rest", 200)], rate).with_columns(moments()), tmp_path, cache)
    assert not any(tmp_path.iterdir())


def test_faults_are_found_before_any_work(export, herd, tmp_path):
    with pytest.raises(AarError, match="no time zone 'Zurich'"):
        predict(export, herd, tmp_path, tmp_path, zone="Zurich")
    with pytest.raises(ModelError, match="no head"):
        predict(replace(export, model=replace(export.model, head=None)), herd, tmp_path, tmp_path)
    with pytest.raises(StoreError, match="being read"):
        predict(export, shutil.copy(herd, tmp_path / "labels.csv"), tmp_path, tmp_path, force=True)
