"""Progress and scores, laid out for a person."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich.console import RenderableType
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from aar.io.command import progress
from aar_train.schemes import TESTED_ON

if TYPE_CHECKING:
    from aar_train import task


@contextmanager
def progress_bar() -> Iterator["task.Progress"]:
    columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=progress, transient=True, disable=not progress.is_terminal) as bar:
        line = bar.add_task("starting", total=1)

        def advance(doing: str, done: float) -> None:
            bar.update(line, description=doing, completed=done)
            if bar.disable:
                progress.print(doing, soft_wrap=True)

        yield advance


def run_tables(result: dict[str, Any]) -> Iterator[RenderableType]:
    from aar.scoring.display import score_tables  # these load NumPy, which --help can do without
    from aar.scoring.scores import Scores
    from aar_train.runs import PREDICTIONS, REPORT

    yield f"Model {result['model']}, {result['windows']:,} {'synthetic ' * result['synthetic']}windows."
    int8 = f" (int8: {result['macro_f1_int8']:.3f})" if result.get("macro_f1_int8") is not None else ""
    if by_time := "by_animal" in result:
        yield from score_tables(Scores.model_validate(result))
        yield f"Macro F1 {result['macro_f1']:.3f}{int8} by labelled time, on {TESTED_ON[result['cv']]}."
        yield f"Window by window, without transitions or memory: {result['per_window']['macro_f1']:.3f}."
    elif result["macro_f1"] is not None:
        yield _table("Behaviour", {"F1": result["f1"], "AUC": result["auc"]})
        yield _table("Animal", {"Macro F1": result["animals"]})
        tested = f"{result['test_windows']:,} windows of {TESTED_ON[result['cv']]}"
        yield f"Macro F1 {result['macro_f1']:.3f}{int8} on {tested}."
    yield from result["notes"]
    yield f"Stored in {result['run']}" + f", with {REPORT} and {PREDICTIONS}" * by_time + "."


def _table(subject: str, columns: dict[str, dict[str, float | None]]) -> Table:
    table = Table(subject, *columns, box=None)
    for row in next(iter(columns.values())):
        table.add_row(row, *("-" if (x := column[row]) is None else f"{x:.3f}" for column in columns.values()))
    return table
