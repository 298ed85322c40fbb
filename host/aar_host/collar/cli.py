"""The aar-host commands that replay a collar and read what it sends."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aar.errors import AarError, DataError, DeviceError
from aar.io.command import RUNS, AsJson, RunName, Runs, progress, progress_bar, report
from aar_firmware.cli import LowPower, Period, Uplink
from aar_host.collar.power import Power

if TYPE_CHECKING:
    from aar_host.collar.ledger import Ledger
    from aar_host.collar.packets import Packet

app = typer.Typer()

PORT_HELP = "A real board's serial port, or any pyserial URL."
_PICTURES = (".png", ".svg", ".pdf")
_BUDGET = Path("time-budget.csv")


def _picture(path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in _PICTURES:
        raise AarError(f"the ethogram's name must end in one of {', '.join(_PICTURES)}")
    return path


Cell = Annotated[float, typer.Option("--cell-mah", help="The cell's capacity, for the battery estimate.")]
Spreading = Annotated[int, typer.Option("--spreading-factor", help="LoRaWAN's, 7 to 12, for the battery estimate.")]
Out = Annotated[Path, typer.Option(help="The time-budget CSV to start or continue.")]
Ethogram = Annotated[Path | None, typer.Option(callback=_picture, help="Its picture.", show_default="a PNG beside it")]
CollarName = Annotated[str, typer.Option("--collar", help="The collar's name, where uplinks come without one.")]


@app.command()
def replay(
    model: RunName,
    data: Annotated[Path, typer.Option(help="A table, a folder or a dataset.toml.")],
    minutes: Annotated[float, typer.Option(help="How much of it, up to a day.")] = 10,
    animal: Annotated[str | None, typer.Option(help="Only this animal's recordings.")] = None,
    uplink: Uplink = None,
    period: Period = None,
    low_power: LowPower = False,
    out: Annotated[Path | None, typer.Option(help="Also write the uplinks to this new time-budget CSV.")] = None,
    ethogram: Ethogram = None,
    cell_mah: Cell = Power.cell_mah,
    spreading_factor: Spreading = Power.spreading_factor,
    runs: Runs = RUNS,
    as_json: AsJson = False,
) -> None:
    """Feed recordings through the emulated collar's sensor, and check what the collar sends."""
    from aar_export.stored import open_export
    from aar_firmware.collar import Collar
    from aar_host.collar import replay as api
    from aar_host.collar.display import replay_tables
    from aar_host.collar.ledger import open_ledger
    from aar_host.collar.packets import Packet

    if out and out.exists():
        raise AarError(f"{out} exists; a replay starts a new time budget, so choose another --out")
    if ethogram and not out:
        raise AarError("--ethogram is a picture of the time budget, so it needs --out")
    collar, power = Collar(uplink, period, low_power), Power(cell_mah, spreading_factor)
    export = open_export(runs, model)
    with progress_bar("Windows") as advance:
        result = api.replay(export, data, minutes, collar, power, animal=animal, on_window=advance)
    if out:
        with open_ledger(out, export.model) as ledger:
            ledger.add(Packet(bytes.fromhex(payload), "replay") for payload in result.payloads)
            _draw(ledger, ethogram)
    report(result.model_dump(), as_json, *replay_tables(result))
    if result.lost_windows or result.restarts or (result.mismatches and export.model.exact):
        raise DeviceError(f"{result.mismatches:,} of {len(result.payloads):,} uplinks differ from the PC's")


@app.command()
def listen(
    model: RunName,
    port: Annotated[str, typer.Option(help=PORT_HELP)],
    out: Out = _BUDGET,
    ethogram: Ethogram = None,
    collar: CollarName = "collar",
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
    collar: CollarName = "collar",
    runs: Runs = RUNS,
    as_json: AsJson = False,
) -> None:
    """Add a file of uplinks to a time budget."""
    from aar_export.stored import open_export
    from aar_host.collar.ledger import open_ledger
    from aar_host.collar.packets import read_packets

    try:
        packets = read_packets(sys.stdin.buffer.read() if str(uplinks) == "-" else uplinks.read_bytes(), collar)
    except DataError as error:
        raise DataError(f"{uplinks}: {error}") from error
    with open_ledger(out, open_export(runs, model).model) as ledger:
        ledger.add(packets)
        if not ledger.added and not ledger.repeated:
            raise DataError(f"{uplinks} holds no uplink of this model" + "".join(f"; {c}" for c in ledger.refused))
        _report_ledger(ledger, ethogram, as_json)


def _note(ledger: "Ledger", heard: "Packet | DeviceError") -> str:
    from aar_host.collar.display import entry_line

    if isinstance(heard, DeviceError):
        return str(heard)
    refused = ledger.refused.copy()
    entries = ledger.add([heard])
    cause = next(iter(ledger.refused - refused), "a repeat")
    return entry_line(entries[0], ledger.history) if entries else f"passed over {heard.payload.hex()}: {cause}"


def _report_ledger(ledger: "Ledger", ethogram: Path | None, as_json: bool) -> None:
    from aar_host.collar.display import ledger_tables

    picture = _draw(ledger, ethogram)
    drawn = [f"Drew {picture}."] if picture else []
    report({**ledger.summary().model_dump(), "ethogram": picture}, as_json, *ledger_tables(ledger), *drawn)


def _draw(ledger: "Ledger", path: Path | None) -> str | None:
    if not ledger.history.entries or not ledger.history.layout.model.head:
        return None
    from aar_host.collar.ethogram import draw_ethogram

    path = path or ledger.path.with_name(f"{ledger.path.stem}-ethogram.png")
    draw_ethogram(ledger.history, path)
    return str(path)
