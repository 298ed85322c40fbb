"""One bench, from building the firmware to the result."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aar.arrays import Array
from aar.errors import AarError, DeviceError, ModelError
from aar.graph.model import Answers, Model
from aar.hardware.boards import Board, find_board
from aar_export.stored import Export
from aar_firmware.build import Firmware, build
from aar_firmware.collar import Collar
from aar_host.bench.compare import compare
from aar_host.bench.cost import is_silicon, layer_profile, measure_cost, median_window
from aar_host.bench.device import Device
from aar_host.bench.results import BenchResult, Mismatch, Payload, Size
from aar_host.bench.samples import Samples, choose_samples
from aar_host.collar.battery import Battery, estimate_battery
from aar_host.collar.power import Power
from aar_host.cycles.trace import Tracer
from aar_host.emulators import choose_emulator, emulated_link
from aar_host.emulators.unicorn import has_cpu
from aar_host.link import DeviceFault, open_link

_LISTED_MISMATCHES = 10


class BenchStopped(DeviceError):
    """The device failed part of the way. `result` covers the windows that it had answered."""

    def __init__(self, result: BenchResult) -> None:
        super().__init__(f"{result.error}; the results cover the first {result.windows:,} windows")
        self.result = result


@dataclass(frozen=True)
class _Session:
    device: Device
    board: Board
    firmware: Firmware | None  # None if the device holds some other build of the model
    emulator: str | None

    def run(self, window: Array) -> bytes:
        try:
            return self.device.run(window)
        except DeviceFault as fault:
            if self.firmware and fault.address and (function := self.firmware.image.function_at(fault.address)):
                raise DeviceError(f"{fault}, in {function}") from fault
            raise


def bench(
    export: Export,
    board: str | None,
    windows: int | None = None,
    profile: bool = False,
    *,
    port: str | None = None,
    in_process: bool = False,
    data: Path | None = None,
    rate_hz: float | None = None,
    power: Power | None = None,
    on_window: Callable[[int, int], object] = lambda done, total: None,
) -> BenchResult:
    """Bench the check windows, or those of `data`, on `port` or else on an emulated `board`.

    `windows` of them are spread evenly. An imported model does not know its `rate_hz`, so recordings need it.
    `in_process` takes Unicorn, which is quickest, even where the board's own emulator is installed.
    """
    samples = choose_samples(export, windows, data, rate_hz)
    replies: list[bytes] = []
    error = None
    with _connect(export, board, port, in_process) as session:
        try:
            for window in samples.windows:
                replies.append(session.run(window))
                on_window(len(replies), len(samples.windows))
        except DeviceError as failure:
            if not replies:
                raise
            error = str(failure)
    answered = np.frombuffer(b"".join(replies), session.device.reply_type)
    result = _result(export, session, samples, answered, profile, error)
    result.battery = _battery(export.model, result, power or Power())
    if error:
        raise BenchStopped(result)
    return result


def answers(export: Export, board: str | None, windows: Array, *, port: str | None = None) -> Answers:
    """The device's own answers to `windows`. Its label-only call must give the same labels."""
    taken = export.model.graph.input.tensor
    if windows.dtype != taken.dtype or windows.shape[1:] != (taken.rows, taken.channels):
        raise AarError(f"the model takes {taken.dtype} windows of shape [n, {taken.rows}, {taken.channels}]")
    with _connect(export, board, port) as session:
        replies = np.frombuffer(b"".join(map(session.run, windows)), session.device.reply_type)
    if (differing := np.flatnonzero(replies["full"]["label"] != replies["label_only"]["label"])).size:
        raise DeviceError(f"the label-only call gave another label than the full one, first in window {differing[0]}")
    return _answers(replies)


@contextmanager
def _connect(export: Export, board: str | None, port: str | None, in_process: bool = False) -> Iterator[_Session]:
    emulator = choose_emulator(find_board(board), in_process) if board and port is None else None
    firmware = build(export, board) if board else None
    if firmware and emulator:
        connection = emulated_link(firmware, emulator)
    elif port:
        connection = open_link(port)
    else:
        raise AarError("give --board to use an emulator, or --port for a real board")
    with connection as link:
        device = Device(link, export.model)
        stated = device.identity
        if board and stated.board != board:
            raise DeviceError(f"the firmware on {port} was built for {stated.board}, not {board}")
        firmware = firmware or build(export, stated.board)
        yield _Session(device, firmware.board, firmware if stated.build_id == firmware.build_id else None, emulator)


def _answers(replies: Array) -> Answers:
    return Answers(replies["vector"].copy(), replies["scores"].copy(), replies["full"]["label"].copy())


def _result(
    export: Export, session: _Session, samples: Samples, replies: Array, profile: bool, error: str | None
) -> BenchResult:
    model, board, stated = export.model, session.board, session.device.identity
    windows = samples.windows[: len(replies)]
    comparison = compare(model, windows, _answers(replies), replies["label_only"]["label"])
    alone = session.firmware.model_image if session.firmware else None
    tracer = Tracer(alone, board) if alone and has_cpu(board) else None
    ticks = replies["full"]["ticks"]
    stack = int(max(replies[call]["stack_bytes"].max() for call in ("full", "label_only")))
    return BenchResult(
        **dict(measure_cost(board, stated.counter, ticks, windows, tracer)),
        label_only=measure_cost(
            board, stated.counter, replies["label_only"]["ticks"], windows, tracer, label_only=True
        ),
        board=board.name,
        core=board.core,
        clock_hz=board.clock_hz,
        emulated=not is_silicon(board, stated.counter),
        emulator=session.emulator,
        compiler=session.firmware.compiler if session.firmware else None,
        tuned_for=export.library.core if alone else None,
        model_hash=model.hash,
        kernels=export.library.kernels if alone else None,
        synthetic=samples.synthetic,
        imported=not model.reads_counts,
        held_out=samples.held_out,
        windows=len(replies),
        mismatches=len(comparison.mismatched),
        first_mismatches=[
            Mismatch(window=index, parts=comparison.parts(index))
            for index in comparison.mismatched[:_LISTED_MISMATCHES].tolist()
        ],
        tolerance=comparison.tolerance,
        label_agreement=comparison.label_agreement if model.head else None,
        flash_bytes=Size(model=alone.flash_bytes if alone else None, total=stated.flash_bytes),
        ram_bytes=Size(
            model=alone.static_ram_bytes + stack if alone else None,
            total=stated.static_ram_bytes + int(replies["peak_stack_bytes"].max()),
        ),
        stack_bytes=stack,
        payload_bytes=_payload(model),
        battery=None,
        retries=session.device.link.retries,
        profile=layer_profile(export, board, windows[median_window(ticks)]) if profile and tracer else None,
        error=error,
    )


def _battery(model: Model, result: BenchResult, power: Power) -> Battery | None:
    cycles = (result.label_only if model.head else result).cycles.median
    if cycles is None or result.core != "cortex-m4":
        return None
    try:
        return estimate_battery(Collar().plan(model), cycles, power)
    except ModelError:
        return None


def _payload(model: Model) -> Payload:
    window, vector = model.graph.input.tensor, model.graph.output.tensor
    label_bits = len(model.classes) if model.multi_label else (len(model.classes) - 1).bit_length()
    return Payload(
        window=window.rows * window.row_bytes,
        features=vector.rows * vector.row_bytes,
        label=-(-label_bits // 8) if model.head else None,
    )
