"""The aar-host commands that replay a collar and read what it sends."""

import gc
import sys
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aar.errors import AarError, DataError, DeviceError
from aar.io.command import RUNS, AsJson, RunName, Runs, progress, progress_bar, report
from aar_firmware.cli import CollarOptions
from aar_host.collar.power import Power

if TYPE_CHECKING:
    from rich.console import RenderableType

    from aar_host.collar.flash_log import FlashLog
    from aar_host.collar.ledger import Ledger
    from aar_host.collar.packets import Packet

app = typer.Typer()

PORT_HELP = "A real board's serial port, or any pyserial URL."
_PICTURES = (".png", ".svg", ".pdf")
_BUDGET, _RECORDINGS = Path("time-budget.csv"), Path("recordings.csv")


def _picture(path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in _PICTURES:
        raise AarError(f"the ethogram's name must end in one of {', '.join(_PICTURES)}")
    return path


Cell = Annotated[float, typer.Option("--cell-mah", help="The cell's capacity, for the battery estimate.")]
SelfDischarge = Annotated[float, typer.Option("--self-discharge", help="Per cent of it that the cell loses a year.")]
ShelfYears = Annotated[float, typer.Option("--shelf-years", help="The cell's shelf life, which caps the estimate.")]
Out = Annotated[Path, typer.Option(help="The time-budget CSV to start or continue.")]
Ethogram = Annotated[Path | None, typer.Option(callback=_picture, help="Its picture.", show_default="a PNG beside it")]
_COLLAR_HELP = "The collar's name, where uplinks come without one."


@dataclass(kw_only=True)
class _Recordings:
    model: RunName
    data: Annotated[Path, typer.Option(help="A table, a folder or a dataset.toml.")]
    minutes: Annotated[float, typer.Option(help="How much of it, up to a day.")] = 10
    animal: Annotated[str | None, typer.Option(help="Only this animal's recordings.")] = None


@app.command("replay")
@dataclass(kw_only=True)
class _Replay(CollarOptions, _Recordings):
    """Feed recordings through the emulated collar's sensor, and check what the collar sends."""

    out: Annotated[Path | None, typer.Option(help="Also write the uplinks to this new time-budget CSV.")] = None
    ethogram: Ethogram = None
    cell_mah: Cell = Power.cell_mah
    self_discharge: SelfDischarge = Power.self_discharge_percent
    shelf_years: ShelfYears = Power.shelf_years
    runs: Runs = RUNS
    as_json: AsJson = False

    def __post_init__(self) -> None:
        from aar_export.stored import open_export
        from aar_host.collar.display import replay_tables
        from aar_host.collar.ledger import open_ledger
        from aar_host.collar.packets import Packet
        from aar_host.collar.replay import replay

        if self.out and self.out.exists():
            raise AarError(f"{self.out} exists; a replay starts a new time budget, so choose another --out")
        if self.ethogram and not self.out:
            raise AarError("--ethogram is a picture of the time budget, so it needs --out")
        export, power = open_export(self.runs, self.model), Power(self.cell_mah, self.self_discharge, self.shelf_years)
        with progress_bar("Windows") as advance:
            result = replay(
                export, self.data, self.minutes, self.collar(), power, animal=self.animal, on_window=advance
            )
        if self.out:
            with open_ledger(self.out, export.model) as ledger:
                ledger.add(Packet(bytes.fromhex(payload), "replay") for payload in result.payloads)
                _draw(ledger, self.ethogram)
        report(result.model_dump(), self.as_json, *replay_tables(result))
        if result.lost_windows or result.restarts:
            raise DeviceError(f"the collar lost {result.lost_windows:,} windows, and restarted {result.restarts} times")
        if (result.mismatches or result.window_mismatches) and export.model.exact:
            differing = f"{result.mismatches:,} of {len(result.payloads):,} uplinks"
            raise DeviceError(f"{differing} and {result.window_mismatches:,} labels differ from the PC's")


@app.command()
def listen(
    model: RunName,
    port: Annotated[str, typer.Option(help=PORT_HELP)],
    out: Out = _BUDGET,
    ethogram: Ethogram = None,
    collar: Annotated[str, typer.Option(help=_COLLAR_HELP)] = "collar",
    seconds: Annotated[float | None, typer.Option(min=0, help="Stop after this long.", show_default="Ctrl-C")] = None,
    runs: Runs = RUNS,
    as_json: AsJson = False,
) -> None:
    """Add a collar's uplinks to a time budget as they come over a serial port."""
    from aar_export.stored import open_export
    from aar_host.collar import packets
    from aar_host.collar.ledger import open_ledger
    from aar_host.link import open_link

    with open_ledger(out, open_export(runs, model).model) as ledger, open_link(port) as link:
        progress.print(f"Listening on {port}.")
        try:
            with suppress(KeyboardInterrupt):
                for heard in packets.listen(link, collar, seconds):
                    progress.print(_note(ledger, heard), soft_wrap=True)
        except DeviceError:
            _report_ledger(ledger, ethogram, as_json)
            raise
        _report_ledger(ledger, ethogram, as_json)


@app.command()
def decode(
    uplinks: Annotated[Path, typer.Argument(help="Payloads in hex, or a LoRaWAN server's JSON; - is standard input.")],
    model: RunName,
    out: Out = _BUDGET,
    ethogram: Ethogram = None,
    collar: Annotated[str | None, typer.Option(help=_COLLAR_HELP, show_default="collar")] = None,
    runs: Runs = RUNS,
    as_json: AsJson = False,
) -> None:
    """Add a file of uplinks to a time budget."""
    gc.disable()  # what it makes has no cycles, and looking for them took a fifth of the time
    from aar_export.stored import open_export
    from aar_host.collar.ledger import open_ledger
    from aar_host.collar.packets import read_uplinks

    try:
        with nullcontext(sys.stdin.buffer) if str(uplinks) == "-" else uplinks.open("rb") as stream:
            log = read_uplinks(stream, collar)  # type: ignore[arg-type]
    except DataError as error:
        raise DataError(f"{uplinks}: {error}") from error
    with open_ledger(out, open_export(runs, model).model) as ledger:
        ledger.require_same_collar(log.packets)
        ledger.add(log.packets)
        ledger.refused.update(["the last one is cut short"] * log.cut)
        if not ledger.added and not ledger.repeated:
            raise DataError(f"{uplinks} holds no uplink of this model" + "".join(f"; {c}" for c in ledger.refused))
        _report_ledger(ledger, ethogram, as_json)


@app.command("download")
@dataclass(kw_only=True)
class _Download:
    """Read a collar's log into a time budget, or a logger's into a table, and set its clock."""

    port: Annotated[str, typer.Option(help=PORT_HELP)]
    model: Annotated[str | None, typer.Option(help="The collar's run.", show_default="the one that fits")] = None
    out: Annotated[Path | None, typer.Option(show_default=f"{_BUDGET}, or {_RECORDINGS}")] = None
    collar: Annotated[str | None, typer.Option(help="Its name.", show_default="the one that its uplinks have")] = None
    erase: Annotated[bool, typer.Option("--erase", help="Free the flash of what has been saved.")] = False
    ethogram: Ethogram = None
    runs: Runs = RUNS
    as_json: AsJson = False

    def __post_init__(self) -> None:
        from aar_host.collar.display import log_lines
        from aar_host.collar.flash_log import erase_log, read_log
        from aar_host.link import open_link

        self.result: dict[str, object] = {"added": 0, "refused": {}, "recordings": [], "samples": 0}
        self.shown: list[RenderableType] = []
        with open_link(self.port) as link:
            with progress_bar("Sectors") as advance:
                log = read_log(link, advance)
            self._save(log)
            if erased := self.erase and not self.result["refused"]:
                erase_log(link, log)
        facts = {"erased": erased, "full_share": log.full_share, "damaged": log.damaged}
        facts |= {"sensor_running": log.sensor_running}
        report(self.result | facts, self.as_json, *self.shown, *log_lines(log, erased))
        if self.erase and not erased:
            raise DataError("nothing was erased, since some periods were refused; download those with their --model")

    def _save(self, log: "FlashLog") -> None:
        """A board that has held both applications has both. --out is then the budget's only beside --model."""
        from aar_export.stored import open_export
        from aar_host.collar import download
        from aar_host.collar.flash_log import RecordKind
        from aar_host.collar.ledger import open_ledger
        from aar_host.collar.packets import UNNAMED

        tables, periods = download.recordings(log, self.collar or UNNAMED), log.of(RecordKind.PERIOD)
        out_is_budget = bool(periods) and (self.model is not None or not tables)
        if periods:
            model = open_export(self.runs, self.model).model if self.model else download.find_model(self.runs, log)
            with open_ledger(self.out if self.out and out_is_budget else _BUDGET, model) as ledger:
                name = download.add_periods(ledger, log, self.collar)
                summary, shown = _ledger_report(ledger, self.ethogram)
            self.result |= {**summary, "collar": name}
            self.shown += [f"Read {len(periods):,} periods of {name}.", *shown]
        paths = download.write_recordings(tables, self.out if self.out and not out_is_budget else _RECORDINGS)
        self.result |= {"recordings": list(map(str, paths)), "samples": sum(map(len, tables))}
        for table, path in zip(tables, paths, strict=True):
            dated = table["time"].dtype.is_temporal()
            note = "" if dated else " No PC set the clock after that start, so its time is in seconds from it."
            self.shown.append(f"Wrote {len(table):,} samples to {path}.{note}")


def _note(ledger: "Ledger", heard: "Packet | DeviceError") -> str:
    from aar_host.collar.display import entry_line

    if isinstance(heard, DeviceError):
        return str(heard)
    refused = ledger.refused.copy()
    lines = [entry_line(entry, ledger.layout.model) for entry in ledger.add([heard])]
    return "\n".join(lines) or f"passed over {heard.payload.hex()}: {next(iter(ledger.refused - refused), 'a repeat')}"


def _report_ledger(ledger: "Ledger", ethogram: Path | None, as_json: bool) -> None:
    summary, shown = _ledger_report(ledger, ethogram)
    report(summary, as_json, *shown)


def _ledger_report(ledger: "Ledger", ethogram: Path | None) -> "tuple[dict[str, object], list[RenderableType]]":
    from aar_host.collar.display import ledger_tables

    picture, summary = _draw(ledger, ethogram), ledger.summary()
    drawn = [f"Drew {picture}."] if picture else []
    return {**summary.model_dump(), "ethogram": picture}, [*ledger_tables(summary), *drawn]


def _draw(ledger: "Ledger", named: Path | None) -> str | None:
    """A panel for each of many collars needs the whole CSV, so that is drawn only when the picture is named."""
    if not ledger.history.collars or not ledger.layout.model.head:
        return None
    from aar_host.collar.ethogram import FEW_COLLARS, draw_collars, draw_herd

    path = named or ledger.path.with_name(f"{ledger.path.stem}-ethogram.png")
    if named or len(ledger.history.collars) <= FEW_COLLARS or not draw_herd(ledger, path):
        draw_collars(ledger, path)
    return str(path)
