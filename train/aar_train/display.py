"""Progress and scores, laid out for a person."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich.console import RenderableType
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from aar.io.command import progress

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


_TESTED_ON = {
    "holdout": "held-out animals",
    "loso": "each animal held out in turn",
    "kfold": "5 folds that share animals, which overstates the score on new ones",
}


def run_tables(result: dict[str, Any]) -> Iterator[RenderableType]:
    yield from result["notes"]
    yield f"Model {result['model']}, {result['windows']:,} {'synthetic ' * result['synthetic']}windows."
    if result["macro_f1"] is not None:
        yield _table("Behaviour", {"F1": result["f1"]} | ({"AUC": result["auc"]} if "auc" in result else {}))
        yield _table("Animal", {"Macro F1": result["animals"]})
        int8 = f" (int8: {result['macro_f1_int8']:.3f})" if "macro_f1_int8" in result else ""
        tested = f"{result['test_windows']:,} windows of {_TESTED_ON[result['cv']]}"
        yield f"Macro F1 {result['macro_f1']:.3f}{int8} on {tested}."
    yield f"Stored in {result['run']}."


def _table(subject: str, columns: dict[str, dict[str, float | None]]) -> Table:
    table = Table(subject, *columns, box=None)
    for row in next(iter(columns.values())):
        table.add_row(row, *("-" if (x := column[row]) is None else f"{x:.3f}" for column in columns.values()))
    return table
