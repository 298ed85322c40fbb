"""Feeds a recording through the emulated collar, and holds its uplinks to the PC's own sums."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pydantic import BaseModel

from aar.arrays import Array
from aar.errors import AarError, DataError, DeviceError
from aar.graph.model import Model
from aar_export.stored import Export
from aar_export.uplink import LOST, Period, UplinkKind
from aar_firmware.build import Firmware, build
from aar_firmware.collar import Collar, CollarPlan
from aar_firmware.schedule import Schedule
from aar_host.collar.activity import Activity, replayed_activity
from aar_host.collar.battery import Battery, estimate_battery
from aar_host.collar.power import Power
from aar_host.collar.stimulus import read_stimulus
from aar_host.cycles.trace import Tracer
from aar_host.emulators.collar import EmulatedCollar, emulated_hz, run_collar
from aar_host.emulators.renode import find_renode
from aar_host.link import DeviceFault, open_link
from aar_host.link.frames import FrameKind
from aar_host.predict.recordings import judgeable_windows

BOARD = "nrf52840dk"
MAX_MINUTES = 24 * 60

_PATIENCE_S = 120  # of real time, for one window
_SHORT_PERIODS = 5  # enough for uplinks that overlap
_MIN_PERIOD_S, _JOINING_S = 10, 30  # a modem needs the first for its settings, and the second to join too
_COUNTED_S = 60  # at least, for the processor's share to be the replay's own


class ReplayResult(BaseModel):
    """The field names are the keys of `aar-host replay --json`. Budgets are seconds of each behaviour."""

    emulated: bool = True
    synthetic: bool
    animals: list[str]
    collar: dict[str, object]  # as replayed, with periods short enough to end within the recording
    minutes: float
    windows: int
    lost_windows: int
    flagged_windows: int
    restarts: int
    mismatches: int  # uplinks that are not, byte for byte, the PC's for the samples that the sensor delivered
    window_mismatches: int  # and windows whose label or flag is not
    budget: dict[str, float]  # from the uplinks
    budget_from_sensor: dict[str, float]  # by the PC, from the samples that the sensor delivered
    budget_from_recording: dict[str, float]  # by the PC, from the recording
    label_agreement: float | None  # of the collar with the PC's labels for the recording
    battery: Battery  # with the periods that the same options would flash
    payloads: list[str]  # hex


def replay(
    export: Export,
    data: Path,
    minutes: float = 10,
    collar: Collar | None = None,
    power: Power | None = None,
    *,
    animal: str | None = None,
    on_window: Callable[[int, int], object] = lambda done, total: None,
) -> ReplayResult:
    """Replay as many whole periods as the first `minutes` of `data` hold."""
    if not 0 < minutes <= MAX_MINUTES:
        raise AarError(f"a replay lasts more than 0 and at most {MAX_MINUTES:,} minutes, not {minutes:g}")
    model, collar = export.model, collar or Collar()
    flashed, wanted = collar.plan(model), max(1, round(60 * minutes / model.shape.seconds))
    find_renode()
    _require_judgeable(export, data, wanted, animal)
    sampling = flashed.sampling
    stimulus = read_stimulus(data, sampling, wanted + model.delay, animal, emulated_hz(sampling), model.delay)
    schedule, periods = _fitted(flashed.schedule, min(wanted, len(stimulus.windows)), collar.period_seconds is not None)
    plan, count = replace(flashed, schedule=schedule), periods * schedule.period_windows
    with TemporaryDirectory() as scratch:  # the export's own build may have other settings, and be about to be flashed
        firmware = build(export, BOARD, plan.application, into=Path(scratch))
        joined = schedule.period_seconds < _JOINING_S
        with run_collar(firmware, sampling, stimulus.samples, plan.rate.max_bytes, joined) as emulated:
            payloads = _collect(emulated, schedule, periods, on_window)
    sensed = sampling.windows(emulated.delivered(), _sound(emulated))[: count + model.delay]
    expected, vectors = _outcomes(model, sensed)
    heard = {(period.boot, period.sequence): period for sent in payloads for period in schedule.layout.decode(sent)}
    outcomes, from_recording = np.array(emulated.outcomes[:count]), _outcomes(model, stimulus.windows)[0][:count]
    activity = _activity(export, firmware, plan, np.array(emulated.totals[:count]), stimulus.windows[0])
    return ReplayResult(
        synthetic=stimulus.synthetic,
        animals=list(stimulus.animals),
        collar=plan.summary(),
        minutes=count * model.shape.seconds / 60,
        windows=count,
        lost_windows=sum(period.lost for period in heard.values()),
        flagged_windows=sum(period.flagged for period in heard.values()),
        restarts=len({boot for boot, _ in heard}) - 1,
        mismatches=sum(
            sent != _uplink(schedule, schedule.layout.decode(sent)[-1], expected, vectors) for sent in payloads
        ),
        window_mismatches=count - sum(map(int.__eq__, emulated.outcomes[:count], expected.tolist())),
        budget=_seconds(model, np.sum([period.counts for period in heard.values()], axis=0)),
        budget_from_sensor=_seconds(model, schedule.layout.count(expected[:count].tolist())),
        budget_from_recording=_seconds(model, schedule.layout.count(from_recording.tolist())),
        label_agreement=float(np.mean(outcomes == from_recording)) if model.head else None,
        battery=estimate_battery(flashed, activity, power or Power()),
        payloads=[payload.hex() for payload in payloads],
    )


def _require_judgeable(export: Export, data: Path, windows: int, animal: str | None) -> None:
    """Reads as far as the replay will, and so refuses the recordings that predict would."""
    for batch in judgeable_windows(export, data):
        windows -= len(batch.samples) * (animal in (None, batch.animal))
        if windows <= 0:
            return


def _fitted(schedule: Schedule, windows: int, period_is_chosen: bool) -> tuple[Schedule, int]:
    """A schedule whose last uplink comes within `windows`, and its number of periods.

    A collar sends after its first period, and then after every `periods_apart`.
    """
    length, apart, seconds = schedule.period_windows, schedule.periods_apart, schedule.layout.model.shape.seconds
    if windows < length and period_is_chosen:
        raise DataError(f"there are {windows * seconds:g} s to replay, less than one period; shorten --period")
    if windows // length > 2 * apart:
        return schedule, 1 + (windows // length - 1) // apart * apart
    if not period_is_chosen:
        lengths = [windows // n for n in range(_SHORT_PERIODS, 0, -1) if not windows % n]
        length = min(length, next((each for each in lengths if each * seconds >= _MIN_PERIOD_S), windows))
    apart = min(apart, 1 + windows // length % 2)
    carried = min(schedule.periods_carried, 2 * apart)
    return replace(schedule, period_windows=length, periods_apart=apart, periods_carried=carried), windows // length


def _collect(
    emulated: EmulatedCollar, schedule: Schedule, periods: int, on_window: Callable[[int, int], object]
) -> list[bytes]:
    """The uplinks from the UART or the modem, up to that of the last period."""
    payloads: list[bytes] = []
    windows, progress, deadline = periods * schedule.period_windows, 0, time.monotonic() + _PATIENCE_S
    with open_link(emulated.url) as link:
        while True:
            frames = link.receive()
            emulated.update()
            for frame in frames:
                if frame.kind == FrameKind.FAULT:
                    raise DeviceFault(frame.body)
                emulated.uplinks.append(frame.body)
            for payload in emulated.uplinks[len(payloads) :]:
                payloads.append(payload)
                if schedule.layout.decode(payload)[-1].sequence >= periods - 1 or len(payloads) == periods:
                    return payloads
            if progress < (done := min(len(emulated.outcomes), windows)):
                progress, deadline = done, time.monotonic() + _PATIENCE_S
                on_window(done, windows)
            if time.monotonic() > deadline:
                raise DeviceError(
                    f"the emulated collar stopped after {progress:,} windows and {len(payloads):,} uplinks"
                )


def _sound(emulated: EmulatedCollar) -> list[tuple[int, int]]:
    """The drains whose samples have all been recorded."""
    ends = np.cumsum([count for count, _ in emulated.drains])
    return emulated.drains[: np.searchsorted(ends, len(emulated.delivered()), "right")]


def _outcomes(model: Model, windows: Array) -> tuple[Array, Array]:
    """Of one unbroken sequence, with each window's vector."""
    answers = model.run(windows)
    if model.head is None:
        return answers.labels, answers.vectors
    decisions = model.decide(windows, answers=answers)
    return np.where(decisions.flags, LOST - decisions.flags.astype(int), decisions.labels), answers.vectors


def _uplink(schedule: Schedule, latest: Period, outcomes: Array, vectors: Array) -> bytes | None:
    """What the collar should have sent after that period."""
    length, last = schedule.period_windows, latest.sequence
    if (last + 1) * length > len(outcomes):
        return None
    carried = range(last, max(-1, last - schedule.periods_carried), -1)
    periods = [outcomes[sequence * length :][:length].tolist() for sequence in carried]
    return schedule.layout.encode(schedule.kind, latest.boot, last, periods, vectors[last * length])


def _activity(export: Export, firmware: Firmware, plan: CollarPlan, totals: Array, window: Array) -> Activity | int:
    """After a replay too short to count over, the model's cycles."""
    model, tracer, costs = export.model, Tracer(firmware.image, firmware.board), []
    if model.head:
        costs.append(tracer.step_cost(export.library.symbol("step"), bytes(model.state_bytes), window))
    if plan.schedule.kind is UplinkKind.VECTOR:
        assert firmware.model_image
        costs.append(Tracer(firmware.model_image, firmware.board).cost(window))
    cycles = sum(cost.cycles or 0 for cost in costs)
    if totals[-1, 0] - totals[0, 0] < _COUNTED_S:
        return cycles
    cost = sum(cost.instructions for cost in costs), cycles
    return replayed_activity(plan, totals, cost, firmware.image.static_ram_bytes)


def _seconds(model: Model, counts: "Array | tuple[int, ...]") -> dict[str, float]:
    names = model.classes if model.head else ()
    return {name: round(float(counts[index]) * model.shape.seconds, 6) for index, name in enumerate(names)}
