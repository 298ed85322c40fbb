import json
import shlex
import shutil
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import polars as pl
import pytest
import typer
from typer.testing import CliRunner

from aar.curation.simulate import simulate_herd
from aar.errors import AarError, ModelError, StoreError, ToolError
from aar_deploy import cli, search
from aar_deploy.deploy import deploy
from aar_deploy.request import Request
from aar_train.crossval import jobs
from aar_train.runs import open_run

AWKWARD = '<script>"$x^2$ & co'
ONLY = ("collar-5hz-3ch", "svm-5hz-3ch", "collar-5hz-6ch")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module", autouse=True)
def few_verified_windows_and_nothing_dropped():
    """After one epoch, which model leads is chance."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("aar_deploy.shipping.VERIFIED_WINDOWS", 10)
        patch.setattr("aar_deploy.selection.WEAK_GAP", 1)
        yield


def request_for(folder, animals):
    path = folder / "my herd.csv"
    simulate_herd(path, animals, minutes=4)
    pl.read_csv(path).with_columns(pl.col("label").replace("other", AWKWARD)).write_csv(path)
    return Request(path, "mps2-an386", window_seconds=4, rate_hz=5, only=ONLY, epochs=1, jobs=1)


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    """After an interruption, with the fits that were begun."""
    folder, fitted, fit = tmp_path_factory.mktemp("deploy"), [], jobs.fit_extractor
    request = request_for(folder, 3)

    def interrupted_once(task):
        fitted.append(len(fitted) != 4 and (task.settings.model, task.windows.shape, task.fold.train.tobytes()))
        if not fitted[-1]:
            raise KeyboardInterrupt
        return fit(task)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jobs, "fit_extractor", interrupted_once)
        with pytest.raises(KeyboardInterrupt):
            deploy(request, folder / "runs")
        return request, folder / "runs", deploy(request, folder / "runs"), fitted


def test_the_chosen_candidate_is_trained_on_all_animals_and_verified(deployed):
    _, runs, result, _ = deployed
    run = open_run(runs, result.model)
    assert (run.int8_model.shape.channels, run.held_out) == (result.choice.channels, False)
    assert (result.bench.model_hash, result.bench.mismatches) == (run.int8_model.hash, 0)
    assert result.accuracy.int8.confusion[-1][-1] == 3 * 4 * 60 == round(60 * result.scores.labelled_minutes)
    assert result.agreement["onnx"] == 1
    assert run.int8_model.calibrated
    assert pl.read_csv(run.folder / "predictions.csv")["animal"].n_unique() == 3


def test_each_candidate_has_the_sensor_that_suits_it_and_its_cost(deployed):
    result = deployed[2]
    three, _, six = result.candidates
    assert (three.sensor, six.sensor) == ("adxl362", "lsm6dso")
    assert three.cost.battery.days > 10 * six.cost.battery.days
    modes = {(mode.sensor, mode.mode): mode for mode in result.sensor_cost.modes}
    assert modes[result.choice.sensor, result.choice.mode].days == result.choice.cost.battery.days
    assert result.sensor_cost.macro_f1 == result.choice.final_macro_f1_int8 == pytest.approx(result.scores.macro_f1)


def test_an_interrupted_search_repeats_no_fit(deployed):
    assert len(set(deployed[3])) == len(deployed[3]) >= 1 + 2 * 3 + 3


def test_the_reports_own_command_gives_the_finished_deployment_as_json(deployed):
    _, runs, result, _ = deployed
    arguments = [*shlex.split(result.commands["As it was run"][0])[1:], "--runs", str(runs)]
    printed = json.loads(CliRunner().invoke(cli.app, [*arguments, "--json"]).stdout)
    assert printed == json.loads(result.model_dump_json())
    text = CliRunner().invoke(cli.app, arguments).stdout
    assert f"{result.macro_f1_int8:.3f}" in text
    assert f"Chose {result.choice.name} from" in text


def test_a_behaviour_that_is_mostly_missed_is_named_beside_the_flash_command(deployed):
    result = deployed[2].model_copy(update={"mostly_missed": {"mounting": 0.125}, "flash_command": "flash"})
    *_, missed, flash = cli._for_a_person(result)
    assert (missed, flash) == ("This model mostly misses: mounting (finds 12%).", "To flash it: flash")
    assert deployed[2].mostly_missed == {name: x for name, x in deployed[2].scores.recall.items() if x < 0.5}


def test_the_report_is_self_contained_and_keeps_users_text_as_text(deployed):
    result = deployed[2]
    page = Page(result.report)
    assert "svg" in page.tags
    assert not page.tags & {"script", "link", "img"}
    assert all(link.startswith("#") for link in page.links)
    for expected in (
        AWKWARD,
        "synthetic",
        f"{result.macro_f1_int8:.3f}",
        "What the sensor cost",
        "Time budget",
        result.versions["torch"],
    ):
        assert expected in page.text


def test_another_deployment_does_not_replace_the_run_unasked(deployed):
    request, runs, result, _ = deployed
    with pytest.raises(StoreError, match="--force"):
        deploy(replace(request, seed=1), runs, result.model)


def test_damaged_firmware_is_made_again_and_the_choice_stands(deployed, monkeypatch):
    request, runs, _, _ = deployed
    hurried = replace(request, minutes=1e-6)
    first = deploy(hurried, runs, "hurried")
    Path(first.firmware.elf).unlink()
    monkeypatch.setattr(search, "_searching_seconds", lambda *_: 1e6)
    again = deploy(hurried, runs, "hurried")
    assert (again.candidates, again.firmware) == (first.candidates, first.firmware)
    assert Path(again.firmware.elf).is_file()
    assert deploy(hurried, runs, "hurried", force=True).candidates[2].status != "not reached"


def test_a_run_that_appears_during_the_search_is_not_replaced(deployed, monkeypatch):
    request, runs, result, _ = deployed
    searching = search.run_search

    def overtaken(*arguments):
        shutil.copytree(runs / result.model, runs / "taken")
        return searching(*arguments)

    monkeypatch.setattr("aar_deploy.deploy.run_search", overtaken)
    with pytest.raises(StoreError, match="--force"):
        deploy(replace(request, minutes=11), runs, "taken")


def test_a_budget_that_nothing_meets_names_what_each_candidate_needs(deployed):
    request, runs, _, _ = deployed
    with pytest.raises(ModelError, match=r"collar-5hz-3ch-4s: it needs [\d,]+ bytes of flash, and the budget is 2,048"):
        deploy(replace(request, flash=2048), runs)


def test_two_unlike_models_are_compared_however_short_the_time_and_the_rest_is_named(deployed):
    request, runs, result, _ = deployed
    late = deploy(replace(request, minutes=1e-6), runs)
    assert [entry.macro_f1_int8 for entry in late.candidates[:2]] == [x.macro_f1_int8 for x in result.candidates[:2]]
    assert late.candidates[2].cost is None
    assert "Never tried: channels ax ay az gx gy gz" in late.not_tried
    assert late.not_tried in list(cli._for_a_person(late))


def test_a_missing_tool_is_named_before_any_fit(deployed, monkeypatch, tmp_path):
    def missing(board):
        raise ToolError("no compiler")

    monkeypatch.setattr("aar_deploy.deploy.find_tools", missing)
    with pytest.raises(ToolError):
        deploy(deployed[0], tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_mode_with_no_filter_is_scored_on_the_faster_recordings_that_show_its_aliasing(deployed):
    request, runs, _, _ = deployed
    result = deploy(replace(request, only=("svm-5hz-3ch",), sensor="lis2dw12"), runs)
    scores = {mode.mode: mode.macro_f1_int8 for mode in result.sensor_cost.modes}
    assert {"low-power-1", "high-performance"} <= scores.keys()
    assert scores["low-power-1"] != scores["high-performance"]
    assert any(line.startswith("Nothing was compared") for line in cli._for_a_person(result) if isinstance(line, str))


@pytest.mark.parametrize(("animals", "note"), [(1, "One animal cannot tell"), (2, "cannot also choose")])
def test_too_few_animals_get_firmware_and_what_cannot_be_known(animals, note, tmp_path):
    result = deploy(request_for(tmp_path, animals), tmp_path / "runs")
    assert note in Page(result.report).text
    assert (result.macro_f1_int8 is None, result.accuracy.interval) == (animals == 1, None)
    assert [entry.status for entry in result.candidates] == ["chosen", "not reached", "not reached"]


@pytest.mark.parametrize("text", ["2400", "2400mAh", "2,400 mah", "2.4Ah"])
def test_a_capacity_is_read_as_people_type_it(text):
    assert cli.capacity(text) == 2400


@pytest.mark.parametrize("text", ["2,4Ah", "2,400Ah", "9Wh", "-1"])
def test_an_ambiguous_capacity_is_refused(text):
    with pytest.raises(typer.BadParameter):
        cli.capacity(text)


@pytest.mark.parametrize(
    "wrong",
    [{"board": "uno"}, {"minutes": 0}, {"minutes": float("nan")}, {"seed": -1}, {"sensor": "x"}, {"radio": "x"}],
)
def test_a_wrong_request_is_refused_before_any_work(wrong):
    with pytest.raises(AarError, match=next(iter(wrong))):
        Request(**{"data": Path("herd.csv"), "board": "mps2-an386"} | wrong)


def test_behaviours_that_hold_at_once_are_each_counted_alone(tmp_path, monkeypatch):
    catboost = pytest.importorskip("catboost")
    classifier = catboost.CatBoostClassifier
    monkeypatch.setattr(catboost, "CatBoostClassifier", lambda **options: classifier(**options | {"iterations": 3}))
    request = request_for(tmp_path, 2)
    pl.read_csv(request.data).with_columns(busy=pl.when(label="eating").then(pl.lit("busy"))).write_csv(request.data)
    (tmp_path / "dataset.toml").write_text('files = "*.csv"\n[columns]\nlabel = ["label", "busy"]\n')
    result = deploy(replace(request, data=tmp_path / "dataset.toml", only=()), tmp_path / "runs")
    assert (result.choice.model, result.bench.mismatches) == ("act4behav", 0)
    assert "Wrongly given" in Page(result.report).text
