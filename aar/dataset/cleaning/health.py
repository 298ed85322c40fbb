"""Checks that readings are those of a working sensor in the stated units."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from aar.arrays import Array
from aar.dataset.audit import Audit, listed
from aar.dataset.description import Units, toml
from aar.dataset.recording import Recording, changes, counting, runs
from aar.dataset.units import STANDARD_GRAVITY
from aar.errors import DataError
from aar.sensor import ACCELEROMETER, GYROSCOPE

# A range set one step wrong gives 0.5 or 2 g. A cow that shakes its head holds 1.45 g for seconds.
MIN_GRAVITY_G, MAX_GRAVITY_G = 0.62, 1.68
MAX_TURN_DPS = 4000  # the widest range of common gyroscopes
SUSTAINED_SECONDS = 10
MIN_JUDGED_SECONDS = 3  # for weak gravity, which a jump or a fall also gives

_UNSIGNED = (
    "From the sensor's data sheet, state under [units] in a dataset.toml what it reads at 0 g (zero), "
    "and its unit (accelerometer) or how many counts make 1 g (counts_per_g)."
)
_MOVING = {ACCELEROMETER: 0.1, GYROSCOPE: 10.0}  # a spread beside which no working axis stays constant


@dataclass(frozen=True)
class _WrongGravity:
    file: str
    animal: str
    reads_g: float
    filtered: bool  # nothing steady is left: gravity was taken out
    unsigned: bool
    start: str
    stop: str


class Health:
    """Looks at one recording after another, and then names every faulty file at once."""

    def __init__(self, units: Units, audit: Audit) -> None:
        self._check_units, self._audit = units.check, audit
        self._check_turning = not (units.gyroscope or units.counts_per_dps)
        # A table in g is tidy, and so in degrees. Loggers that give other units often give radians.
        self._may_be_radians = units.accelerometer not in (None, "g") or bool(units.counts_per_g)
        self._may_be_counts = bool(units.counts_per_g)
        self._turning: Counter[bool] = Counter()  # samples, by whether they turn too little
        self._wrong_gravity: list[_WrongGravity] = []
        self._right_gravity: set[str] = set()
        self._stuck: dict[str, set[tuple[str, str]]] = defaultdict(set)  # files and animals, by channel
        self._alive: dict[str, set[str]] = defaultdict(set)  # files, by channel

    @property
    def sound(self) -> bool:
        return not self._wrong_gravity

    def checked(self, recording: Recording) -> Recording:
        """The recording without the stretches in which its sensor was off or stuck."""
        has_accelerometer = recording.channels[:3] == ACCELEROMETER
        if has_accelerometer:
            recording = self._without_silence(recording)
        if len(recording) and has_accelerometer and self._check_units:
            self._check_gravity(recording)
            if len(recording.channels) == 6 and self._check_turning:
                self._check_gyroscope(recording)
        return self._without_stuck_axes(recording) if len(recording) else recording

    def finish(self) -> None:
        if self._wrong_gravity:
            raise DataError(_gravity_message(self._wrong_gravity, self._right_gravity))
        if self._may_be_radians and self._turning[True] > self._turning[False]:
            raise DataError(
                "The gyroscope reads far too little for the movement, as if it were in rad/s. "
                'State its unit, rad/s or deg/s, in a dataset.toml:\n[units]\ngyroscope = "rad/s"'
            )
        for channel, places in self._stuck.items():
            if alive := self._alive[channel]:
                files, animals = (sorted(set(names)) for names in zip(*places, strict=True))
                line = f"exclude = {toml(files)}" if alive.isdisjoint(files) else f"exclude_animals = {toml(animals)}"
                raise DataError(
                    f"{channel} is stuck at one value while the other axes move, for {listed(animals)} in "
                    f"{listed(files)}. Leave that out, at the top of dataset.toml:\n{line}"
                )
            self._audit.note("Axes that never change in any recording", channel)

    def _without_silence(self, recording: Recording) -> Recording:
        zero = (recording.values[:, 0] == 0) & (recording.values[:, 1] == 0) & (recording.values[:, 2] == 0)
        if not zero.any():
            return recording
        _, lengths = runs(changes(zero))
        zero &= np.repeat(lengths > max(recording.rate_hz, 2), lengths)
        self._audit.drop("an accelerometer that reads only zeros", zero.sum(), recording.file)
        return recording.without(zero)

    def _check_gravity(self, recording: Recording) -> None:
        """Judge runs of seconds that are alike. A brief odd one is movement, unless the whole recording is odd."""
        first, lengths, steady, magnitude = _seconds(recording)
        # Movement adds to the magnitude but cancels in the mean, so each serves for one limit.
        odd = (steady > MAX_GRAVITY_G).astype(int) - (magnitude < MIN_GRAVITY_G)
        reading = np.where(odd > 0, steady, magnitude)
        mostly_odd = np.average(odd != 0, weights=lengths) > 0.5
        if mostly_odd and odd.max() < 1 and len(recording) < MIN_JUDGED_SECONDS * recording.rate_hz:
            remark = f"Gravity reads {np.median(reading):.2g} g, in too short a recording to judge"
            self._audit.note(remark, recording.file)
            return
        begins, counts = runs(changes(odd) | recording.after_gap[first])
        samples, opens = np.add.reduceat(lengths, begins), recording.after_gap[first[begins]]
        whole_segment = opens & np.roll(opens, -1)
        long = samples >= np.where(whole_segment, MIN_JUDGED_SECONDS, SUSTAINED_SECONDS) * max(recording.rate_hz, 1)
        sound = np.repeat((odd[begins] == 0) & long, counts)
        if sound.any() or not mostly_odd:
            self._right_gravity.add(recording.file)
        faulty = np.flatnonzero(np.repeat((odd[begins] != 0) & (long | (mostly_odd and not sound.any())), counts))
        for part in filter(len, np.split(faulty, np.flatnonzero(np.diff(np.cumsum(sound)[faulty])) + 1)):
            start, stop = map(
                recording.clock.written, recording.time[[first[part[0]], (first + lengths - 1)[part[-1]]]]
            )
            reads_g = float(np.median(reading[part]))
            filtered = bool(np.median(steady[part]) < 0.6 * reads_g)
            unsigned = is_unsigned(float(recording.values[:, :3].min()), reads_g)
            fault = _WrongGravity(recording.file, recording.animal, reads_g, filtered, unsigned, start, stop)
            self._wrong_gravity.append(fault)

    def _check_gyroscope(self, recording: Recording) -> None:
        """On a collar, each g of shaking comes with well over 15 degrees a second of turning."""
        thinned = recording.values[:: len(recording) // 20_000 + 1]
        whole = self._may_be_counts and thinned[:, 3:].any() and not (thinned[:, 3:] % 1).any()
        if whole or np.mean(abs(thinned[:, 3:]) > MAX_TURN_DPS) > 0.01:
            raise DataError(
                f"{recording.file}: the gyroscope's readings look like raw counts, not deg/s. Under [units] in a "
                "dataset.toml, state counts_per_dps from its data sheet, or its unit as gyroscope (mdeg/s or deg/s)."
            )
        jolts, turns = np.split(np.abs(np.diff(thinned, axis=0)).sum(axis=0) / len(thinned), 2)
        if jolts.mean() > 0.02 and turns.any():
            too_little = bool(turns.mean() < 15 * jolts.mean())
            self._turning[too_little] += len(recording)
            if too_little:
                self._audit.note(
                    "The gyroscope reads too little for deg/s; check `gyroscope` under [units]. See", recording.file
                )

    def _without_stuck_axes(self, recording: Recording) -> Recording:
        stuck = np.zeros(len(recording), bool)
        shortest = max(round(SUSTAINED_SECONDS * recording.rate_hz), 50)
        for index, channel in enumerate(recording.channels):
            sensor = ACCELEROMETER if channel in ACCELEROMETER else GYROSCOPE
            axes, values = recording.values[:, index // 3 * 3 :][:, :3], recording.values[:, index]
            self._note_clipping(values, channel, recording.file)
            new = changes(values)
            if new[1:].any():
                self._alive[channel].add(recording.file)
            if len(new) - np.count_nonzero(new) < shortest - 1:
                continue
            first, lengths = runs(new)
            for start, length in zip(first[lengths >= shortest], lengths[lengths >= shortest], strict=True):
                others = np.delete(axes[start : start + length], index % 3, axis=1).std(axis=0, dtype=np.float64)
                if len(first) == 1 and others.max() > _MOVING[sensor] / 2:
                    self._stuck[channel].add((recording.file, recording.animal))
                elif others.max() > _MOVING[sensor] and others.min() > _MOVING[sensor] / 100:
                    stuck[start : start + length] = True
        self._audit.drop("an axis stuck at one value while the others move", stuck.sum(), recording.file)
        return recording.without(stuck)

    def _note_clipping(self, values: Array, channel: str, file: str) -> None:
        peak = max(values.max(), -values.min())
        smallest_range = 1.9 if channel in ACCELEROMETER else 120
        if peak > smallest_range and np.count_nonzero(abs(values) > 0.999 * peak) >= max(5, len(values) / 1000):
            self._audit.note("Readings are clipped at the end of the sensor's range in", file)


def _seconds(recording: Recording) -> tuple[Array, Array, Array, Array]:
    """For each second: its first sample, its length, the size of its mean acceleration, and the mean size."""
    first, lengths = runs(counting(runs(recording.after_gap)[1]) % max(round(recording.rate_hz), 1) == 0)
    acceleration = recording.values[:, :3]
    steady = np.linalg.norm(np.add.reduceat(acceleration, first), axis=1) / lengths
    magnitude = np.add.reduceat(np.sqrt(np.einsum("ij,ij->i", acceleration, acceleration)), first) / lengths
    return first, lengths, steady, magnitude


def _gravity_message(faults: list[_WrongGravity], right: set[str]) -> str:
    files = sorted({fault.file for fault in faults})
    typical = float(np.median([fault.reads_g for fault in faults]))
    lines = [f"Gravity should read 1 g, but reads {typical:.3g} g in {len(files)} file{'s' * (len(files) > 1)}."]
    if all(fault.filtered for fault in faults):
        lines += [
            f"Files: {listed(files)}",
            "Gravity seems to be filtered out. Use the raw acceleration, as a collar does.",
        ]
        return "\n".join([*lines, "To go on without it, say so in dataset.toml:", "[units]", "check = false"])
    if all(fault.unsigned for fault in faults):
        lines += [
            f"Files: {listed(files)}",
            "No axis ever reads near zero, so zero may lie in the middle of the range.",
        ]
        return "\n".join([*lines, _UNSIGNED])
    if not right and 2 * sum(0.75 * typical <= fault.reads_g <= 1.33 * typical for fault in faults) > len(faults):
        lines += [f"Files: {listed(files)}", "State the unit in a dataset.toml beside them, and give that as the data:"]
        return "\n".join([*lines, "[units]", unit_line(typical)])
    lines.append("The sensor's range or unit was probably wrong. Rescale them in dataset.toml:")
    whole: dict[float, set[str]] = defaultdict(set)
    for fault in faults:
        if fault.file not in right:
            whole[_correction(fault.reads_g)].add(fault.file)
    for factor, names in whole.items():
        lines += [
            "[[rescale]]",
            "files = [",
            *(f"  {toml(name)}," for name in sorted(names)),
            "]",
            f"accelerometer = {factor:.6g}",
        ]
    for fault in [fault for fault in faults if fault.file in right][:20]:
        lines += ["[[rescale]]", f"files = {toml(fault.file)}", f"animal = {toml(fault.animal)}"]
        lines += [f"start = {fault.start}", f"stop = {fault.stop}", f"accelerometer = {_correction(fault.reads_g):.6g}"]
    return "\n".join([*lines, "# Or leave them out, at the top of dataset.toml:", f"# exclude = {toml(files)}"])


def is_unsigned(least: float, reads_g: float) -> bool:
    """Whether every reading is far above zero, as from a converter whose zero is in the middle of its range."""
    return least > max(reads_g / 8, 0.5)


def unit_line(reads_g: float) -> str:
    """The line under [units] for recordings in which gravity reads `reads_g`."""
    factor = _correction(reads_g)
    if factor == 1 / STANDARD_GRAVITY:
        return 'accelerometer = "m/s2"'
    if abs(reads_g / 1000 - 1) < 0.1:
        return 'accelerometer = "mg"  # or, for raw counts, counts_per_g = 1024'
    return f"counts_per_g = {1 / factor:g}  # as the sensor's data sheet gives it"


def _correction(reads_g: float) -> float:
    """The likeliest factor that brings gravity to 1 g: a change of range, of unit, or else the plain ratio."""
    usual = [1 / STANDARD_GRAVITY, STANDARD_GRAVITY, 1e-3, 1e3, *(2.0**power for power in range(-15, 5))]
    reads_g = max(reads_g, 1e-9)
    factor = min(usual, key=lambda factor: abs(np.log(factor * reads_g)))
    return factor if abs(np.log(factor * reads_g)) < 0.2 else float(f"{1 / reads_g:.3g}")
