"""Finds the sensor's even sampling behind time stamps that jitter, repeat, come in bursts or run backwards."""

from dataclasses import dataclass, fields, replace
from typing import Literal

import numpy as np

from aar.arrays import Array
from aar.clocks import DAY, Clock
from aar.dataset.audit import Audit
from aar.dataset.recording import Recording, Rows, changes, counting, runs
from aar.dataset.units import SECONDS
from aar.errors import DataError
from aar.windows import MAX_RATE_HZ

MIN_RATE_HZ = 0.01  # leg loggers often take one sample a minute
MIN_UNSTATED_RATE_HZ = 1.0  # from plain numbers, since 0.2 Hz in seconds is also 200 Hz in milliseconds
MAX_FILLED = 2  # missing samples in a row that are interpolated; more make a gap
MAX_RESTARTS = 2_000  # of the clock, in one animal's rows

_USUAL_RATES_HZ = np.array(
    [1, 2, 4, 5, 8, 10, 12, 12.5, 13, 15, 16, 20, 25, 26, 30, 32, 40, 50, 52, 60, 64, 80, 100, 104, 128, 200, 208, 400]
)
_MAX_SET_BACK = 3660  # seconds: the end of summer time
_SPAN = 500  # samples over which the rate is checked


@dataclass(frozen=True)
class _Stamping:
    period: float  # seconds from one time stamp to the next
    # exact: the stamps show a missing sample; jittery: they do not; batched: several samples share one
    kind: Literal["exact", "jittery", "batched"]
    max_step: float  # seconds; a longer one is a gap


def nominal_rate(measured_hz: float) -> float:
    """The setting that a sensor running at `measured_hz` most likely had."""
    nearest = float(_USUAL_RATES_HZ[np.argmin(abs(_USUAL_RATES_HZ - measured_hz))])
    return nearest if abs(nearest / measured_hz - 1) < 0.02 else float(f"{measured_hz:.3g}")


def past_midnight(time_of_day: Array, previous: float = 0.0) -> Array:
    """Seconds from the first midnight, for rows that follow one at `previous`.

    A time of day that goes back is on the next day, unless summer time or a few late rows explain it.
    """
    steps = np.diff(time_of_day)
    onward = -1 if (steps < 0).sum() > 3 * (steps > 0).sum() else 1  # the newest row may come first
    if len(steps) > 100 and np.mean(onward * steps < -_MAX_SET_BACK) > 0.05:  # shuffled rows tell no days
        return time_of_day
    days = np.cumsum(np.append(0, (onward * steps < -_MAX_SET_BACK) * 1 - (onward * steps > DAY - 60))) * onward
    time = time_of_day + DAY * (days - days.min())
    return np.asarray(time + DAY * max(np.ceil((previous - _MAX_SET_BACK - time[0]) / DAY), 0))


def in_time_order(rows: Rows, audit: Audit) -> list[Rows]:
    """Sort the rows, but keep apart what came before and after the clock was set back."""
    steps = np.diff(rows.time)
    backward = steps < 0
    if not backward.any():
        return [_without_doubles(rows, audit)]
    reversed_ = backward.sum() > 3 * (steps > 0).sum()
    restarts = np.flatnonzero(steps < -6 * np.median(abs(steps[steps != 0]))) + 1
    ordered = (
        np.argsort(rows.time, kind="stable")
        if not reversed_
        else len(rows) - 1 - np.argsort(rows.time[::-1], kind="stable")
    )
    # Sorting is right unless it would deal two passes over the same times into each other.
    if reversed_ or backward.mean() > 0.25 or not len(restarts) or _merely_moved(ordered, restarts):
        audit.note("Rows were put in order of time", rows.file)
        return [_without_doubles(rows.take(ordered), audit)]
    if len(restarts) > MAX_RESTARTS:
        raise DataError(
            f"{rows.file}: the time of {rows.animal} jumps back {len(restarts):,} times. "
            "Check that the right columns are read as time and as animal."
        )
    audit.note("Time jumps back, and no window spans the jump", rows.file)
    parts = np.split(np.arange(len(rows)), restarts)
    return [_without_doubles(rows.take(part[np.argsort(rows.time[part], kind="stable")]), audit) for part in parts]


def evenly_sampled(passes: list[Rows], stated_hz: float | None, audit: Audit) -> list[Recording]:
    """One recording for each pass of the clock, all at the rate that they show together."""
    steps = np.concatenate([np.diff(rows.time) for rows in passes]) if passes else np.zeros(0)
    if not (steps > 0).any():
        if len(steps) > _SPAN:
            raise DataError(f"{passes[0].file}: all rows of {passes[0].animal} have the same time. Is it rounded?")
        for rows in passes:
            audit.drop("too few to tell the rate", len(rows), rows.file)
        return []
    stamping = _stamping(steps)
    starts = [np.diff(rows.time, prepend=-np.inf) > stamping.max_step for rows in passes]
    rate_hz = _rate(passes, starts, stamping)
    _check_rate(rate_hz, stated_hz, passes[0])
    recordings = []
    for rows, after_gap in zip(passes, starts, strict=True):
        parts = {field.name: getattr(rows, field.name) for field in fields(rows)}
        recording = Recording(**parts, rate_hz=rate_hz, after_gap=after_gap, max_step=stamping.max_step)
        recording = _at_one_rate(recording, stamping, audit)
        if len(recording):
            recordings.append(_filled(recording, audit) if stamping.kind == "exact" else _spread(recording, stamping))
    return recordings


def _merely_moved(ordered: Array, restarts: Array) -> bool:
    passes = np.searchsorted(restarts, ordered, side="right")
    return bool(changes(passes).sum() <= 4 * (len(restarts) + 1) and len(restarts) < len(ordered) / 4)


def _without_doubles(rows: Rows, audit: Audit) -> Rows:
    """Drop rows written twice. Where many samples share a stamp, a still animal repeats rows by itself."""
    same_time = np.flatnonzero(rows.time[1:] == rows.time[:-1])
    doubles = same_time[(rows.values[same_time] == rows.values[same_time + 1]).all(axis=1)] + 1
    if not len(doubles) or (len(doubles) < 0.9 * len(same_time) and len(same_time) > 0.2 * len(rows)):
        return rows
    if len(same_time) > 0.7 * len(rows):
        return rows
    audit.drop("rows written twice", len(doubles), rows.file)
    return rows.take(np.delete(np.arange(len(rows)), doubles))


def _stamping(steps: Array) -> _Stamping:
    usual = float(np.median(steps))
    long = steps > 2.5 * usual
    if long.any():
        pause = float(np.median(steps[long]))
        burst = steps[~long].sum() / (long.sum() + 1)
        # A logger that works in bursts records or sleeps for seconds. A packet arrives within a moment.
        packets = burst < min(pause / 2, 0.5) and (pause < 5 or usual < 0.002)
        if usual == 0 or (long.sum() >= 4 and packets):
            return _Stamping(pause, "batched", 1.8 * float(np.quantile(steps[long & (steps < 1.9 * pause)], 0.95)))
    periods = steps[~long] / usual
    if np.mean(periods < 0.1) > 0.1 and usual > 0.5:
        return _Stamping(usual, "batched", 1.8 * usual)
    skipping = np.mean(periods > 1.5)
    rounded = np.isclose(usual, (0.001, 0.01), rtol=0.001).any() and skipping < 0.03  # 99 Hz in hundredths skips stamps
    if np.mean(abs(periods - np.rint(periods).clip(1)) < 0.2) > 0.97 and skipping < 0.2 and not rounded:
        return _Stamping(usual, "exact", (MAX_FILLED + 1.5) * usual)
    return _Stamping(usual, "jittery", (MAX_FILLED + 1.5) * float(np.quantile(steps[steps < 6 * usual], 0.95)))


def _rate(passes: list[Rows], starts: list[Array], stamping: _Stamping) -> float:
    samples = seconds = 0.0
    for rows, after_gap in zip(passes, starts, strict=True):
        steps = np.diff(rows.time)
        within = ~after_gap[1:]
        if stamping.kind == "batched":
            # The first and the last batch of a segment may be partial.
            first, sizes = runs(np.diff(rows.time, prepend=-np.inf) > stamping.period / 3)
            whole = ~after_gap[first[:-1]] & ~after_gap[first[1:]]
            samples, seconds = samples + sizes[:-1][whole].sum(), seconds + np.diff(rows.time[first])[whole].sum()
        else:
            periods = np.rint(steps[within] / stamping.period).sum() if stamping.kind == "exact" else within.sum()
            samples, seconds = samples + periods, seconds + steps[within].sum()
    if not seconds:
        raise DataError(
            f"{passes[0].file}: the times of {passes[0].animal} are too coarse to tell the rate. "
            "Save them with seconds and their fractions."
        )
    return float(samples / seconds)


def _check_rate(rate_hz: float, stated_hz: float | None, rows: Rows) -> None:
    lowest = MIN_UNSTATED_RATE_HZ if rows.clock is Clock.ELAPSED else MIN_RATE_HZ
    if abs(rate_hz / stated_hz - 1) < 0.1 if stated_hz else lowest * 0.98 <= rate_hz <= MAX_RATE_HZ:
        return
    expected = f"the stated {stated_hz:g}" if stated_hz else f"{lowest:g} to {MAX_RATE_HZ:,}"
    rates = {unit: rate_hz / seconds for unit, seconds in SECONDS.items() if rows.clock is Clock.ELAPSED}
    ways = [
        f'unit = "{unit}" gives {hertz:.4g} Hz'
        for unit, hertz in rates.items()
        if (abs(hertz / stated_hz - 1) < 0.1 if stated_hz else 1 <= hertz <= MAX_RATE_HZ)
    ]
    raise DataError(
        f"{rows.file}: the times give {rate_hz:.4g} samples a second, not {expected}. If that is right, state it as "
        "rate_hz under [time] in dataset.toml. If they are not seconds, state their unit there "
        f"({', '.join(SECONDS)} for spreadsheet dates){': ' * bool(ways)}{', '.join(ways)}."
    )


def _at_one_rate(recording: Recording, stamping: _Stamping, audit: Audit) -> Recording:
    """Drop stretches whose samples come much faster or slower than the rest."""
    span = max(_SPAN, round(20 * stamping.period * recording.rate_hz))
    first, lengths = runs(counting(runs(recording.after_gap)[1]) % span == 0)
    seconds = recording.time[first + lengths - 1] - recording.time[first]
    pace = seconds * recording.rate_hz / np.maximum(lengths - 1, 1)
    odd = (lengths > span / 2) & ((pace < 0.8) | (pace > 1.3))
    if lengths[odd].sum() > 0.1 * len(recording):
        raise DataError(
            f"{recording.file}: the rate of {recording.animal} is not steady. Around time "
            f"{recording.clock.written(recording.time[first[odd][0]])} it is {recording.rate_hz / pace[odd][0]:.3g} "
            f"Hz, elsewhere {recording.rate_hz:.3g} Hz. Put each rate in a file of its own."
        )
    audit.drop("sampled at another rate than the rest of the file", lengths[odd].sum(), recording.file)
    return recording.without(np.repeat(odd, lengths))


def _filled(recording: Recording, audit: Audit) -> Recording:
    """Interpolate the odd missing sample."""
    steps = np.diff(recording.time)
    steps *= recording.rate_hz
    if not (steps >= 1.5)[~recording.after_gap[1:]].any():
        return recording
    periods = np.append(np.rint(steps), 1).clip(1, MAX_FILLED + 1)
    periods = np.where(np.roll(recording.after_gap, -1), 1, periods).astype(np.intp)
    # A late stamp, followed by an early one, is no missing sample.
    early = np.append(steps < 0.5, False)
    periods[np.roll(early, 1) | np.roll(early, -1)] = 1
    if periods.max() == 1:
        return recording
    audit.note(f"Up to {MAX_FILLED} missing samples in a row were interpolated in", recording.file)
    before, offset = np.repeat(np.arange(len(recording)), periods), counting(periods)
    filled = replace(recording.take(before), after_gap=recording.after_gap[before] & (offset == 0))
    new = np.flatnonzero(offset)
    share, after = offset[new] / periods[before[new]], before[new] + 1
    filled.time[new] += share * (recording.time[after] - filled.time[new])
    filled.values[new] += share[:, None] * (recording.values[after] - filled.values[new])
    return filled


def _spread(recording: Recording, stamping: _Stamping) -> Recording:
    """Give the samples of a batch their own times, from its stamp on."""
    if stamping.kind != "batched":
        return recording
    first, sizes = runs(np.diff(recording.time, prepend=-np.inf) > stamping.period / 3)
    stamps = recording.time[first]
    room = np.minimum(np.diff(stamps, append=np.inf), sizes / recording.rate_hz)
    return replace(recording, time=np.repeat(stamps, sizes) + counting(sizes) * np.repeat(room / sizes, sizes))
