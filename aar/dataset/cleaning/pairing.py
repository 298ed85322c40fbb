"""An accelerometer and a gyroscope that each keep their own rate, brought onto the accelerometer's."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from aar.arrays import Array
from aar.dataset.audit import Audit
from aar.dataset.cleaning.resampling import resampled
from aar.dataset.recording import Recording, Rows
from aar.sensor import ACCELEROMETER, GYROSCOPE

INCOMPLETE = "rows with a missing time or reading"

_MAX_READING = 1e9
_MAX_LONE_ROWS = 0.02  # a share; so few rows with one sensor are losses, not a second rate
_SET_BACK_SECONDS = 2.0


def by_sensor(rows: Rows, audit: Audit) -> list[Rows]:
    """The complete rows; or, if many hold only one sensor, the accelerometer's rows and any of the gyroscope's."""
    present = np.array([abs(channel) < _MAX_READING for channel in rows.values.T])
    sensors: Array = present.reshape(-1, 3, len(rows)).min(axis=1)
    complete, usable = sensors.min(axis=0), sensors.max(axis=0)
    if (usable & ~complete).mean() <= _MAX_LONE_ROWS or not sensors[0].any():
        audit.drop(INCOMPLETE, len(rows) - complete.sum(), rows.file)
        return [rows if complete.all() else rows.take(complete)] if complete.any() else []
    audit.drop(INCOMPLETE, len(rows) - usable.sum(), rows.file)
    halves = zip((ACCELEROMETER, GYROSCOPE), np.hsplit(rows.values, 2), sensors, strict=True)
    return [replace(rows, channels=names, values=values).take(has) for names, values, has in halves if has.any()]


def with_gyroscope(
    accelerometer: Iterable[Recording], gyroscope: Iterable[Recording], audit: Audit
) -> Iterator[Recording]:
    """The accelerometer's samples, where the gyroscope was running too, with its readings at those times."""
    waiting: dict[tuple[str, int], list[Recording]] = defaultdict(list)
    unread = _by_pass(gyroscope)
    for key, recording in _by_pass(accelerometer):
        halves = waiting[key]
        while not (halves and halves[-1].time[-1] >= recording.time[-1]) and (following := next(unread, None)):
            its_key, half = following
            waiting[its_key].append(resampled(half, recording.rate_hz) if half.rate_hz > recording.rate_hz else half)
        turning = np.full((len(recording), 3), np.nan, np.float32)
        for half in halves:
            _interpolate(half, recording.time, turning)
        alone = np.isnan(turning[:, 0])
        audit.drop("times without a reading of the gyroscope", alone.sum(), recording.file)
        halves[:] = [half for half in halves if half.time[-1] > recording.time[-1]]
        if not alone.all():
            values = np.hstack([recording.values, turning])
            yield replace(recording, channels=recording.channels + GYROSCOPE, values=values).without(alone)


def _by_pass(recordings: Iterable[Recording]) -> Iterator[tuple[tuple[str, int], Recording]]:
    """Each with its animal and how often its clock has been set back, since equal times may be different moments."""
    ends: dict[str, float] = {}
    passes: Counter[str] = Counter()
    for recording in recordings:
        passes[recording.animal] += int(recording.time[0] < ends.get(recording.animal, -np.inf) - _SET_BACK_SECONDS)
        ends[recording.animal] = recording.time[-1]
        yield (recording.animal, passes[recording.animal]), recording


def _interpolate(half: Recording, time: Array, turning: Array) -> None:
    period = 1 / half.rate_hz
    for segment in half.segments:
        known = half.time[segment]
        within = slice(*np.searchsorted(time, [known[0] - period / 2, known[-1] + period]))
        for axis in range(3):
            turning[within, axis] = np.interp(time[within], known, half.values[segment, axis])
