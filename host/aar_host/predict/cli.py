"""aar-host predict and aar-host evaluate."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from aar.io.command import RUNS, AsJson, RunName, Runs, new_table, progress, report

app = typer.Typer()

Force = Annotated[bool, typer.Option("--force", help="Replace earlier results in that folder.")]


@app.command()
def predict(
    model: RunName,
    data: Annotated[Path, typer.Option(help="A table, a folder or a dataset.toml. It needs no labels.")],
    out: Annotated[Path, typer.Option(help="Folder for the tables and the picture.")] = Path("predictions"),
    timezone: Annotated[str | None, typer.Option(help="Where days begin, if the times are in UTC.")] = None,
    force: Force = False,
    runs: Runs = RUNS,
    as_json: AsJson = False,
) -> None:
    """Label recordings on this PC as the device would, with bouts, daily time budgets and an ethogram."""
    from aar_export.stored import open_export
    from aar_host.predict import predict as api

    export = open_export(runs, model)
    with _counting_windows() as count:
        result = api.predict(export, data, out, runs / ".cache", timezone, force, count)
    table = new_table("Behaviour (model-labelled)", "Hours", "Minutes a day", "Bouts a day", "Mean bout, s")
    for name, minutes in result.minutes.items():
        rates = (by[name] for by in (result.minutes_a_day, result.bouts_a_day, result.mean_bout_seconds))
        table.add_row(name, f"{minutes / 60:,.2f}", *("-" if rate is None else f"{rate:,.0f}" for rate in rates))
    report(
        result.model_dump(),
        as_json,
        *result.notes,
        f"Labelled {result.windows:,} windows in {result.bouts:,} bouts. Animals: {result.animals:,}.",
        *["The model or the recordings are synthetic."] * result.synthetic,
        table,
        *(
            f"Flagged {flag}, and given no behaviour: {minutes:,.1f} minutes, {minutes / result.recorded_minutes:.1%}."
            for flag, minutes in result.flagged_minutes.items()
        ),
        f"Wrote {', '.join(api.FILES.values())} to {out}.",
    )


@app.command()
def evaluate(
    model: RunName,
    data: Annotated[Path, typer.Option(help="Labelled recordings: a table, a folder or a dataset.toml.")],
    out: Annotated[Path | None, typer.Option(help="Folder for the results.", show_default="inside the run")] = None,
    event: Annotated[
        list[str] | None, typer.Option(help="Show this behaviour's curve of events found against false alarms.")
    ] = None,
    force: Force = False,
    runs: Runs = RUNS,
    as_json: AsJson = False,
) -> None:
    """Score a model on labelled recordings: F1, time budget, bouts and events, and a check of the labels."""
    from aar.scoring import sections
    from aar.scoring.display import score_tables, shown
    from aar_export.stored import open_export
    from aar_host.predict import evaluate as api
    from aar_host.predict.results import check_free

    export = open_export(runs, model)
    folder = out or api.default_folder(export, data)
    paths = {key: folder / name for key, name in api.FILES.items()}
    check_free(paths.values(), data, force or out is None)
    with _counting_windows() as count:
        result = api.evaluate(export, data, runs / ".cache", event or (), count)
    result.write(f"{model} on {data}", paths)
    seen = result.seen
    report(
        result.as_json() | {"files": {key: str(path) for key, path in paths.items()}},
        as_json,
        *result.notes,
        *score_tables(result.scores, detailed=True, curves=event or ()),
        *(
            [*shown(sections.summary(seen, "Animals that training saw")), *shown(sections.offsets(seen))]
            if seen
            else ()
        ),
        *result.warnings,
        f"Wrote {', '.join(api.FILES.values())} to {folder}.",
    )


@contextmanager
def _counting_windows() -> Iterator[Callable[[int], None]]:
    from rich.progress import Progress

    text = "{task.completed:,} windows"
    with Progress(text, console=progress, transient=True, disable=not progress.is_terminal) as bar:
        line = bar.add_task("", total=None)
        yield lambda count: bar.advance(line, count)
