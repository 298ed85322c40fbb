"""aar-firmware."""

from dataclasses import dataclass, fields
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aar.errors import AarError
from aar.hardware.boards import BOARDS, KB, find_board
from aar.io.command import RUNS, AsJson, Command, Runs, report

if TYPE_CHECKING:
    from aar_export.stored import Export
    from aar_firmware.application import Application
    from aar_firmware.build import Firmware
    from aar_firmware.collar import Collar

app = Command("Build firmware around an exported model, and put it on a board.")


class App(StrEnum):
    bench = "bench"
    collar = "collar"
    logger = "logger"


class UplinkChoice(StrEnum):
    budget = "budget"
    labels = "labels"
    vector = "vector"


BoardName = Annotated[str, typer.Option("--board", help="See aar-firmware boards.")]
Spreading = Annotated[int, typer.Option("--spreading-factor", help="LoRaWAN's, 7 to 12: higher reaches further.")]


@dataclass(kw_only=True)
class CollarOptions:
    """Typer makes a subclass's fields its options, and runs it by creating it."""

    sensor: Annotated[str, typer.Option(help="lsm6dso, lis2dw12 or adxl362.")] = "lsm6dso"
    sensor_mode: Annotated[str | None, typer.Option(help="Trades noise for current; see docs/sensors.md.")] = None
    low_power: Annotated[bool, typer.Option("--low-power", help="The sensor's mode of least current.")] = False
    radio: Annotated[str, typer.Option(help="uart, or the LoRaWAN modem rak3172.")] = "uart"
    region: Annotated[str, typer.Option(help="EU868, US915, AU915 or AS923.")] = "EU868"
    spreading_factor: Spreading = 9
    uplink: Annotated[UplinkChoice | None, typer.Option(help="What the collar sends.", show_default="budget")] = None
    period: Annotated[float | None, typer.Option(help="Seconds that one budget covers.", show_default="900")] = None

    def collar(self) -> "Collar":
        from aar_firmware.collar import Collar

        radio = self.radio, self.region, self.spreading_factor
        return Collar(self.uplink, self.period, self.low_power, self.sensor, self.sensor_mode, *radio)


_COLLAR_OPTIONS = [field.name for field in fields(CollarOptions)]
_SENSOR_OPTIONS = ["sensor", "sensor_mode", "low_power"]
_OPTIONS_OF = {App.collar: _COLLAR_OPTIONS, App.logger: [*_SENSOR_OPTIONS, "rate", "channels"]}


@dataclass(kw_only=True)
class _Target:
    model: Annotated[str | None, typer.Option(help="The run's name. The logger needs none.")] = None
    board: BoardName
    application: Annotated[App, typer.Option("--app", help="Answer a PC, classify and send, or record.")] = App.bench


@dataclass(kw_only=True)
class _Choice(CollarOptions, _Target):
    """The options that choose a firmware."""

    rate: Annotated[float | None, typer.Option(help="The logger's Hz.", show_default="the model's, or 25")] = None
    channels: Annotated[str | None, typer.Option(help="The logger's.", show_default="the model's, or ax,ay,az")] = None
    runs: Runs = RUNS
    as_json: AsJson = False

    def chosen(self) -> "tuple[Export | None, Application]":
        from aar_export.stored import open_export
        from aar_firmware.application import BENCH

        for name in (*_COLLAR_OPTIONS, "rate", "channels"):
            if getattr(self, name) != getattr(_Choice, name) and name not in _OPTIONS_OF.get(self.application, ()):
                apps = " and ".join(f"--app {app}" for app, names in _OPTIONS_OF.items() if name in names)
                raise AarError(f"--{name.replace('_', '-')} is among the settings of {apps}")
        export = None if self.model is None else open_export(self.runs, self.model)
        if self.application is App.logger:
            return None, self._logger(export)
        if export is None:
            raise AarError(f"the {self.application} application runs a model; name its run with --model")
        return export, self.collar().plan(export.model).application if self.application is App.collar else BENCH

    def _logger(self, export: "Export | None") -> "Application":
        from aar_firmware.logger import Logger

        shape = export.model.shape if export and export.model.reads_counts else None
        rate, channels = (round(shape.rate_hz, 2), shape.channels) if shape else (Logger.rate_hz, Logger.channels)
        channels = tuple(self.channels.replace(",", " ").split()) if self.channels else channels
        return Logger(self.collar().chosen_sensor(), rate if self.rate is None else self.rate, channels).application

    def build(self, export: "Export | None", application: "Application") -> "Firmware":
        from aar_firmware.build import build

        return build(export, self.board, application, into=None if export else self.runs / ".firmware")


@app.command("build")
@dataclass(kw_only=True)
class _Build(_Choice):
    """Write ELF, HEX and BIN files, and report the memory that they need."""

    def __post_init__(self) -> None:
        from aar_firmware.display import firmware_tables

        firmware = self.build(*self.chosen())
        report(firmware.summary(), self.as_json, *firmware_tables(firmware))


@app.command("flash")
@dataclass(kw_only=True)
class _Flash(_Choice):
    """Build if needed, and program the board through its debug probe."""

    probe: Annotated[str | None, typer.Option(help="Part of a debug probe's ID, if there are several.")] = None
    lock: Annotated[bool, typer.Option("--lock", help="Close the debug port. Opening it erases the chip.")] = False

    def __post_init__(self) -> None:
        from aar_firmware.flash import choose_probe, flash, recovery

        export, application = self.chosen()
        probe = choose_probe(find_board(self.board), self.probe)
        firmware = self.build(export, application)
        flash(firmware, probe, self.lock)
        done = f"Flashed {firmware.elf} through {probe.description}. {application.description}".strip()
        locked = [f"The debug port is locked from the next power-on. {recovery(firmware)}"] * self.lock
        report({**firmware.summary(), "probe": probe.unique_id, "locked": self.lock}, self.as_json, done, *locked)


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
