"""Runs every Python example in the manual, page by page, on a small synthetic herd."""

import importlib
import re
import shutil
from dataclasses import replace
from inspect import signature
from pathlib import Path
from pkgutil import resolve_name

import lightgbm
import numpy as np
import pytest

from aar.curation.simulate import simulate_herd
from aar.dataset import load_windows
from aar.errors import ToolError
from aar.windows import Windowing
from aar_deploy.request import Request as DeployRequest
from aar_export.export import Request, export_run
from aar_host.emulators import _WHOLE_BOARD
from aar_train.heads import lightgbm_fit
from aar_train.settings import Settings
from aar_train.training import train

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: page.read_text(encoding="utf-8") for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
}
EXAMPLES = {name: found for name, text in PAGES.items() if (found := re.findall(r"```python\n(.*?)```", text, re.S))}
NEEDS = {"formats.md": "tflite_micro", "studies.md": "statsmodels"}


def shortened(cls, **defaults):
    """A constructor with other defaults, so that an example ends in seconds."""
    construct = cls.__init__
    return lambda *args, **options: construct(**defaults | signature(construct).bind(*args, **options).arguments)


def not_installed():
    raise ToolError("it takes long to start, so Unicorn stands in")


@pytest.fixture(scope="module", autouse=True)
def hurried():
    """Few epochs and trees, in this process: another would load torch again, and would not be hurried."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOKY_MAX_CPU_COUNT", "1")
        patch.setattr(Settings, "__init__", shortened(Settings, epochs=1))
        patch.setattr(DeployRequest, "__init__", shortened(DeployRequest, only=("collar-5hz-3ch-10s",), epochs=1))
        patch.setattr(lightgbm_fit, "ROUNDS", 5)
        patch.setattr(lightgbm_fit, "_RANKING_ROUNDS", 2)
        yield


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, hurried):
    """The files and runs that the examples name."""
    folder = tmp_path_factory.mktemp("manual")
    simulate_herd(folder / "herd.csv", animals=3, minutes=8)
    (folder / "trial").mkdir()
    for name in ("day.csv", "new-day.csv", "trial/herd.csv"):
        shutil.copy(folder / "herd.csv", folder / name)
    windows = load_windows(folder / "herd.csv", Windowing(seconds=2), folder / "runs/.cache")
    for name in ("b", "hcnn"):
        train(windows, Settings(name, epochs=1), runs=folder / "runs")
        export_run(folder / "runs", name, Request())
    return folder


def given():
    """The variables that an example leaves to its reader."""
    random = np.random.default_rng(0)
    vectors, labels = random.integers(-128, 128, (90, 4)).astype(np.int8), np.arange(90, dtype=np.int32) % 3
    options = {"objective": "multiclass", "num_class": 3, "verbose": -1}
    lightgbm.train(options, lightgbm.Dataset(vectors.astype(float), labels), 2).save_model("model.txt")
    return {
        **dict.fromkeys(("vectors", "validation_vectors", "new_vectors"), vectors),
        **dict.fromkeys(("labels", "validation_labels"), labels),
        "windows": random.integers(-2000, 2000, (2, 250, 6)).astype(np.int16),
        "lightgbm": lightgbm,
    }


@pytest.mark.parametrize("page", EXAMPLES)
def test_a_pages_examples_run(page, workspace, tmp_path, monkeypatch):
    if page in NEEDS:
        pytest.importorskip(NEEDS[page])
    monkeypatch.chdir(shutil.copytree(workspace, tmp_path / "work"))
    if page == "training.md":
        shutil.rmtree("runs/b")
    if page == "deploy.md":
        monkeypatch.setitem(_WHOLE_BOARD, "Renode", replace(_WHOLE_BOARD["Renode"], find=not_installed))
    names = given()
    for example in EXAMPLES[page]:
        exec(example, names)


@pytest.mark.parametrize("page", PAGES)
def test_every_python_name_on_a_page_exists(page):
    for name in re.findall(r"`(aar(?:_[a-z]+)?(?:\.\w+)+)[`(]", PAGES[page]):
        if importlib.util.find_spec(name.split(".")[0]):
            assert resolve_name(name) is not None
