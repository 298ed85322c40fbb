"""From the chosen candidate to verified firmware."""

from dataclasses import dataclass
from pathlib import Path

from aar.errors import DeviceError, ModelError
from aar.hardware.boards import STACK_BYTES, find_board
from aar.io.files import checksum
from aar_deploy.request import Request
from aar_deploy.results import Built
from aar_deploy.trial import check_fits
from aar_export import export as exporting
from aar_export.fitting import Budget
from aar_export.stored import Export
from aar_firmware.application import BENCH
from aar_firmware.build import build
from aar_firmware.collar import Collar
from aar_host.bench import bench
from aar_host.bench.results import BenchResult
from aar_host.collar.replay import replay

VERIFIED_WINDOWS = 100
_REPLAYED_WINDOWS = 4


@dataclass(frozen=True)
class Shipped:
    export: Export
    bench: BenchResult
    firmware: Built


def ship(runs: Path, name: str, request: Request, budget: Budget) -> Shipped:
    """Export the run, build it for the board, and hold the emulated board's answers to the reference."""
    export = exporting.export_run(runs, name, exporting.Request(budget=budget))
    count = min(VERIFIED_WINDOWS, len(export.check_windows))
    result = bench(export, request.board, count, profile=True, power=request.power)
    if result.mismatches:
        raise DeviceError(f"{result.mismatches} of {result.windows} answers of {name} differ from the reference")
    try:
        check_fits(result.flash_bytes.model, result.ram_bytes.model, request.limits(export.model.shape))
    except ModelError as error:
        raise ModelError(f"{name} grew once trained on all animals: {error}; try another --seed or budget") from error
    return Shipped(export, result, _firmware(export, request))


def _firmware(export: Export, request: Request) -> Built:
    """The collar application where the board has one."""
    collar = Collar() if "collar" in find_board(request.board).apps else None
    replayed = _replay(export, request) if collar else 0
    application = collar.plan(export.model).application if collar else BENCH
    firmware = build(export, request.board, application)  # last, since a replay builds with a period of its own
    return Built(
        app=application.name,
        elf=str(firmware.elf),
        sha256=checksum(firmware.elf),
        flash_bytes=firmware.image.flash_bytes,
        ram_bytes=firmware.image.static_ram_bytes + STACK_BYTES,
        replayed_windows=replayed,
    )


def _replay(export: Export, request: Request) -> int:
    result = replay(export, request.data, _REPLAYED_WINDOWS * export.model.shape.seconds / 60, power=request.power)
    if result.lost_windows or result.restarts or (result.mismatches and export.model.exact):
        raise DeviceError("the emulated collar's uplinks differ from the PC's; aar-host replay shows how")
    return 0 if result.mismatches else result.windows
