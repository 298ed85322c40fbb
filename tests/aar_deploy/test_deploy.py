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
from aar.errors import AarError, ModelError, StoreError
from aar_deploy import cli, search, trial
from aar_deploy.deploy import deploy
from aar_deploy.request import Request
from aar_train.models.collar import network
from aar_train.runs import open_run

AWKWARD = '<script>"$x^2$ & co'
ONLY = ("collar-5hz-6ch", "collar-5hz-3ch")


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
def quick():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(network, "PROTOCOL", replace(network.PROTOCOL, epochs=3))
        patch.setattr(network, "_MIN_SHOWN", 0)
        patch.setattr(search, "_MAX_PROCESSES", 1)
        yield


def request_for(folder, animals):
    path = folder / "my herd.csv"
    simulate_herd(path, animals, minutes=4)
    pl.read_csv(path).with_columns(pl.col("label").replace("other", AWKWARD)).write_csv(path)
    return Request(path, "mps2-an386", window_seconds=4, rate_hz=5, only=ONLY)


@pytest.fixture(scope="module")
def deployed(tmp_path_factory, quick):
    """After an interruption, with the folds that were fitted in all."""
    folder, fitted, fit = tmp_path_factory.mktemp("deploy"), [], trial._Deployed.result
    request = request_for(folder, 3)

    def interrupted_once(self, *arguments):
        fitted.append(len(fitted) != 4)
        if not fitted[-1]:
            raise KeyboardInterrupt
        return fit(self, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trial._Deployed, "result", interrupted_once)
        with pytest.raises(KeyboardInterrupt):
            deploy(request, folder / "runs")
        return request, folder / "runs", deploy(request, folder / "runs"), sum(fitted)


def test_the_chosen_candidate_is_trained_on_all_animals_and_verified(deployed):
    _, runs, result, _ = deployed
    run = open_run(runs, result.model)
    assert (run.int8_model.shape.channels, run.held_out) == (result.choice.channels, False)
    assert (result.bench.model_hash, result.bench.mismatches) == (run.int8_model.hash, 0)
    assert result.accuracy.int8.confusion[-1][-1] == result.data.windows
    assert result.agreement["onnx"] == 1
    six, three = (entry.cost for entry in result.candidates)
    assert three.battery.days > 2 * six.battery.days
    assert three.instructions < six.instructions


def test_an_interrupted_search_repeats_no_fit(deployed):
    assert deployed[3] == 6 * len(ONLY)


def test_the_reports_own_command_gives_the_finished_deployment_as_json(deployed):
    _, runs, result, _ = deployed
    arguments = [*shlex.split(result.commands["As it was run"][0])[1:], "--runs", str(runs)]
    printed = json.loads(CliRunner().invoke(cli.app, [*arguments, "--json"]).stdout)
    assert printed == json.loads(result.model_dump_json())
    assert f"{result.macro_f1_int8:.3f}" in CliRunner().invoke(cli.app, arguments).stdout


def test_the_report_is_self_contained_and_keeps_users_text_as_text(deployed):
    result = deployed[2]
    page = Page(result.report)
    assert "svg" in page.tags
    assert not page.tags & {"script", "link", "img"}
    assert all(link.startswith("#") for link in page.links)
    for expected in AWKWARD, "synthetic", f"{result.macro_f1_int8:.3f}", "aar_gravity_split", result.versions["torch"]:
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
    assert deploy(hurried, runs, "hurried", force=True).candidates[1].status != "not reached"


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
    with pytest.raises(ModelError, match=r"collar-5hz-3ch: it needs [\d,]+ bytes of flash, and the budget is 2,048"):
        deploy(replace(request, flash=2048), runs)


def test_one_candidate_is_finished_when_time_is_up_and_no_more_start(deployed):
    request, runs, result, _ = deployed
    late = deploy(replace(request, minutes=1e-6), runs)
    assert [entry.status for entry in late.candidates] == ["chosen", "not reached"]
    assert late.macro_f1_int8 == result.candidates[0].macro_f1_int8


@pytest.mark.parametrize(("animals", "note"), [(1, "One animal cannot tell"), (2, "cannot also choose")])
def test_too_few_animals_get_firmware_and_what_cannot_be_known(animals, note, tmp_path):
    result = deploy(request_for(tmp_path, animals), tmp_path / "runs")
    assert note in Page(result.report).text
    assert (result.macro_f1_int8 is None, result.accuracy.interval) == (animals == 1, None)
    assert [entry.status for entry in result.candidates] == ["chosen", "not reached"]


@pytest.mark.parametrize("text", ["2400", "2400mAh", "2,400 mah", "2.4Ah"])
def test_a_capacity_is_read_as_people_type_it(text):
    assert cli.capacity(text) == 2400


@pytest.mark.parametrize("text", ["2,4Ah", "2,400Ah", "9Wh", "-1"])
def test_an_ambiguous_capacity_is_refused(text):
    with pytest.raises(typer.BadParameter):
        cli.capacity(text)


@pytest.mark.parametrize("wrong", [{"board": "uno"}, {"minutes": 0}, {"minutes": float("nan")}, {"seed": -1}])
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
