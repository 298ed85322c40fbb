"""Feeds a recording through the emulated collar, and holds its uplinks to the PC's own sums."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pydantic import BaseModel

from aar.arrays import Array
from aar.errors import AarError, DataError, DeviceError
from aar.graph.model import Answers
from aar_export.stored import Export
from aar_export.uplink import SEQUENCES, Uplink, UplinkKind
from aar_firmware.build import build
from aar_firmware.collar import Collar, CollarPlan
from aar_host.collar.battery import Battery, estimate_battery
from aar_host.collar.power import Power
from aar_host.collar.stimulus import read_stimulus
from aar_host.cycles.trace import Tracer
from aar_host.emulators.sensor import EmulatedCollar, run_collar
from aar_host.link import DeviceFault, open_link
from aar_host.link.frames import FrameKind

BOARD = "nrf52840dk"
MAX_MINUTES = 24 * 60

_PATIENCE_S = 120  # of real time, for one window


class ReplayResult(BaseModel):
    """The field names are the keys of `aar-host replay --json`. Budgets are seconds of each behaviour."""

    emulated: bool = True
    synthetic: bool
    animals: list[str]
    collar: dict[str, object]
    minutes: float
    windows: int
    lost_windows: int
    restarts: int
    mismatches: int  # uplinks that are not what the PC computes from the samples that the sensor delivered
    budget: dict[str, float]  # from the uplinks
    budget_from_sensor: dict[str, float]  # by the PC, from the samples that the sensor delivered
    budget_from_recording: dict[str, float]  # by the PC, from the recording
    label_agreement: float | None  # of the collar with the PC's labels for the recording
    battery: Battery
    payloads: list[str]  # hex


@dataclass(frozen=True)
class _Run:
    payloads: list[bytes]
    labels: Array
    delivered: Array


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
    plan = collar.plan(model)
    stimulus = read_stimulus(data, plan.sampling, max(1, round(60 * minutes / model.shape.seconds)), animal)
    if len(stimulus.windows) < plan.period_windows:
        seconds = len(stimulus.windows) * model.shape.seconds
        if collar.period_seconds:
            raise DataError(f"there are {seconds:g} s to replay, less than one period; shorten --period")
        collar = replace(collar, period_seconds=seconds)
        plan = collar.plan(model)
    windows = stimulus.windows[: len(stimulus.windows) // plan.period_windows * plan.period_windows]
    with TemporaryDirectory() as scratch:  # the export's own build may have other settings, and be about to be flashed
        firmware = build(export, BOARD, plan.application, into=Path(scratch))
        with run_collar(firmware, plan.sampling, stimulus.samples) as emulated:
            run = _collect(emulated, plan, len(windows), on_window)
    uplinks = [plan.layout.decode(payload) for payload in run.payloads]
    from_sensor = model.run(plan.sampling.windows(run.delivered)[: len(windows)])
    from_recording = model.run(windows).labels
    cycles = Tracer(firmware.model_image, firmware.board).cost(windows[0], plan.kind is not UplinkKind.VECTOR).cycles
    assert cycles is not None  # the board is a Cortex-M4
    return ReplayResult(
        synthetic=stimulus.synthetic,
        animals=list(stimulus.animals),
        collar=plan.summary(),
        minutes=len(windows) * model.shape.seconds / 60,
        windows=len(windows),
        lost_windows=sum(uplink.lost for uplink in uplinks),
        restarts=sum(uplink.sequence != (last.sequence + 1) % SEQUENCES for last, uplink in pairwise(uplinks)),
        mismatches=sum(not _agrees(uplink, plan, from_sensor, index) for index, uplink in enumerate(uplinks)),
        budget=_seconds(plan, np.sum([uplink.counts for uplink in uplinks], axis=0)),
        budget_from_sensor=_seconds(plan, plan.layout.count(from_sensor.labels.tolist())),
        budget_from_recording=_seconds(plan, plan.layout.count(from_recording.tolist())),
        label_agreement=float(np.mean(run.labels == from_recording)) if model.head else None,
        battery=estimate_battery(plan, cycles, power or Power()),
        payloads=[payload.hex() for payload in run.payloads],
    )


def _collect(emulated: EmulatedCollar, plan: CollarPlan, windows: int, on_window: Callable[[int, int], object]) -> _Run:
    payloads: list[bytes] = []
    progress, deadline = 0, time.monotonic() + _PATIENCE_S
    with open_link(emulated.url) as link:
        while len(payloads) < windows // plan.period_windows:
            for frame in link.receive():
                if frame.kind == FrameKind.FAULT:
                    raise DeviceFault(frame.body)
                payloads.append(frame.body)
            if (done := emulated.window_count()) > progress:
                progress, deadline = done, time.monotonic() + _PATIENCE_S
                on_window(min(done, windows), windows)
            if time.monotonic() > deadline:
                raise DeviceError(f"the emulated collar stopped after {progress:,} windows")
    return _Run(payloads[: windows // plan.period_windows], emulated.labels()[:windows], emulated.delivered())


def _agrees(uplink: Uplink, plan: CollarPlan, expected: Answers, period: int) -> bool:
    chosen = slice(period * plan.period_windows, (period + 1) * plan.period_windows)
    labels = tuple(expected.labels[chosen].tolist())
    if uplink.lost or len(labels) != uplink.windows:
        return False
    if uplink.vector is not None:
        return uplink.vector.tobytes() == expected.vectors[chosen].tobytes()
    return uplink.counts == plan.layout.count(labels) and uplink.labels in ((), labels)


def _seconds(plan: CollarPlan, counts: "Array | tuple[int, ...]") -> dict[str, float]:
    model = plan.layout.model
    names = model.classes if model.head else ()
    return {name: round(float(counts[index]) * model.shape.seconds, 6) for index, name in enumerate(names)}
