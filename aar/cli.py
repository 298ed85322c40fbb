"""aar-data: look at, describe, convert, measure, simulate and download recordings."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from aar.errors import DataError
from aar.io.command import RUNS, AsJson, Command, Runs, report

app = Command("Look at, describe, convert, measure, simulate and download recordings.")

Data = Annotated[Path, typer.Argument(help="A table, a folder or a dataset.toml.")]


@app.command()
def inspect(
    data: Data,
    picture: Annotated[Path | None, typer.Argument(help="With --plot: a .png, .svg or .pdf file to write.")] = None,
    plot: Annotated[bool, typer.Option("--plot", help="Draw the signals and labels, to RUNS/inspect.png.")] = False,
    window: Annotated[float, typer.Option(help="Count windows of this many seconds.")] = 10.0,
    rate: Annotated[float | None, typer.Option(help="Count them at this rate, in Hz.")] = None,
    overlap: Annotated[float, typer.Option(help="The share of a window that the next one repeats.")] = 0.0,
    runs: Runs = RUNS,
    as_json: AsJson = False,
) -> None:
    """Show the animals, rate and labels, and all that is dropped and why."""
    from aar.curation.survey import survey
    from aar.windows import Windowing

    windowing = Windowing(window, rate, overlap=overlap)
    if not plot:
        if picture:
            raise DataError(
                f"inspect reads one table, folder or dataset.toml, but got {picture} too. Give their folder."
            )
        found = survey(data, windowing)
        report(found.as_json(), as_json, *found.shown())
        return
    from aar.curation.plot import Plot

    drawing = Plot(picture := picture or runs / "inspect.png")
    found = survey(data, windowing, drawing.add)
    drawing.save(data.resolve().name + " (synthetic)" * found.synthetic)
    report(found.as_json() | {"plot": str(picture)}, as_json, *found.shown(), f"Wrote {picture}")


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="The folder of recordings and annotations.")],
    runs: Runs = RUNS,
    as_json: AsJson = False,
) -> None:
    """Draft a commented dataset.toml for a folder."""
    from aar.curation.draft import write_draft

    path = write_draft(folder)
    report(
        {"path": str(path)}, as_json, f"Wrote {path}. Settle any lines marked TO DO, then run `aar-data inspect` on it."
    )


@app.command()
def convert(
    data: Data,
    table: Annotated[Path, typer.Argument(help="The .csv or .parquet file to write.")],
    force: Annotated[bool, typer.Option("--force", help="Replace that file if it exists.")] = False,
    runs: Runs = RUNS,
    as_json: AsJson = False,
) -> None:
    """Write the recordings as one tidy table, in g and degrees a second."""
    from aar.curation.tidy import write_tidy

    _refuse_replacing(table, force)
    written = write_tidy(data, table)
    result = {"path": str(table), "samples": written.samples, "notes": written.remarks}
    report(result, as_json, *written.remarks, f"Wrote {written.samples:,} samples to {table}")


@app.command()
def metrics(
    data: Data,
    out: Annotated[Path | None, typer.Option(help="The .csv file to write.", show_default="RUNS/metrics.csv")] = None,
    epoch: Annotated[float, typer.Option(help="Seconds that each row sums up.")] = 60.0,
    smoothing: Annotated[float, typer.Option(help="Seconds of the running mean that is taken as gravity.")] = 2.0,
    axes: Annotated[str, typer.Option(help="The logger's axes that point forward, right and up.")] = "x,y,z",
    force: Annotated[bool, typer.Option("--force", help="Replace that file if it exists.")] = False,
    runs: Runs = RUNS,
    as_json: AsJson = False,
) -> None:
    """Write ODBA, VeDBA, pitch and roll for each animal and epoch. No labels are needed."""
    from aar.curation.metrics import metrics as measure
    from aar.dataset.audit import Audit
    from aar.dataset.sources import open_dataset
    from aar.io.sheets import write_sheet

    out, audit = out or runs / "metrics.csv", Audit()
    if out.suffix.lower() != ".csv":
        raise DataError(f"The table's name must end in .csv, unlike {out}.")
    _refuse_replacing(out, force)
    open_dataset(data).refuse_as_target(out)
    write_sheet(table := measure(data, epoch, smoothing, axes, audit), out)
    notes = [line for line in audit.lines if "unlabelled" not in line]
    result = {"path": str(out), "epochs": len(table), "animals": table["animal"].n_unique(), "notes": notes}
    result |= {"epoch_seconds": epoch, "smoothing_seconds": smoothing}
    report(result, as_json, *notes, f"Wrote {len(table):,} epochs of {epoch:g} s to {out}")


@app.command()
def simulate(
    table: Annotated[Path, typer.Argument(help="The .csv file to write, or with --study a new folder.")],
    study: Annotated[bool, typer.Option("--study", help="Write logger files and a BORIS export instead.")] = False,
    animals: Annotated[int, typer.Option(help="Goats in the herd.")] = 8,
    minutes: Annotated[float, typer.Option(help="Length of each goat's recording.")] = 34.0,
    seed: Annotated[int, typer.Option(help="The same seed gives the same herd.")] = 0,
    runs: Runs = RUNS,
    as_json: AsJson = False,
) -> None:
    """Write a synthetic goat herd as a tidy table."""
    from aar.curation.practice import simulate_study
    from aar.curation.simulate import simulate_herd

    (simulate_study if study else simulate_herd)(table, animals, minutes, seed)
    result = {"path": str(table), "animals": animals, "minutes": minutes, "synthetic": True}
    report(result, as_json, f"Wrote a synthetic herd to {table}. Goats: {animals}, with {minutes:g} minutes each.")


@app.command()
def fetch(
    name: Annotated[str, typer.Argument(help="The public set: cow-walking.")],
    to: Annotated[Path, typer.Option(envvar="AAR_DATASETS", help="The folder to put it in.")] = Path("datasets"),
    url: Annotated[str | None, typer.Option(help="A mirror of the archive. The checksum still applies.")] = None,
    runs: Runs = RUNS,
    as_json: AsJson = False,
) -> None:
    """Download a public set at its pinned version, and check it."""
    from aar.curation import fetch as public

    if name not in public.PUBLIC_SETS:
        raise DataError(f"There is no public set {name!r}. Choose from {', '.join(public.PUBLIC_SETS)}.")
    wanted = public.PUBLIC_SETS[name]
    files = public.fetch(replace(wanted, url=url or wanted.url), to / name)
    result = {"path": str(to / name), "files": files, "credit": wanted.credit}
    report(result, as_json, f"{to / name} holds the {files} files. Set AAR_DATASETS={to.resolve()}", wanted.credit)


def _refuse_replacing(path: Path, force: bool) -> None:
    if path.exists() and not force:
        raise DataError(f"{path} exists. Choose another name, or replace it with --force.")
