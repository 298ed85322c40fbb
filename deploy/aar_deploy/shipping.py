"""From the chosen candidate to verified firmware."""

from dataclasses import dataclass
from pathlib import Path

from aar.errors import DeviceError, ModelError
from aar.hardware.boards import STACK_BYTES, find_board
from aar.hardware.imus import Sensor
from aar.io.files import checksum
from aar_deploy.request import Request
from aar_deploy.results import Built
from aar_export import export as exporting
from aar_export.fitting import Budget
from aar_export.stored import Export
from aar_firmware.application import BENCH
from aar_firmware.build import build
from aar_firmware.collar import Collar
from aar_host.bench import bench, check_image
from aar_host.bench.results import BenchResult
from aar_host.collar.replay import replay
from aar_host.tools import find_tools

VERIFIED_WINDOWS = 100
_REPLAYED_WINDOWS = 4


@dataclass(frozen=True)
class Shipped:
    export: Export
    bench: BenchResult
    firmware: Built


def ship(runs: Path, name: str, request: Request, budget: Budget, sensor: Sensor) -> Shipped:
    """Export the run, build it for the board, and hold the emulated board's answers to the reference."""
    export, collar = exporting.export_run(runs, name, exporting.Request(budget=budget)), request.collar(sensor)
    count = min(VERIFIED_WINDOWS, len(export.check_windows))
    result = bench(export, request.board, count, profile=True, collar=collar, power=request.power)
    if result.mismatches:
        raise DeviceError(f"{result.mismatches} of {result.windows} answers of {name} differ from the reference")
    try:
        request.check_fits(export.model.shape, result.flash_bytes.model, result.ram_bytes.model)
    except ModelError as error:
        raise ModelError(f"{name} grew once trained on all animals: {error}; try another --seed or budget") from error
    return Shipped(export, result, _firmware(export, request, collar))


def _firmware(export: Export, request: Request, collar: Collar) -> Built:
    """The collar application where the board has one. Unicorn has no sensor, so it runs only the model inside it."""
    wearable = "collar" in find_board(request.board).apps
    replays = wearable and not find_tools(request.board).emulator.startswith("Unicorn")
    replayed = _replay(export, request, collar) if replays else 0
    application = collar.plan(export.model).application if wearable else BENCH
    firmware = build(export, request.board, application)
    if wearable and not replays and check_image(export, firmware, export.check_windows[:VERIFIED_WINDOWS]):
        raise DeviceError("the model inside the collar's firmware does not give the reference's answers")
    return Built(
        app="collar" if wearable else "bench",
        elf=str(firmware.elf),
        sha256=checksum(firmware.elf),
        flash_bytes=firmware.image.flash_bytes,
        ram_bytes=firmware.image.static_ram_bytes + STACK_BYTES,
        replayed_windows=replayed,
    )


def _replay(export: Export, request: Request, collar: Collar) -> int:
    result = replay(export, request.data, _REPLAYED_WINDOWS * export.model.shape.seconds / 60, collar, request.power)
    differs = result.mismatches or result.window_mismatches
    if result.lost_windows or result.restarts or (differs and export.model.exact):
        raise DeviceError("the emulated collar's uplinks differ from the PC's; aar-host replay shows how")
    return 0 if differs else result.windows
