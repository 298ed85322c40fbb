import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from aar.dataset import load_windows
from aar.errors import DataError, StoreError
from aar.sensor import ACCELEROMETER, COUNTS_PER_G, WindowShape
from aar.windows import Windowing
from aar_train.labeller.labelling import Rules, label
from aar_train.labeller.review import agreement, check_review, write_review
from aar_train.labeller.stages import teach
from aar_train.model_labels import marked
from aar_train.settings import Settings
from tests.support.herds import easy_windows

CLASSES = ("eating", "other", "rumination")


class Scripted:
    """Reads each window's answer from its first sample: a lower-case letter is sure, and a capital is disputed."""

    classes, rest, letters = CLASSES, 1, "eorEOR"
    screen = SimpleNamespace(shape=WindowShape(10.0, 20, ACCELEROMETER))

    def vote(self, windows):
        code = np.rint(windows[:, 0, 0] / COUNTS_PER_G * 50).astype(int)
        return code % 3, code < 3


def scripted(path, script):
    """A window of 2 s for each letter. A space is a gap, and # is a window that a person labelled."""
    letters = np.repeat(list(script), 20)
    noise = np.random.default_rng(0).normal(0, 0.01, (2, len(letters)))
    columns = {
        "animal": "goat",
        "time": np.arange(len(letters)) / 10,
        "label": np.where(letters == "#", "eating", ""),
        "ax": [Scripted.letters.find(letter) / 50 for letter in letters],
        "ay": noise[0],
        "az": 1 + noise[1],
    }
    pl.DataFrame(columns).filter(letters != " ").write_csv(path)
    return path


def test_only_sure_windows_of_long_bouts_are_kept_and_they_read_back_as_they_were(tmp_path):
    data = scripted(tmp_path / "goat.csv", "eeEeorrorrrRee ee#ee")
    result = label(Scripted(), data, tmp_path / "out", Rules(shortest_bout=6))
    assert (result.windows, result.disputed, result.in_short_bouts) == (18, 2, 8)
    assert result.kept == {"eating": 3, "other": 2, "rumination": 3}
    windows = load_windows(tmp_path / "out" / "model-labelled.csv", Windowing(2), tmp_path / "cache")
    assert windows.animals == ("goat (model-labelled)",)
    assert "".join("eor"[i] for i in windows.labels) == "eeeoorrr"
    np.testing.assert_array_equal(Scripted().vote(windows.samples)[0], windows.labels)
    assert pl.read_csv(result.review)["start"].to_list() == [0, 2, 6, 8, 14, 16, 18, 20]


@pytest.mark.parametrize(("script", "message"), [("####", "nothing to label"), ("erer", "none of 4 windows")])
def test_an_empty_result_is_explained_and_leaves_nothing(script, message, tmp_path):
    with pytest.raises(DataError, match=message):
        label(Scripted(), scripted(tmp_path / "goat.csv", script), tmp_path / "out", Rules())
    assert not (tmp_path / "out").exists()


def test_a_review_is_never_replaced(tmp_path):
    (tmp_path / "review.csv").write_text("hours of work")
    with pytest.raises(StoreError, match="not empty"):
        label(Scripted(), tmp_path / "review.csv", tmp_path, Rules())


def test_the_screen_and_unanimous_neighbours_learn_from_peoples_labels_alone():
    windows = easy_windows(animals=4, each=8, channels=3)
    twins = (windows.labels == 2) & (windows.animal < 2)  # two more behaviours that nothing tells apart
    labels = np.where(
        windows.animal == 3, 0, np.where(windows.labels == 2, 2 + np.arange(len(windows)) % 2, windows.labels)
    )
    windows = replace(windows, classes=("Rest", "b", "c", "d"), labels=labels, animals=("x", "y", "z", marked("x")))
    labeller = teach(windows, "rest", Settings("svm"))
    said, sure = labeller.vote(windows.samples)
    plain = easy_windows(animals=4, each=8).labels < 2
    assert sure[plain].all()
    np.testing.assert_array_equal(said[plain], easy_windows(animals=4, each=8).labels[plain])
    assert set(said[twins]) == {2, 3}
    assert sure[twins].mean() < 0.3
    with pytest.raises(DataError, match="--rest names one of Rest, b"):
        teach(windows, "other", Settings("svm"))


@pytest.mark.parametrize(
    ("agreed", "reviewed", "interval"), [(596, 600, (98.3, 99.7)), (197, 200, (95.7, 99.5)), (200, 200, (98.1, 100))]
)
def test_wilson_intervals_are_those_of_paper_1(agreed, reviewed, interval):
    found = agreement([True] * agreed + [False] * (reviewed - agreed))
    assert (round(100 * found.low, 1), round(100 * found.high, 1)) == interval


@pytest.fixture
def sheet(tmp_path):
    labels = ["eating"] * 400 + ["other"] * 50 + ["rumination"] * 2
    write_review(pl.DataFrame({"start": range(452), "label": labels}), CLASSES, 5, 42, tmp_path)
    return tmp_path / "review.csv"


def test_the_sample_is_stratified_and_blind(sheet):
    key, rows = json.loads(sheet.with_name("review-key.json").read_text())["labels"], pl.read_csv(sheet)
    assert list(key.values()) == ["eating"] * 5 + ["other"] * 5 + ["rumination"] * 2
    assert rows.columns == ["id", "start", "seen"]
    assert rows["start"][4] - rows["start"][0] > 100


def test_a_sheet_saved_by_a_spreadsheet_is_read(sheet):
    sheet.write_bytes(
        b"\xef\xbb\xbfChecked in May;;;\r\n"
        b"ID;start;Seen;note\r\n12;0;Rumination ;\r\n1;0;EATING;\r\n2;0;other;hm\r\n3;0;;\r\n;;;\r\n"
    )
    review = check_review(sheet.parent)
    assert {name: (a.agreed, a.reviewed) for name, a in review.behaviours.items()} == {
        "eating": (1, 2),
        "rumination": (1, 1),
    }
    assert (review.overall.agreed, review.unreviewed) == (2, 9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,start,seen\n1,0,eatng\n", "line 2: 'eatng' is not one of"),
        ("id,start,seen\n1,0,other\n1,0,other\n", "line 3.*twice"),
        ("id,start,seen\n99,0,other\n", "not one of this sample's"),
        ("id,start,seen\n1,0,\n", "is empty"),
        ("id,start,seen\n", "is empty"),
        ("id,start,note\n1,0,x\n", "needs the columns"),
    ],
)
def test_a_faulty_sheet_names_its_line(sheet, text, message):
    sheet.write_text(text)
    with pytest.raises(DataError, match=message):
        check_review(sheet)
