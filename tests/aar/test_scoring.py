import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from rich.console import Console
from scipy.stats import t as student
from sklearn.metrics import f1_score, precision_score, recall_score

from aar.clocks import Clock
from aar.dataset import load_windows
from aar.errors import AarError
from aar.graph.decisions import NAT, NO_LABEL
from aar.scoring.display import score_tables
from aar.scoring.events import parse_bias, with_bias
from aar.scoring.predictions import Predictions
from aar.scoring.report import write_report
from aar.scoring.scores import score
from aar.scoring.tally import Tally
from aar.windows import Windowing
from tests.support.decisions import decided
from tests.support.graphs import small_model
from tests.support.recordings import tidy

CLASSES = ("graze", "lie", "walk")


def predictions(truth, labels, animals=1, window=2.0, classes=CLASSES, **decisions):
    """Windows that each have one label, or -1 for none, shared evenly between the animals."""
    holds = np.asarray(truth)[:, None] == np.arange(len(classes))
    each = len(holds) // animals
    begins = holds & ~np.roll(holds, 1, axis=0)
    begins[::each] = holds[::each]
    return Predictions(
        classes=classes,
        multi_label=False,
        animals=tuple(f"cow {index}" for index in range(animals)),
        files=("herd.csv",),
        clocks=(Clock.ELAPSED,),
        window_seconds=window,
        animal=np.arange(len(holds)) // each,
        file=np.zeros(len(holds), int),
        time=window * (np.arange(len(holds)) % each),
        seconds=window * np.column_stack([holds, holds.any(axis=1)]),
        uncovered=np.zeros((animals, len(classes) + 1)),
        true_bouts=begins.reshape(animals, each, -1).sum(axis=1),
        decisions=decided(labels, len(classes), **decisions),
    )


def random_bouts(random, windows, longest=20):
    return np.repeat(np.cumsum(random.integers(1, 3, windows)) % 3, random.integers(4, longest, windows))[:windows]


def noisy(random, labels, share):
    return np.where(random.random(len(labels)) < share, random.integers(0, 3, len(labels)), labels)


def test_scores_of_windows_equal_those_counted_sample_by_sample(tmp_path):
    random = np.random.default_rng(0)
    names = [*CLASSES, None]
    herd = pl.concat(
        tidy(
            [(names[random.integers(4)], random.uniform(1, 9)) for _ in range(30)], 10, f"cow {index}", index
        ).with_columns(pl.col("time") + 50 * (pl.col("time") > 61.25))
        for index in range(3)
    )
    windows = load_windows(herd, Windowing(2), tmp_path)
    whole = windows.whole
    labels = np.where(random.random(len(whole)) < 0.1, NO_LABEL, noisy(random, whole.seconds.argmax(axis=1), 0.3))
    folds = [(rows, decided(labels[rows])) for rows in (np.flatnonzero(whole.animal == animal) for animal in (2, 0, 1))]
    scores = score(Predictions.of(windows, folds))

    rows = pl.DataFrame({"animal": np.array(windows.animals)[whole.animal], "start": whole.time - 1e-6, "said": labels})
    samples = herd.join_asof(rows, left_on="time", right_on="start", by="animal", check_sortedness=False).select(
        "animal",
        truth=pl.col("label").replace_strict(CLASSES, range(3)),
        answer=pl.when(pl.col("time") < pl.col("start") + 2).then("said").otherwise(NO_LABEL),
    )
    samples = samples.drop_nulls("truth")
    for measure, ours in (f1_score, scores.f1), (precision_score, scores.precision), (recall_score, scores.recall):
        expected = measure(samples["truth"], samples["answer"], labels=range(3), average=None)
        assert list(ours.values()) == pytest.approx(expected)
    assert scores.macro_f1 == pytest.approx(np.mean(list(scores.f1.values())))
    off = (((pl.col("answer") == c).mean() - (pl.col("truth") == c).mean()).abs().alias(str(c)) for c in range(3))
    budget_error = 1440 * samples.group_by("animal").agg(off).drop("animal").to_numpy().mean()
    assert scores.budget_error_minutes_a_day == pytest.approx(budget_error)
    bouts = [
        samples.filter(pl.col(name) >= 0).select(pl.struct("animal", name).rle_id().max()).item() + 1
        for name in ("answer", "truth")
    ]
    assert scores.bouts_over_true_bouts == pytest.approx(bouts[0] / bouts[1])


def test_intervals_are_a_jackknife_over_animals():
    random = np.random.default_rng(1)
    truth = random_bouts(random, 500)
    herd = predictions(truth, noisy(random, truth, np.repeat([0.1, 0.2, 0.3, 0.4, 0.5], 100)), animals=5)
    scores, tally = score(herd), Tally.of(herd)
    without_each = [score(herd.only(np.arange(5) != animal)).macro_f1 for animal in range(5)]
    assert tally.without_each == pytest.approx(without_each)
    half = student.ppf(0.975, 4) * np.sqrt(4 * np.var(without_each))
    assert scores.intervals.macro_f1 == pytest.approx((scores.macro_f1 - half, scores.macro_f1 + half))
    first = np.arange(5) == 0
    assert (tally.only(first) + tally.only(~first)).macro_f1 == pytest.approx(scores.macro_f1)
    alone = score(herd.only(first))
    assert (alone.intervals.macro_f1, alone.macro_f1) == (None, scores.by_animal["cow 0"].macro_f1)


def test_a_behaviour_that_no_label_has_is_in_no_mean():
    scores = score(predictions([0, 0, 2, 2], [0, 1, 2, 2]))
    assert scores.f1 == pytest.approx({"graze": 2 / 3, "lie": None, "walk": 1})
    assert (scores.macro_f1, scores.budget_error_minutes_a_day) == pytest.approx((5 / 6, 180))
    assert json.loads(json.dumps(scores.model_dump(), allow_nan=False))["minutes_a_day"]["lie"] == 360


def test_behaviours_that_hold_at_once_are_each_scored():
    seconds = np.array([[2, 0, 0, 2], [2, 2, 0, 2], [0, 0, 0, 2], [0, 2, 0, 2]])
    both = replace(predictions([0, 0, 0, 1], [1, 3, 2, NO_LABEL]), multi_label=True, seconds=seconds)
    scores = score(both)
    assert scores.f1 == {"graze": 1, "lie": 0.5, "walk": None}
    assert scores.flagged_minutes["frozen"] == pytest.approx(2 / 60, abs=1e-3)
    assert both.table()["truth", "prediction", "flag"].rows() == [
        ("graze", "graze", None),
        ("graze + lie", "graze + lie", None),
        ("", "lie", None),
        ("lie", None, "frozen"),
    ]


def test_calibration_error_compares_confidence_with_the_share_that_is_right():
    guesses = predictions([0] * 20, [0] * 10 + [0, 1] * 5, confidence=np.repeat([204, 255], 10))
    assert score(guesses).calibration_error == pytest.approx((0.2 + 0.5) / 2)
    assert score(replace(guesses, calibrated=False)).calibration_error is None


def test_events_are_found_or_missed_whole_and_the_curve_is_what_a_bias_gives():
    truth, lead = np.zeros(600, int), np.full(600, -5.0)
    truth[[10, 11, 12, 100, 200, 201]] = 2
    lead[[12, 13, 100, 300, 301, 400]] = 1, 1, -0.75, 2.5, 2.5, -1.75  # 13 only overhangs an event
    scores = (NAT * np.column_stack([0 * lead, 0 * lead - 9, lead])).astype(np.int32)
    events = score(predictions(truth, scores.argmax(axis=1), scores=scores)).events["walk"]
    a_day = 86400 / 1200
    assert (events.events, events.recall, events.false_alarms_a_day) == pytest.approx((3, 1 / 3, a_day))
    curve = {point.bias: (point.recall, point.false_alarms_a_day / a_day) for point in events.curve}
    assert [*curve[-3], *curve[1], *curve[2]] == pytest.approx([0, 0, 2 / 3, 1, 2 / 3, 2])
    assert curve[6] == pytest.approx((1, 20))  # an endless alarm counts once in each of the 20 minutes
    bias = with_bias(replace(small_model(), classes=CLASSES), parse_bias(["walk=2"])).bias
    moved = replace(predictions(truth, (scores + bias).argmax(axis=1), scores=scores), bias=bias)
    assert dict(score(moved).events["walk"]).items() >= dict(next(p for p in events.curve if p.bias == 2)).items()


@pytest.mark.parametrize(
    ("option", "message"), [("walk", "as in"), ("run=1", "graze, lie"), ("walk=99", "between"), ("walk=nan", "between")]
)
def test_a_bad_bias_is_refused(option, message):
    with pytest.raises(AarError, match=message):
        with_bias(replace(small_model(), classes=CLASSES), parse_bias([option]))


@pytest.mark.parametrize("late", [5, -3, 300])
def test_one_animals_late_labels_are_found_and_no_offset_is_invented(late):
    random = np.random.default_rng(2)
    truth = random_bouts(random, 20 * 900)
    labels = noisy(random, truth, np.repeat(np.linspace(0.1, 1, 20), 900))
    truth[1800:2700] = np.roll(truth[1800:2700], late)
    scores = score(predictions(truth, labels, animals=20))
    assert scores.label_offset_seconds.pop("cow 2") == pytest.approx(-2 * late, abs=0.5)
    assert set(scores.label_offset_seconds.values()) == {0}
    assert "cow 2" not in {bout.animal for bout in scores.doubtful_bouts}


def test_an_offset_is_found_across_gaps_in_a_long_recording():
    random = np.random.default_rng(3)
    labels = random_bouts(random, 3000)
    time = 2.0 * np.arange(3000) + 1e6 * (np.arange(3000) // 500)
    late = replace(predictions(np.roll(labels, 30), labels), time=time)
    assert score(late).label_offset_seconds == pytest.approx({"cow 0": -60}, abs=0.5)


def test_a_mislabelled_bout_heads_the_list():
    random = np.random.default_rng(4)
    labels = np.repeat(np.arange(30) % 3, 12)
    truth = np.where(np.arange(360) // 12 == 7, 0, labels)
    truth[72:84] = labels[72:84] = 2
    truth[200] = 0  # one stray window
    first, *others = score(predictions(truth, noisy(random, labels, 0.05))).doubtful_bouts
    assert (first.start, first.seconds, first.label, first.prediction) == ("168.000", 24, "graze", "lie")
    assert [bout.seconds for bout in others] == [2]


def test_reports_keep_names_as_text(tmp_path):
    random = np.random.default_rng(5)
    labels = np.where(np.arange(800) % 50 < 4, 2, random_bouts(random, 800) % 2)
    herd = predictions(np.r_[np.roll(labels[:400], 9), labels[400:]], labels, 2, classes=("a", "[bold]", "<script>"))
    scores = score(replace(herd, animals=('cow "7"', "<b>")))
    write_report("<i>", scores, tmp_path / "report.html", ["<u>"], seen=scores)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not any(tag in page for tag in ("<script>", "<i>", "<u>", "<b>"))
    assert all(part in page for part in ("&lt;script&gt;", "<polyline", "Confusion matrix", "[labels.offset]"))
    console = Console(markup=False, width=80, record=True)
    console.print(*score_tables(scores, detailed=True, curves=["<script>"]))
    text = console.export_text()
    assert all(part in text for part in ("[bold]", '"cow \\"7\\"" = -18', "Operating points for <script>"))


def test_a_recording_that_is_all_flagged_is_all_missed(tmp_path):
    scores = score(predictions([0] * 9 + [1], [NO_LABEL] * 10))
    assert (scores.macro_f1, scores.bouts_over_true_bouts, scores.calibration_error) == (0, 0, None)
    assert {point.recall for point in scores.events["lie"].curve} == {0}
    write_report("flagged", scores, tmp_path / "report.html")
    assert "Minutes flagged frozen" in (tmp_path / "report.html").read_text(encoding="utf-8")
