"""One bench, from building the firmware to the result."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from aar.arrays import Array
from aar.errors import AarError, DeviceError, ModelError
from aar.graph.model import Answers, Model
from aar_export.stored import Export
from aar_firmware.collar import Collar
from aar_host.bench.compare import compare
from aar_host.bench.cost import is_silicon, layer_profile, measure_cost, median_window
from aar_host.bench.results import BenchResult, Cost, Mismatch, Payload, Size
from aar_host.bench.samples import Samples, choose_samples
from aar_host.bench.session import Replies, Session, connect, exchange
from aar_host.collar.battery import Battery, estimate_battery
from aar_host.collar.power import Power
from aar_host.cycles.trace import TracedCost, Tracer
from aar_host.emulators.unicorn import has_cpu

_LISTED_MISMATCHES = 10


class BenchStopped(DeviceError):
    """The device failed part of the way. `result` covers the windows that it had answered."""

    def __init__(self, result: BenchResult) -> None:
        super().__init__(f"{result.error}; the results cover the first {result.windows:,} windows")
        self.result = result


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
    collar: Collar | None = None,
    on_window: Callable[[int, int], object] = lambda done, total: None,
) -> BenchResult:
    """Bench the check windows, or those of `data`, on `port` or else on an emulated `board`.

    `windows` of them are spread evenly. An imported model does not know its `rate_hz`, so recordings need it.
    `in_process` takes Unicorn, which is quickest, even where the board's own emulator is installed.
    """
    samples = choose_samples(export, windows, data, rate_hz)
    with connect(export, board, port, in_process) as session:
        replies = exchange(export.model, session, samples, on_window)
    result = _result(export, session, samples, replies, profile)
    result.battery = _battery(export.model, result, collar or Collar(), power or Power())
    if result.error:
        raise BenchStopped(result)
    return result


def answers(export: Export, board: str | None, windows: Array, *, port: str | None = None) -> Answers:
    """The device's own answers to `windows`. Its label-only call must give the same labels."""
    taken = export.model.graph.input.tensor
    if windows.dtype != taken.dtype or windows.shape[1:] != (taken.rows, taken.channels):
        raise AarError(f"the model takes {taken.dtype} windows of shape [n, {taken.rows}, {taken.channels}]")
    with connect(export, board, port) as session, session.naming_faults():
        replies = np.frombuffer(b"".join(map(session.device.run, windows)), session.device.reply_type)
    if (differing := np.flatnonzero(replies["full"]["label"] != replies["label_only"]["label"])).size:
        raise DeviceError(f"the label-only call gave another label than the full one, first in window {differing[0]}")
    return _answers(replies)


def _answers(replies: Array) -> Answers:
    return Answers(replies["vector"].copy(), replies["scores"].copy(), replies["full"]["label"].copy())


def _costs(export: Export, session: Session, windows: Array, replies: Replies) -> list[Cost]:
    """Of the full call and of the label-only one: aar_run, or with memory aar_step."""
    board, firmware = session.board, session.firmware
    tracer = Tracer(firmware.model_image, board) if firmware and has_cpu(board) else None
    steps = replies.follower.priced if replies.follower and export.model.memory else None
    readings = replies.runs if steps is None else np.array([step.reply for step in steps])

    def trace(label_only: bool, index: int) -> TracedCost:
        assert tracer
        if steps is None:
            return tracer.cost(windows[index], label_only)
        return tracer.step_cost(export.library.symbol("step"), steps[index].before, steps[index].window, label_only)

    counter = session.device.identity.counter
    return [
        measure_cost(board, counter, readings[call]["ticks"], partial(trace, call == "label_only") if tracer else None)
        for call in ("full", "label_only")
    ]


def _result(export: Export, session: Session, samples: Samples, replies: Replies, profile: bool) -> BenchResult:
    model, board, stated = export.model, session.board, session.device.identity
    runs, follower = replies.runs, replies.follower
    windows = samples.windows[: len(runs)]
    comparison = compare(model, windows, _answers(runs), runs["label_only"]["label"])
    if follower:
        comparison.wrong.update(follower.differences(windows, samples.starts[: len(runs)], comparison.expected))
    alone = session.firmware.model_image if session.firmware else None
    priced, state_bytes = (follower.steps, model.state_bytes) if follower and model.memory else (runs, 0)
    stack = int(max(priced[call]["stack_bytes"].max() for call in ("full", "label_only")))
    peak_stack = int((follower.steps if follower else runs)["peak_stack_bytes"].max())
    profiled = windows[median_window(runs["full"]["ticks"])] if profile and alone and has_cpu(board) else None
    full, label_only = _costs(export, session, windows, replies)
    return BenchResult(
        **dict(full),
        label_only=label_only,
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
        windows=len(runs),
        decisions=follower.decided if follower else 0,
        state_bytes=state_bytes,
        mismatches=len(comparison.mismatched),
        first_mismatches=[
            Mismatch(window=index, parts=comparison.parts(index))
            for index in comparison.mismatched[:_LISTED_MISMATCHES].tolist()
        ],
        tolerance=comparison.tolerance,
        label_agreement=comparison.label_agreement if model.head else None,
        flash_bytes=Size(model=alone.flash_bytes if alone else None, total=stated.flash_bytes),
        ram_bytes=Size(
            model=alone.static_ram_bytes + state_bytes + stack if alone else None,
            total=stated.static_ram_bytes + peak_stack,
        ),
        stack_bytes=stack,
        payload_bytes=_payload(model),
        battery=None,
        retries=session.device.link.retries,
        profile=None if profiled is None else layer_profile(export, board, profiled),
        error=replies.error,
    )


def _battery(model: Model, result: BenchResult, collar: Collar, power: Power) -> Battery | None:
    cycles = (result.label_only if model.head else result).cycles.median
    if cycles is None or result.core != "cortex-m4":
        return None
    try:
        return estimate_battery(collar.plan(model), cycles, power)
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
