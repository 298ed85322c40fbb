"""aar-host predict."""

from pathlib import Path
from typing import Annotated

import typer

from aar.io.command import RUNS, AsJson, RunName, Runs, progress, report

app = typer.Typer()


@app.command()
def predict(
    model: RunName,
    data: Annotated[Path, typer.Option(help="A table, a folder or a dataset.toml. It needs no labels.")],
    out: Annotated[Path, typer.Option(help="Folder for the tables and the picture.")] = Path("predictions"),
    timezone: Annotated[str | None, typer.Option(help="Where days begin, if the times are in UTC.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace earlier results in that folder.")] = False,
    runs: Runs = RUNS,
    as_json: AsJson = False,
) -> None:
    """Label recordings on this PC as the device would, with bouts, daily time budgets and an ethogram."""
    from rich.progress import Progress

    from aar.io.command import new_table
    from aar_export.stored import open_export
    from aar_host.predict import predict as api

    export = open_export(runs, model)
    with Progress(
        "{task.completed:,} windows", console=progress, transient=True, disable=not progress.is_terminal
    ) as bar:
        line = bar.add_task("", total=None)
        result = api.predict(
            export, data, out, runs / ".cache", timezone, force, lambda count: bar.advance(line, count)
        )
    table = new_table("Behaviour (model-labelled)", "Hours", "Minutes a day")
    for name, minutes in result.minutes.items():
        table.add_row(name, f"{minutes / 60:,.2f}", f"{1440 * minutes / result.recorded_minutes:,.0f}")
    report(
        result.model_dump(),
        as_json,
        *result.notes,
        f"Labelled {result.windows:,} windows in {result.bouts:,} bouts. Animals: {result.animals:,}.",
        *["The model or the recordings are synthetic."] * result.synthetic,
        table,
        f"Wrote {', '.join(api.FILES.values())} to {out}.",
    )
