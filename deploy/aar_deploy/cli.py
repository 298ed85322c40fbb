"""aar-deploy."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import RenderableType

from aar.io.command import RUNS, AsJson, Command, Runs, new_table, progress, report
from aar_export.cli import size
from aar_firmware.cli import BoardName
from aar_train.settings import Settings

if TYPE_CHECKING:
    from aar_deploy.results import Deployment

app = Command("From labelled recordings to verified firmware with the longest-lived accurate model, and a report.")


def capacity(text: str) -> float:
    """Milliampere-hours, from 2400, 2,400 mAh or 2.4Ah."""
    match = re.fullmatch(r"([1-9]\d{0,2}(?:,\d{3})+(?! ?ah)|\d+(?:\.\d+)?) ?(m?ah)?", text.strip().lower())
    if not match:
        raise typer.BadParameter(f"{text!r} is not a capacity such as 2400mAh or 2.4Ah")
    return float(match[1].replace(",", "")) * (1000 if match[2] == "ah" else 1)


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.lower().replace(",", " ").split())


def _search(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="What is tried")


@app.command(no_args_is_help=True, help=app.info.help)
def main(
    data: Annotated[Path, typer.Option(help="A table, a folder or a dataset.toml.")],
    board: BoardName,
    flash: Annotated[int | None, typer.Option(parser=size, help="Flash for the model, as in 64k.")] = None,
    ram: Annotated[int | None, typer.Option(parser=size, help="RAM for the model, as in 8k.")] = None,
    battery: Annotated[float | None, typer.Option(parser=capacity, help="The cell.", show_default="2600mAh")] = None,
    radio: Annotated[str, typer.Option(help="uart, or the LoRaWAN modem rak3172.")] = "uart",
    region: Annotated[str, typer.Option(help="EU868, US915, AU915 or AS923.")] = "EU868",
    minutes: Annotated[float, typer.Option(help="Time allowed. Two models are always compared.")] = 10.0,
    window: Annotated[float | None, _search("Only windows of so many seconds.")] = None,
    rate: Annotated[float | None, _search("The highest rate, in Hz, if not the recordings' own.")] = None,
    channels: Annotated[str, _search("At most these, as in ax,ay,az.")] = "",
    only: Annotated[str, _search("These models or candidates, as in collar,b-25hz-3ch-5s.")] = "",
    sensor: Annotated[str | None, _search("Only this one: adxl362, lis2dw12 or lsm6dso.")] = None,
    epochs: Annotated[int | None, _search("Train a network for at most this many epochs.")] = None,
    jobs: Annotated[int | None, typer.Option(help="Fits at once.", show_default="one a core")] = None,
    seed: Annotated[int, _search("Seeds the training.")] = Settings.seed,
    name: Annotated[str | None, typer.Option(help="Name of the run.", show_default="deploy- and a hash")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a run of that name, or search on.")] = False,
    runs: Runs = RUNS,
    as_json: AsJson = False,
) -> None:
    from aar_deploy.request import Request

    cell_mah = Request.cell_mah if battery is None else battery
    tried = window, rate, _names(channels) or None, _names(only), seed, sensor and sensor.lower(), epochs
    request = Request(data, board, flash, ram, cell_mah, minutes, *tried, radio.lower(), region.upper(), jobs)

    from aar_deploy.deploy import deploy

    result = deploy(request, runs, name, force, lambda line: progress.print(line, soft_wrap=True))
    report(result.model_dump(), as_json, *_for_a_person(result))


def _for_a_person(result: "Deployment") -> Iterator[RenderableType]:
    from aar.scoring.display import score_tables

    yield from score_tables(result.scores)
    table = new_table("Candidate", "", "Screening", "Final", "µA", "Flash", "RAM", text_columns=2)
    for entry in result.candidates:
        if cost := entry.cost:
            scores = ("" if x is None else f"{x:.3f}" for x in (entry.macro_f1_int8, entry.final_macro_f1_int8))
            sizes = (f"{n:,.0f}" for n in (cost.current_ua, cost.flash_bytes, cost.ram_bytes))
            table.add_row(entry.name, entry.status, *scores, *sizes)
    yield "Candidates, by macro F1. The collar's current is estimated, and sizes are bytes."
    yield table
    yield from result.notes
    yield from filter(None, [result.not_tried])
    choice, accuracy, bench, sensor = result.choice, result.accuracy, result.bench, result.sensor_cost
    if table.row_count > 1:
        yield f"Chose {choice.name} from {table.row_count} candidates, and stored it as the run {result.model}."
    else:
        yield f"Nothing was compared: {choice.name} is the only candidate scored. It is the run {result.model}."
    change = sensor.macro_f1 - sensor.recorded_macro_f1
    yield f"The sensor is the {choice.sensor} in {choice.mode} mode; a model of it changes macro F1 by {change:+.3f}."
    battery, current = result.battery, result.battery.current_ua.total
    yield f"At an estimated {current:,.1f} µA, a cell of {battery.cell_mah:,.0f} mAh lasts {battery.days:,.0f} days."
    who = "the same animal" if result.macro_f1_int8 is None else "new animals"
    interval = " (95% interval {:.3f} to {:.3f})".format(*accuracy.interval) if accuracy.interval else ""
    yield f"Macro F1 in int8 on {who}{', synthetic' * result.synthetic}: {accuracy.int8.macro_f1:.3f}{interval}."
    if accuracy.scheme == "nested":
        yield "That scores the choosing too: each group of animals tested what the other two chose and trained."
    yield f"The emulated {bench.board} ({bench.emulator}) gave the reference's answer for all {bench.windows} windows."
    yield f"Firmware: {result.firmware.elf}"
    yield f"Report: {result.report}"
    if result.mostly_missed:
        missed = ", ".join(f"{name} (finds {recall:.0%})" for name, recall in result.mostly_missed.items())
        yield f"This model mostly misses: {missed}."
    if result.flash_command:
        yield f"To flash it: {result.flash_command}"
    else:
        yield f"{bench.board} exists only in an emulator, so there is nothing to flash; see aar-firmware boards."
