import json
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from aar.clocks import Clock
from aar.curation.simulate import simulate_herd
from aar.dataset import TimedWindows, timed_windows
from aar.errors import AarError, DataError, ModelError, StoreError, ToolError
from aar_export.export import write_export
from aar_export.stored import open_export
from aar_host.bench import answers
from aar_host.cli import app
from aar_host.predict.native import classifier
from aar_host.predict.picture import draw_timeline
from aar_host.predict.predict import predict
from aar_host.predict.timeline import label_windows
from tests.support.graphs import random_windows, small_model

MIDNIGHT = 1_717_200_000  # 2024-06-01, UTC


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    model = replace(small_model(), classes=("=eating", "$lying$", "walking"))
    windows = random_windows(40, model.shape.steps, len(model.shape.channels))
    return write_export(model, tmp_path_factory.mktemp("runs") / "small" / "export", windows)


@pytest.fixture(scope="module")
def cache(export):
    return export.folder.parents[1] / ".cache"


@pytest.fixture(scope="module")
def herd(tmp_path_factory):
    simulate_herd(path := tmp_path_factory.mktemp("herd") / "herd.csv", animals=2, minutes=3)
    pl.read_csv(path).drop("label").write_csv(path)
    return path


def timeline(model, *batches, zone=None):
    """Each batch is a file, a clock, the windows' starts and their labels."""
    timed = (
        TimedWindows("cow", file, clock, np.array(starts, float), np.array(labels, np.int32), [])
        for file, clock, starts, labels in batches
    )
    return label_windows(
        replace(model, shape=replace(model.shape, rate_hz=model.shape.steps / 60)), timed, np.copy, zone
    )


def test_the_labels_are_the_emulated_devices(export, cache):
    with classifier(export, cache) as classify:
        labels = classify(export.check_windows)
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
    monkeypatch.setattr("aar_host.predict.predict.draw_timeline", lambda *_: (tmp_path / "no" / "room").touch())
    with pytest.raises(OSError, match="room"):
        predict(export, herd, tmp_path, cache, force=True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"labels.csv": "earlier"}


def test_bouts_join_across_dated_files_and_end_at_a_gap(export):
    later = ("b.csv", Clock.UTC, MIDNIGHT + np.array([0, 60, 600]), [0, 2, 2])
    bouts = timeline(export.model, later, ("a.csv", Clock.UTC, MIDNIGHT - np.array([120, 60]), [0, 0])).bouts()
    assert bouts["start", "model_label", "seconds"].rows() == [
        ("2024-05-31T23:58:00.000Z", "=eating", 180),
        ("2024-06-01T00:01:00.000Z", "walking", 60),
        ("2024-06-01T00:10:00.000Z", "walking", 60),
    ]


def test_files_without_dates_stay_apart(export):
    found = timeline(export.model, ("a.csv", Clock.ELAPSED, [0], [1]), ("b.csv", Clock.ELAPSED, [60, 86400], [1, 1]))
    assert len(found.bouts()) == 3
    days = found.budgets().filter(model_label="$lying$")
    assert days["file", "day", "minutes"].rows() == [("a.csv", 1, 1), ("b.csv", 1, 1), ("b.csv", 2, 1)]


@pytest.mark.parametrize(
    ("zone", "days"), [(None, {"2024-05-31": 2, "2024-06-01": 1}), ("Europe/Zurich", {"2024-06-01": 3})]
)
def test_days_begin_at_midnight_in_the_zone(export, zone, days, tmp_path):
    found = timeline(export.model, ("a.csv", Clock.UTC, MIDNIGHT + np.array([-120, -60, 0]), [2, 2, 2]), zone=zone)
    assert {str(day): minutes for day, minutes in found.budgets().filter(share=1)["day", "minutes"].rows()} == days
    draw_timeline(found, tmp_path / "day.svg")
    assert f"<!-- {zone or 'UTC'} -->" in (tmp_path / "day.svg").read_text()


def test_a_slow_clock_loses_no_time(export):
    found = timeline(export.model, ("a.csv", Clock.ELAPSED, 60.6 * np.arange(101), [0] * 101))
    assert found.bouts()["seconds"].to_list() == [6120]


def test_behaviours_that_hold_at_once_each_get_their_bouts(export):
    found = timeline(replace(export.model, multi_label=True), ("a.csv", Clock.ELAPSED, [0, 60, 120], [1, 5, 0]))
    assert found.labels()["model_label"].to_list() == ["=eating", "=eating + walking", ""]
    assert found.bouts()["model_label", "seconds"].rows() == [("=eating", 120), ("walking", 60)]
    assert found.budgets()["minutes", "recorded_minutes"].rows() == [(2, 3), (0, 3), (1, 3)]


def test_clocks_that_cannot_share_a_day_are_refused(export):
    local = ("a.csv", Clock.LOCAL, [0], [0])
    with pytest.raises(DataError, match="predict them apart"):
        timeline(export.model, local, ("b.csv", Clock.UTC, [0], [0]))
    with pytest.raises(DataError, match="--timezone is for"):
        timeline(export.model, local, zone="Europe/Zurich")
    with pytest.raises(DataError, match="whole window"):
        timeline(export.model)


def test_faults_are_found_before_any_work(export, herd, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)
    with pytest.raises(ToolError, match="not installed; run: "):
        predict(export, herd, tmp_path, tmp_path)
    with pytest.raises(AarError, match="no time zone 'Zurich'"):
        predict(export, herd, tmp_path, tmp_path, zone="Zurich")
    with pytest.raises(ModelError, match="no head"):
        predict(replace(export, model=replace(export.model, head=None)), herd, tmp_path, tmp_path)
    with pytest.raises(StoreError, match="being read"):
        predict(export, shutil.copy(herd, tmp_path / "labels.csv"), tmp_path, tmp_path, force=True)


def test_edited_c_is_compiled_again_and_refused_if_its_labels_differ(export, cache, tmp_path):
    shutil.copytree(export.folder.parent, tmp_path / "small")
    edited = open_export(tmp_path, "small")
    source = edited.c_folder / "aar_model.c"
    source.write_text(source.read_text().replace("return label;", "return (label + 1) % 3;"))
    with pytest.raises(StoreError, match="does not give the model's labels"), classifier(edited, cache):
        pass
