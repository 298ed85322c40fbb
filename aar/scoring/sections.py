"""Scores laid out as titled tables of text, which the terminal and the HTML reports both show."""

from collections.abc import Sequence
from dataclasses import dataclass

from aar.dataset.description import toml
from aar.scoring.events import Events
from aar.scoring.scores import Scores

NONE = "n/a"


@dataclass(frozen=True)
class Section:
    title: str
    remark: str
    headings: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    text_columns: int = 1  # on the left; the rest are figures
    to_paste: str = ""


def summary(scores: Scores, title: str = "Scores") -> Section:
    measures = {
        "Macro F1": ("macro_f1", ".3f"),
        "Error of the time budget, minutes a day": ("budget_error_minutes_a_day", ",.0f"),
        "Bouts over true bouts": ("bouts_over_true_bouts", ".2f"),
    }
    rows = [
        (name, _figure(getattr(scores, key), form, getattr(scores.intervals, key)))
        for name, (key, form) in measures.items()
    ]
    if scores.calibration_error is not None:
        rows.append(("Calibration error of confidence", f"{scores.calibration_error:.3f}"))
    rows += [(f"Minutes flagged {flag}", f"{x:,.1f}") for flag, x in scores.flagged_minutes.items() if x]
    animals = len(scores.by_animal)
    remark = f"From {scores.labelled_minutes:,.1f} labelled minutes of {animals:,} animal{'s' * (animals != 1)}. "
    remark += "Time with no answer is a miss." + " Brackets hold 95% intervals over animals." * (animals > 1)
    return Section(title, remark, ("Measure", "Value"), rows)


def behaviours(scores: Scores) -> Section:
    columns = {"F1": ("f1", ".2f"), "Precision": ("precision", ".2f"), "Recall": ("recall", ".2f")}
    return Section("Behaviours", "", ("Behaviour", *columns), _by_behaviour(scores, columns))


def budget(scores: Scores) -> Section:
    columns = {"Error": ("budget_errors", ",.0f"), "Bouts over true": ("bout_ratios", ".1f")}
    rows = [
        (name, *(_figure(by[name], ",.0f") for by in (scores.true_minutes_a_day, scores.minutes_a_day)), *errors)
        for name, *errors in _by_behaviour(scores, columns)
    ]
    remark = "Minutes in a day of labelled time, as a mean over animals. The error is the mean size of each animal's."
    return Section("Time budget and bouts", remark, ("Behaviour", "Labelled", "Predicted", *columns), rows)


def confusion(scores: Scores) -> Section:
    """The last cell of a row is its total."""
    *rows, predicted = scores.confusion_minutes
    if scores.multi_label:
        headings, remark = (
            ["Found", "Missed", "Wrongly given"],
            "Behaviours can hold at once, so each is counted alone.",
        )
        cells = [[row[i], row[-1] - row[i], predicted[i] - row[i], row[-1]] for i, row in enumerate(rows)]
    else:
        headings, remark = [*scores.f1, "No answer"], "Rows are the labels, and columns the predictions."
        cells = [[*row[:-1], row[-1] - sum(row[:-1]), row[-1]] for row in rows]
    lines = [(name, *(f"{abs(x):,.1f}" for x in row)) for name, row in zip(scores.f1, cells, strict=True)]
    return Section("Confusion matrix", f"In minutes. {remark}", ("Label", *headings, "All"), lines)


def animals(scores: Scores) -> Section:
    rows = [
        (
            name,
            _figure(x.macro_f1, ".3f"),
            _figure(x.budget_error_minutes_a_day, ",.0f"),
            _figure(x.bouts_over_true_bouts),
        )
        for name, x in scores.by_animal.items()
    ]
    headings = ("Animal", "Macro F1", "Budget error", "Bouts over true")
    return Section("Animals", "An animal's macro F1 covers the behaviours that it showed.", headings, rows)


def animals_by_behaviour(scores: Scores) -> Section:
    rows = [
        (animal, name, *(_figure(by[name]) for by in (own.f1, own.precision, own.recall)))
        for animal, own in scores.by_animal.items()
        for name in scores.f1
        if own.f1[name] is not None
    ]
    return Section("Each animal and behaviour", "", ("Animal", "Behaviour", "F1", "Precision", "Recall"), rows, 2)


def events(scores: Scores) -> Section:
    rows = [
        (
            name,
            f"{x.events:,}",
            _figure(x.recall, ".2f", x.recall_interval),
            _figure(x.false_alarms_a_day, ",.0f", x.false_alarms_interval),
        )
        for name, x in scores.events.items()
    ]
    remark = "An event is found if any of its windows predicts it. False alarms count at most once a minute."
    return Section("Events", remark, ("Behaviour", "Events", "Found", "False alarms a day"), rows)


def curve(name: str, found: Events) -> Section:
    rows = [(f"{x.bias:g}", f"{x.recall:.2f}", f"{x.false_alarms_a_day:,.0f}", f"{x.f1:.2f}") for x in found.curve]
    remark = f"The bias is now {found.bias:g}. To take another to the device, add --bias BEHAVIOUR=BIAS to aar-export."
    return Section(f"Operating points for {name}", remark, ("Bias", "Found", "False alarms a day", "F1"), rows, 0)


def offsets(scores: Scores) -> Section:
    lines = [f"{toml(animal)} = {seconds:g}" for animal, seconds in scores.label_offset_seconds.items() if seconds]
    remark = (
        "These animals' labels fit their recordings much better when shifted by so many seconds. Check the clocks, "
        "and correct them in dataset.toml, adding to any offset that is already there."
    )
    return Section("Labels out of step", remark, to_paste="\n".join(["[labels.offset]", *lines]) if lines else "")


def doubts(scores: Scores, most: int | None = None) -> Section:
    rows = [
        (x.animal, x.file, x.start, x.label, x.prediction, f"{x.seconds:,.0f}", _figure(x.confidence))
        for x in scores.doubtful_bouts[:most]
    ]
    headings = ("Animal", "File", "Start", "Label", "Predicted", "Seconds", "Confidence")
    remark = "The model steadily contradicts these labels. Either may be wrong, so check them on the video."
    return Section("Bouts to check", remark, headings, rows, 5)


def _by_behaviour(scores: Scores, columns: dict[str, tuple[str, str]]) -> list[tuple[str, ...]]:
    """Rows of measures with their intervals. `columns` gives each heading's measure and its format."""
    tables = [(getattr(scores, key), form, getattr(scores.intervals, key)) for key, form in columns.values()]
    return [(name, *(_figure(by[name], form, ends[name]) for by, form, ends in tables)) for name in scores.f1]


def _figure(value: float | None, form: str = ".2f", interval: tuple[float, float] | None = None) -> str:
    if value is None:
        return NONE
    return f"{value:{form}}" + (f" ({interval[0]:{form}}-{interval[1]:{form}})" if interval else "")
