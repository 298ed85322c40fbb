"""aar-firmware."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aar.errors import AarError
from aar.hardware.boards import BOARDS, KB, find_board
from aar.io.command import RUNS, AsJson, Command, RunName, Runs, report

if TYPE_CHECKING:
    from aar_export.stored import Export
    from aar_firmware.application import Application

app = Command("Build firmware around an exported model, and put it on a board.")


class App(StrEnum):
    bench = "bench"
    collar = "collar"


class UplinkChoice(StrEnum):
    budget = "budget"
    labels = "labels"
    vector = "vector"


BoardName = Annotated[str, typer.Option("--board", help="See aar-firmware boards.")]
Uplink = Annotated[UplinkChoice | None, typer.Option(help="What the collar sends.", show_default="budget")]
Period = Annotated[float | None, typer.Option(help="Seconds that one uplink covers.", show_default="300 or less")]
LowPower = Annotated[bool, typer.Option("--low-power", help="Save current with a noisier, unfiltered accelerometer.")]


@dataclass(kw_only=True)
class _Choice:
    """The options that choose a firmware. Typer makes a subclass's fields its options, and runs it by creating it."""

    model: RunName
    board: BoardName
    application: Annotated[App, typer.Option("--app", help="Answer a PC, or read a sensor and send uplinks.")] = (
        App.bench
    )
    uplink: Uplink = None
    period: Period = None
    low_power: LowPower = False
    runs: Runs = RUNS
    as_json: AsJson = False

    def chosen(self) -> "tuple[Export, Application]":
        from aar_export.stored import open_export
        from aar_firmware.application import BENCH
        from aar_firmware.collar import Collar

        collar = Collar(self.uplink, self.period, self.low_power)
        if self.application is App.bench and collar != Collar():
            raise AarError("--uplink, --period and --low-power are settings of --app collar")
        export = open_export(self.runs, self.model)
        return export, collar.plan(export.model).application if self.application is App.collar else BENCH


@app.command("build")
@dataclass(kw_only=True)
class _Build(_Choice):
    """Write ELF, HEX and BIN files, and report the memory that they need."""

    def __post_init__(self) -> None:
        from aar_firmware.build import build
        from aar_firmware.display import firmware_tables

        export, application = self.chosen()
        firmware = build(export, self.board, application)
        report(firmware.summary(), self.as_json, *firmware_tables(firmware))


@app.command("flash")
@dataclass(kw_only=True)
class _Flash(_Choice):
    """Build if needed, and program the board through its debug probe."""

    probe: Annotated[str | None, typer.Option(help="Part of a debug probe's ID, if there are several.")] = None

    def __post_init__(self) -> None:
        from aar_firmware.build import build
        from aar_firmware.flash import choose_probe, flash

        export, application = self.chosen()
        probe = choose_probe(find_board(self.board), self.probe)
        firmware = build(export, self.board, application)
        flash(firmware, probe)
        done = f"Flashed {firmware.elf} through {probe.description}. {application.description}".strip()
        report({**firmware.summary(), "probe": probe.unique_id}, self.as_json, done)


@app.command("new")
@dataclass(kw_only=True)
class _New(_Choice):
    """Write a stand-alone CMake project to extend."""

    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")]

    def __post_init__(self) -> None:
        from aar_firmware.project import new_project

        export, application = self.chosen()
        new_project(export, self.board, self.folder, application)
        done = f"Wrote {self.folder}. In that folder, run: cmake -B build && cmake --build build"
        report({"folder": str(self.folder), "board": self.board, "app": self.application}, self.as_json, done)


@app.command()
def boards(runs: Runs = RUNS, as_json: AsJson = False) -> None:
    """List the boards."""
    from aar.io.command import new_table

    table = new_table("Board", "Core", "Emulator", "Applications", "MHz", "Flash KB", "RAM KB", text_columns=4)
    for board in BOARDS.values():
        sizes = (board.clock_hz // 1_000_000, board.flash.size // KB, board.ram.size // KB)
        table.add_row(board.name, board.core, board.emulator, ", ".join(board.apps), *map(str, sizes))
    report({"boards": [board.summary() for board in BOARDS.values()]}, as_json, table)
