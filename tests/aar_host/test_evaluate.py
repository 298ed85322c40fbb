import json
import shutil
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score
from typer.testing import CliRunner

from aar.errors import AarError, DataError, StoreError
from aar.sensor import ACCELEROMETER
from aar.training_data import TrainingData
from aar_export.stored import open_export
from aar_host.cli import app
from aar_host.predict.evaluate import evaluate
from aar_host.predict.predict import label_recordings
from aar_host.predict.recordings import training_data
from tests.support.device import export_of, peak_model
from tests.support.recordings import saved, tidy

CLASSES = ("graze", "lie", "walk")


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """It predicts the behaviour whose axis holds gravity."""
    model = peak_model(10.0, 20, ACCELEROMETER, classes=CLASSES)
    return export_of(model, tmp_path_factory.mktemp("runs"))


@pytest.fixture(scope="module")
def cache(export):
    return export.folder.parents[1] / ".cache"


def cow(name, seed, bouts=30):
    random = np.random.default_rng(seed)
    order = np.cumsum(random.integers(1, 3, bouts)) % 3
    table = tidy([(CLASSES[index], random.uniform(5, 25)) for index in order], 10, name, seed)
    axes = [
        ((pl.col("label") == label) + pl.col("gx") / 2000).alias(axis)
        for label, axis in zip(CLASSES, ACCELEROMETER, strict=True)
    ]
    return table.select("animal", "time", "label", *axes)


def trained_on(export, *animals):
    record = TrainingData(rate_hz=10, animals=list(animals))
    return replace(export, manifest=export.manifest.model_copy(update={"training_data": record}))


def run(export, *options):
    arguments = ["evaluate", "--model", "m", "--runs", export.folder.parents[1], *options]
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_the_scores_are_those_of_predicts_labels_against_every_labelled_sample(export, cache):
    herd = pl.concat([cow("Ann", 0), cow("Bea", 1), cow("Cat", 2).head(15)])  # Cat has no whole window
    labels = label_recordings(export, herd.drop("label"), cache)[0].labels.with_columns(pl.col("start", "stop") - 1e-6)
    samples = herd.join_asof(labels, left_on="time", right_on="start", by="animal", check_sortedness=False)
    answers = samples.select(pl.when(pl.col("time") < pl.col("stop")).then("model_label").fill_null("")).to_series()
    scores = evaluate(export, herd, cache).scores
    assert 0.8 < scores.macro_f1 < 0.99
    assert list(scores.f1.values()) == pytest.approx(f1_score(herd["label"], answers, labels=CLASSES, average=None))
    assert scores.by_animal["Cat"].macro_f1 == 0


def test_animals_that_training_saw_are_named_and_scored_apart(export, cache):
    ann, bea = cow("Ann", 0), cow("Cow_07", 1)
    result = evaluate(trained_on(export, "cow 7", "dot"), pl.concat([ann, bea]), cache)
    assert (result.seen_animals, result.held_out) == (["Cow_07"], True)
    assert result.scores.macro_f1 == pytest.approx(evaluate(export, ann, cache).scores.macro_f1)
    assert result.as_json()["label_offset_seconds"] == {"Ann": 0, "Cow_07": 0}
    assert result.table().filter("seen_in_training")["animal"].to_list() == ["Cow_07"] * 3
    only_seen = evaluate(trained_on(export, "cow 7"), bea, cache)
    assert (only_seen.held_out, only_seen.scores.macro_f1) == (False, pytest.approx(result.seen.macro_f1))
    assert "Training saw all" in only_seen.warnings[-1]


def test_labels_match_the_models_behaviours_by_name(export, cache):
    ann = cow("Ann", 0)
    plain = evaluate(export, ann, cache).scores
    result = evaluate(export, ann.with_columns(pl.col("label").replace({"walk": "Walk", "lie": "drink"})), cache)
    assert result.scores.f1 == pytest.approx(plain.f1 | {"lie": None, "drink": 0})
    assert result.warnings[-1].endswith("drink")
    with pytest.raises(DataError, match="map under"):
        evaluate(export, ann.with_columns(pl.col("label") + "ing"), cache)
    with pytest.raises(DataError, match="nothing to score"):
        evaluate(export, ann.drop("label"), cache)
    with pytest.raises(AarError, match="--event names mount"):
        evaluate(export, ann, cache, ["mount"])


def test_the_printed_offset_corrects_late_labels(export, tmp_path):
    late = cow("Ann", 0).with_columns(pl.col("label").shift(100))
    saved(tmp_path, {"herd.csv": pl.concat([late, cow("Bea", 1)])})
    before = json.loads(run(export, "--data", tmp_path, "--json"))
    assert before["label_offset_seconds"] == pytest.approx({"Ann": -10, "Bea": 0}, abs=1)
    lines = "[labels.offset]" + run(export, "--data", tmp_path).split("[labels.offset]")[1].split("\n\n")[0]
    assert list(tomllib.loads(lines)["labels"]["offset"]) == ["Ann"]
    after = json.loads(run(export, "--data", saved(tmp_path, {}, lines), "--json"))
    assert after["label_offset_seconds"] == {"Ann": 0, "Bea": 0}
    assert after["by_animal"]["Ann"]["macro_f1"] > 0.9 > 0.6 > before["by_animal"]["Ann"]["macro_f1"]


def test_the_command_keeps_the_predictions_and_replaces_a_chosen_folder_only_if_forced(export, tmp_path):
    options = "--data", saved(tmp_path, {"ann.csv": cow("=Ann", 0)}) / "ann.csv", "--out", tmp_path / "out"
    assert "Operating points for walk" in run(export, *options, "--event", "walk")
    table = pl.read_csv(tmp_path / "out/predictions.csv")
    assert table.columns == ["animal", "file", "time", "truth", "prediction", "confidence", "flag"]
    assert table.row(1)[:3] == ("'=Ann", "ann.csv", 2)
    assert "Time budget and bouts" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    with pytest.raises(StoreError, match="--force"):
        run(export, *options)


def test_a_version_1_export_is_compared_with_the_windows_that_it_kept(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "stored/format-1", tmp_path / "old")
    export = open_export(tmp_path, "old")
    record = training_data(export)
    assert record.animals == json.loads((tmp_path / "old/run.json").read_text())["animals"]
    with pytest.raises(DataError, match="--rate 2 "):
        label_recordings(export, tidy([("rest", 100)], 2), tmp_path)


def test_behaviours_that_hold_at_once_need_a_model_that_gives_several(export, cache, tmp_path):
    ann = cow("Ann", 0)
    flags = {f"label:{name}": (pl.col("label") == name).cast(int) for name in CLASSES[:2]}
    both = ann.with_columns(**flags, **{"label:walk": pl.col("time") < 100}).drop("label")
    with pytest.raises(DataError, match="one at a time"):
        evaluate(export, both, cache)
    several = export_of(replace(export.model, multi_label=True, gain=1.0, bias=(-1000,) * 3), tmp_path)  # over 0.5 g
    scores = evaluate(several, both, cache).scores
    assert min(scores.f1["graze"], scores.f1["lie"]) > 0.85 > scores.f1["walk"]
    assert scores.labelled_minutes == pytest.approx(len(ann) / 600)
