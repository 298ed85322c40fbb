import csv
import json
import subprocess
import sys

import polars as pl
import pytest
from typer.testing import CliRunner

from aar.curation.simulate import simulate_herd
from aar.errors import AarError, StoreError
from aar_train.cli import app
from aar_train.runs import open_run


@pytest.fixture(scope="module")
def herd(tmp_path_factory):
    simulate_herd(path := tmp_path_factory.mktemp("herd") / "herd.csv", animals=3, minutes=4)
    path.write_text(path.read_text().replace("eating", "=eating$"))
    return path


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_a_killed_study_resumes_and_gives_the_same_result(herd, tmp_path):
    grid = ["study", "--data", herd, "--model", "svm", "--window", "4", "--rate", "50,10,5", "--cv", "grouped,kfold"]
    killed = [*grid, "--runs", tmp_path / "killed"]
    command = [sys.executable, "-c", "from aar_train.cli import app; app()", *killed, "--jobs", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("2 of 16 fits"))
        process.kill()
    resumed = json.loads(invoke(*killed, "--jobs", "2", "--json"))
    assert resumed["fitted"] + resumed["reused"] == 16
    assert 2 <= resumed["reused"] < 16
    text = invoke(*grid, "--runs", tmp_path / "whole", "--jobs", "1")
    ours, theirs = (tmp_path / runs / "_studies" / "study" for runs in ("killed", "whole"))
    for name in "scores.csv", "confusion.csv", "pairs.csv", "summary.json":
        assert (ours / name).read_bytes() == (theirs / name).read_bytes()
    assert {path.stem for path in ours.glob("*.png")} == {"scores", "pairs", "sweeps", "confusion"}

    assert (
        text.index("Left out [svm, rate 50]")
        < text.index("synthetic")
        < text.index("New animals")
        < text.index("Inflated")
    )
    best = resumed["variants"][0]
    pooled = pl.read_csv(ours / "scores.csv").filter(
        pl.col("animal").is_null(), variant=best["name"], metric="macro_f1"
    )
    assert dict(pooled["cv", "value"].rows()) == {"grouped": best["macro_f1"], "kfold": best["macro_f1_inflated"]}
    assert 0.7 < best["auc"] <= 1
    assert "'=eating$" in pl.read_csv(ours / "confusion.csv")["truth"]


def test_a_studys_results_are_replaced_all_or_nothing_and_other_files_stay(herd, monkeypatch, tmp_path):
    def files():
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    def full(*_, **__):
        raise OSError("No space left on device")

    grid = ["study", "--data", herd, "--model", "svm", "--cv", "loso", "--jobs", "1", "--runs", tmp_path]
    folder = tmp_path / "_studies" / "study"
    invoke(*grid, "--window", "4,5")
    (folder / "mine.txt").write_text("notes")
    before = files()
    with monkeypatch.context() as patch:
        patch.setattr("matplotlib.figure.Figure.savefig", full)
        with pytest.raises(OSError, match="No space"):
            invoke(*grid, "--window", "4")
    assert files() == before
    invoke(*grid, "--window", "4")
    assert before.keys() - files().keys() == {"pairs.csv", "pairs.png", "sweeps.png"}


def test_refit_makes_a_run_beside_the_one_it_starts_from(herd, tmp_path):
    invoke("--model", "svm", "--data", herd, "--window", "4", "--runs", tmp_path)
    refit = ["refit", "--model", "svm", "--data", herd, "--runs", tmp_path]
    result = json.loads(invoke(*refit, "--head", "lightgbm", "--cv", "loso", "--json"))
    assert result["run"] == str(tmp_path / "svm-refit")
    assert result["animals"].keys() == open_run(tmp_path, "svm").description.scores["animals"].keys()
    assert not result["notes"]
    with pytest.raises(StoreError, match="--force"):
        invoke(*refit)


def test_model_labels_train_a_model_and_never_test_it(herd, tmp_path):
    table, data, out = pl.read_csv(herd), tmp_path / "data", tmp_path / "out"
    data.mkdir()
    table.with_columns(label=pl.when(pl.col("animal") != "synthetic-goat-3").then("label")).write_csv(data / "herd.csv")
    common = ["--window", "4", "--runs", tmp_path / "runs", "--json"]
    rules = ["--screen", "svm", "--shortest-bout", "12", "--sample", "4"]
    labelled = json.loads(invoke("label", "--labelled", data, "--out", out, *rules, *common))
    (out / "model-labelled.csv").rename(data / "more.csv")
    trained = json.loads(invoke("--model", "svm", "--data", data, "--cv", "loso", "--jobs", 1, *common))
    assert list(trained["animals"]) == ["synthetic-goat-1", "synthetic-goat-2"]
    assert trained["windows"] - trained["test_windows"] == sum(labelled["kept"].values()) > 20
    assert "model-labelled" in trained["notes"][-1]

    with (out / "review.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        middle = pl.col("time") >= float(row["start"]) + 2
        row["seen"] = table.filter(middle, animal=row["animal"])["label"][0]
    pl.DataFrame(rows).write_csv(out / "review.csv")
    overall = json.loads(invoke("label", "--check", out, "--json"))["overall"]
    assert overall["reviewed"] == labelled["to_review"] >= 8
    assert overall["low"] < overall["share"] > 0.6


def test_an_option_before_the_command_is_refused_and_not_ignored(tmp_path):
    with pytest.raises(AarError, match="options go after the command"):
        invoke("--runs", tmp_path, "study", "--list")
    assert "paper-4-ablations" in invoke("study", "--list")
