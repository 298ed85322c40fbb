"""aar-host."""

from pathlib import Path
from typing import Annotated

import typer

from aar.errors import AarError, DeviceError, ToolError
from aar.hardware.boards import board_with, find_board
from aar.hardware.targets import DEFAULT_CORE
from aar.io.command import RUNS, AsJson, Command, RunName, Runs, progress, progress_bar, report
from aar_firmware.cli import Spreading
from aar_host.collar import cli as collar
from aar_host.collar.cli import PORT_HELP, Cell, SelfDischarge, ShelfYears
from aar_host.collar.power import Power
from aar_host.predict import cli as predict

app = Command("Run an exported model on a board or in an emulator, and read what a collar sends.")
app.add_typer(collar.app)
app.add_typer(predict.app)


@app.command()
def bench(
    model: RunName,
    board: Annotated[str | None, typer.Option(help="Emulate this board; see aar-firmware boards.")] = None,
    core: Annotated[
        str | None, typer.Option(help="Emulate a board with this core.", show_default="the export's")
    ] = None,
    port: Annotated[str | None, typer.Option(help=PORT_HELP)] = None,
    data: Annotated[Path | None, typer.Option(help="Recordings to send.", show_default="the check windows")] = None,
    rate: Annotated[float | None, typer.Option(min=0.01, help="Hz of an imported model's windows, for --data.")] = None,
    windows: Annotated[
        int | None, typer.Option(min=1, max=100_000, help="How many to send.", show_default="all, up to 1,000")
    ] = None,
    profile: Annotated[bool, typer.Option("--profile", help="Show what each layer costs.")] = False,
    in_process: Annotated[bool, typer.Option("--in-process", help="Use Unicorn: quicker, and runs no driver.")] = False,
    cell_mah: Cell = Power.cell_mah,
    self_discharge: SelfDischarge = Power.self_discharge_percent,
    shelf_years: ShelfYears = Power.shelf_years,
    spreading_factor: Spreading = 9,
    runs: Runs = RUNS,
    as_json: AsJson = False,
) -> None:
    """Check every answer of a device against the reference, and measure speed and memory."""
    from aar_export.stored import open_export
    from aar_firmware.collar import Collar
    from aar_firmware.lorawan import find_data_rate
    from aar_host import bench as api
    from aar_host.bench.display import bench_tables

    export, power = open_export(runs, model), Power(cell_mah, self_discharge, shelf_years)
    find_data_rate(Collar.region, spreading_factor)
    if core and board and find_board(board).core != core:
        raise AarError(f"{board} has a {find_board(board).core} core, not a {core}; give --board or --core")
    if in_process and port:
        raise AarError("give --in-process to use an emulator, or --port for a real board")
    if core and port and not board:
        raise AarError("--core chooses an emulated board, and the device on --port names its own")
    if not board and not port:
        tuned_for = export.library.core
        board = board_with(core or (DEFAULT_CORE if tuned_for == "generic" else tuned_for)).name
    try:
        with progress_bar("Windows") as advance:
            result = api.bench(
                export,
                board,
                windows,
                profile,
                port=port,
                in_process=in_process,
                data=data,
                rate_hz=rate,
                power=power,
                collar=Collar(spreading_factor=spreading_factor),
                on_window=advance,
            )
    except api.BenchStopped as stopped:
        report(stopped.result.model_dump(), as_json, *bench_tables(stopped.result))
        raise
    report(result.model_dump(), as_json, *bench_tables(result))
    if profile and result.profile is None:
        progress.print("There is no profile: it needs this export's own build, and a core that Unicorn has.")
    if result.mismatches:
        raise DeviceError(f"{result.mismatches:,} of {result.windows:,} answers differ from the reference")


@app.command()
def doctor(as_json: AsJson = False) -> None:
    """Say what is installed, what each missing piece would add, and how to get it."""
    from aar_host.doctor import check_up, checkup_tables

    checkup = check_up()
    report(checkup.model_dump(), as_json, *checkup_tables(checkup))
    if checkup.lacking:
        raise ToolError(f"aar-edge needs {' and '.join(checkup.lacking)}")
