import json
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from typer.testing import CliRunner

from aar.curation.simulate import simulate_herd
from aar.dataset import load_windows
from aar.errors import StoreError
from aar.windows import Windowing
from aar_train.cli import app
from aar_train.model_labels import marked
from aar_train.recipes import RECIPES
from aar_train.runs import open_run
from aar_train.scores import FoldPredictions, score
from aar_train.settings import Settings
from aar_train.training import train
from tests.support.herds import easy_windows, only

QUICK = Settings("svm")


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return train(easy_windows(channels=3), Settings("e", epochs=1), runs=tmp_path_factory.mktemp("runs"))


@pytest.fixture
def copied(stored, tmp_path):
    return shutil.copytree(stored.folder, tmp_path / "e")


def rows(samples):
    return {window.tobytes() for window in samples}


def test_a_run_opens_as_it_was_stored(stored):
    run = open_run(stored.folder.parent, "e")
    assert run.description == stored.description
    assert run.int8_model.graph.output.tensor.dtype == "int8"
    np.testing.assert_array_equal(run.check_windows, stored.check_windows)
    f1 = metrics.f1_score(run.check_labels, run.int8_model.run(run.check_windows).labels, average="macro")
    assert f1 == run.description.scores["per_window"]["macro_f1_int8"]
    assert run.description.training_data.animals == run.description.animals
    assert run.int8_model.calibrated


def test_check_windows_are_of_an_animal_that_nothing_else_saw(stored):
    windows = easy_windows(channels=3)
    (name,) = stored.description.scores["animals"]
    held = rows(windows.samples[windows.animal == windows.animals.index(name)])
    assert stored.held_out
    assert rows(stored.check_windows) == held
    assert held.isdisjoint(rows(stored.calibration_windows) | rows(stored.validation_windows))


@pytest.mark.parametrize("cv", ["grouped", "loso", "kfold", "none"])
def test_other_schemes_store_a_model_of_all_animals(cv, tmp_path):
    windows = easy_windows()
    run = train(windows, QUICK, cv, tmp_path)
    assert not run.held_out
    assert rows(run.calibration_windows) | rows(run.validation_windows) == rows(windows.samples)
    assert run.description.scores.get("test_windows") == (None if cv == "none" else len(windows))


@pytest.fixture(scope="module")
def smoothed(tmp_path_factory):
    """A herd with a gap, and a run with memory that was scored on groups of it."""
    folder = tmp_path_factory.mktemp("smoothed")
    simulate_herd(folder / "herd.csv", animals=4, minutes=5)
    table = pl.read_csv(folder / "herd.csv").filter(~pl.col("time").is_between(101, 130))
    table.write_csv(folder / "herd.csv")
    windows = load_windows(folder / "herd.csv", Windowing(4, channels=("ax", "ay", "az")), folder / "cache")
    return table, windows, train(windows, Settings("svm", smoother="hmm"), "grouped", folder / "runs")


def test_the_score_is_that_of_every_labelled_sample_against_the_table_of_predictions(smoothed):
    table, _, run = smoothed
    rows = pl.read_csv(run.folder / "predictions.csv").with_columns(start=pl.col("time") - 1e-6).sort("start")
    samples = table.sort("time").join_asof(
        rows.drop("time"), left_on="time", right_on="start", by="animal", tolerance=4, check_sortedness=False
    )
    assert samples["prediction"].has_nulls()
    classes, predicted = run.int8_model.classes, samples["prediction"].fill_null("")
    expected = metrics.f1_score(samples["label"], predicted, labels=classes, average="macro")
    assert run.description.scores["macro_f1"] == pytest.approx(expected, abs=1e-4)
    assert f"{expected:.3f}" in (run.folder / "report.html").read_text(encoding="utf-8")


def test_a_run_with_memory_opens_whole_with_the_confidence_of_its_folds(smoothed):
    _, windows, run = smoothed
    model = open_run(run.folder.parent, "svm").int8_model
    assert model.hash == run.int8_model.hash
    assert model.memory
    assert model.decide(windows.whole.samples, windows.whole.starts).confidence.any()
    assert 0 < run.description.scores["calibration_error"] < 0.5


def test_the_folds_of_a_run_are_kept_for_the_next(smoothed, monkeypatch):
    _, windows, run = smoothed
    monkeypatch.delattr("aar_train.crossval.jobs.fit_model")
    again = train(windows, Settings("svm", smoother="hmm"), "grouped", run.folder.parent, "again")
    assert again.description.scores == run.description.scores


def test_a_behaviour_that_a_fold_could_not_learn_is_noted(tmp_path):
    windows = easy_windows()
    run = train(only(windows, (windows.labels != 1) | (windows.animal == 2)), QUICK, "loso", tmp_path)
    (note,) = run.description.scores["notes"]
    assert "behaviour 1 when testing on goat 2" in note
    assert run.description.scores["f1"]["behaviour 1"] == 0


def test_the_windows_are_never_read_whole(tmp_path, monkeypatch):
    class Mapped:
        def __init__(self, samples):
            self.samples, self.shape = samples, samples.shape

        def __len__(self):
            return len(self.samples)

        def __getitem__(self, index):
            assert self.samples[index].size < self.samples.size / 4
            return self.samples[index]

    for limit in ("batches._BATCH_VALUES", 2000), ("extractor.CALIBRATION_WINDOWS", 30), ("training.CHECK_WINDOWS", 30):
        monkeypatch.setattr(f"aar_train.{limit[0]}", limit[1])
    windows = easy_windows(each=24, channels=3)
    mapped = replace(windows, samples=Mapped(windows.samples), timeline=windows.whole)
    monkeypatch.setattr("aar.training_data._MEASURED_WINDOWS", 30)
    monkeypatch.setattr("aar_train.fit._GAIN_WINDOWS", 30)
    for model in "e", "mlp":
        run = train(mapped, Settings(model, epochs=1), runs=tmp_path)
        assert len(run.check_windows) == 30


def test_scores_equal_scikit_learns_and_leave_out_untested_classes():
    windows = easy_windows(classes=4)
    tested = np.flatnonzero(windows.labels != 2)
    truth, predicted = windows.labels[tested], np.random.default_rng(0).integers(4, size=len(tested))
    scores = score(windows, [FoldPredictions(tested[p], predicted[p], truth[p]) for p in (slice(50), slice(50, None))])
    assert scores["macro_f1"] == pytest.approx(metrics.f1_score(truth, predicted, labels=[0, 1, 3], average="macro"))
    recall = metrics.recall_score(truth, predicted, labels=[0, 1, 3], average="macro")
    assert scores["balanced_accuracy"] == pytest.approx(recall)
    assert scores["macro_f1_int8"] == 1
    assert scores["f1"]["behaviour 2"] is None


def test_a_run_is_replaced_only_when_asked(copied):
    before = (copied / "run.json").read_bytes()
    with pytest.raises(StoreError, match="--force"):
        train(easy_windows(), QUICK, runs=copied.parent, name="e")
    assert (copied / "run.json").read_bytes() == before
    (copied / "export").mkdir()
    train(easy_windows(), QUICK, runs=copied.parent, name="e", force=True)
    assert open_run(copied.parent, "e").description.model == "svm"
    assert not (copied / "export").exists()


def test_a_run_finished_by_another_process_meanwhile_is_kept(stored, tmp_path):
    def rival(*_):
        shutil.copytree(stored.folder, tmp_path / "svm", dirs_exist_ok=True)

    with pytest.raises(StoreError, match="--force"):
        train(easy_windows(), QUICK, runs=tmp_path, progress=rival)
    assert open_run(tmp_path, "svm").description.model == "e"


def test_an_interrupted_training_keeps_the_former_run(copied):
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(easy_windows(), QUICK, runs=copied.parent, name="e", force=True, progress=interrupt)
    assert open_run(copied.parent, "e").description.model == "e"


def test_a_folder_that_is_not_a_run_is_never_replaced(tmp_path):
    (tmp_path / "svm").mkdir()
    (tmp_path / "svm" / "recordings.csv").touch()
    with pytest.raises(StoreError, match="is not a run"):
        train(easy_windows(), QUICK, runs=tmp_path, force=True)


@pytest.mark.parametrize("name", ["", "..", "../b", "a/b", "a\\b", ".cache", "-b", "b\n", "x" * 65])
def test_a_name_must_be_one_plain_folder(name, tmp_path):
    with pytest.raises(StoreError, match="cannot name a run"):
        train(easy_windows(), QUICK, runs=tmp_path, name=name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("file", ["run.json", "windows.safetensors", "float.json", "int8.safetensors"])
def test_a_damaged_run_names_the_file(copied, file):
    (copied / file).write_bytes((copied / file).read_bytes()[:40])
    with pytest.raises(StoreError, match=f"{file}.* damaged"):
        open_run(copied.parent, "e")


@pytest.mark.parametrize(("change", "message"), [({"format": 99}, "upgrade"), ({"int8_hash": "0"}, "different runs")])
def test_a_newer_or_mixed_run_is_refused(copied, change, message):
    (copied / "run.json").write_text(json.dumps(json.loads((copied / "run.json").read_text()) | change))
    with pytest.raises(StoreError, match=message):
        open_run(copied.parent, "e")


def test_windows_that_changed_or_are_another_runs_are_refused(copied):
    path = copied / "windows.safetensors"
    other = train(easy_windows(channels=3), QUICK, runs=copied.parent).folder / path.name
    changed = bytearray(path.read_bytes())
    changed[len(changed) // 2] ^= 1
    for content in changed, other.read_bytes():
        path.write_bytes(content)
        with pytest.raises(StoreError, match=r"windows\.safetensors is damaged, or from another run"):
            open_run(copied.parent, "e")


def test_a_run_that_lost_its_description_can_be_trained_again_when_asked(copied):
    (copied / "run.json").unlink()
    with pytest.raises(StoreError, match="--force"):
        train(easy_windows(), QUICK, runs=copied.parent, name="e")
    assert train(easy_windows(), QUICK, runs=copied.parent, name="e", force=True).description.model == "svm"


def test_model_labelled_windows_are_never_check_windows(tmp_path):
    windows = replace(easy_windows(), animals=("goat 0", "goat 1", marked("goat 2")))
    assert rows(train(windows, QUICK, "none", tmp_path).check_windows) == rows(windows.samples[windows.animal < 2])


def test_a_full_temporary_folder_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.TemporaryFile", partial(open, "/dev/full", "w+b"))
    with pytest.raises(StoreError, match=r"No space left.*TMPDIR"):
        train(easy_windows(), QUICK, runs=tmp_path)


def test_opening_a_missing_run_leaves_nothing_behind(tmp_path):
    with pytest.raises(StoreError, match="no run named 'b'"):
        open_run(tmp_path, "b")
    assert not list(tmp_path.iterdir())


def test_the_list_a_run_and_models_without_a_network_need_no_torch(stored):
    code = (
        "import sys, pathlib, aar_train.cli, aar_train.refit, aar_train.runs, aar_train.models.handcrafted\n"
        "aar_train.runs.open_run(pathlib.Path(sys.argv[1]), 'e')\n"
        "assert 'torch' not in sys.modules\n"
        "aar_train.cli.app(['--list'])"
    )
    listed = subprocess.run([sys.executable, "-c", code, stored.folder.parent], capture_output=True, check=True)
    assert [line.split()[0] for line in listed.stdout.decode().splitlines()] == list(RECIPES)


def test_the_command_reports_as_json_or_text(tmp_path):
    herd = tmp_path / "herd.csv"
    simulate_herd(herd, animals=3, minutes=6)
    herd.write_text(herd.read_text().replace("eating", "[/eating]"))
    common = ["--model", "svm", "--data", str(herd), "--window", "4", "--runs", str(tmp_path / "runs")]
    result = json.loads(CliRunner().invoke(app, [*common, "--json", "--int8", "--cv", "kfold", "--jobs", "1"]).stdout)
    assert (result["cv"], result["synthetic"], result["windows"]) == ("kfold", True, result["test_windows"])
    assert 0.4 < result["macro_f1"] == result["macro_f1_int8"] <= 1
    text = CliRunner().invoke(app, [*common, "--name", "again", "--channels", "ax, ay, az"]).stdout
    assert all(part in text for part in ("synthetic windows", "[/eating]", "by labelled time, on held-out animals"))
    assert "int8" not in text
    run = open_run(tmp_path / "runs", "again")
    assert run.float_model.shape.channels == ("ax", "ay", "az")
    assert (run.description.source["data"], run.description.source["seconds"]) == (str(herd), 4)
