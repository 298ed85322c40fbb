"""Recordings as motion for the emulated sensor, with the windows that a PC cuts from the same stretch."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.signal import resample_poly

from aar.arrays import Array
from aar.dataset.audit import Audit
from aar.dataset.cleaning.resampling import resampled
from aar.dataset.cutting import Cutter
from aar.dataset.loading import read_recordings
from aar.dataset.recording import Recording, is_synthetic
from aar.dataset.sources import open_dataset
from aar.errors import DataError
from aar_firmware.sampling import AXES, Sampling

_OVERSAMPLING = 16  # enough for straight lines between the points
_SPARE_S = 20


@dataclass(frozen=True)
class _Stretch:
    """Whole windows from one segment."""

    animal: str
    windows: Array
    motion: Array  # [n, channels] in g and degrees a second, with a margin after the last window
    spacing: float  # rows of `motion` in one of the model's samples


@dataclass(frozen=True)
class Stimulus:
    """Segments are cut to whole windows and joined, so the collar's windows are the PC's."""

    windows: Array  # int16, [n, steps, channels]
    samples: Array  # [n, 6] in g and degrees a second, at the sensor's rate
    animals: tuple[str, ...]

    @property
    def synthetic(self) -> bool:
        return any(map(is_synthetic, self.animals))


def read_stimulus(
    data: Path,
    sampling: Sampling,
    windows: int,
    animal: str | None = None,
    sensor_hz: float | None = None,
    spare_windows: int = 0,
) -> Stimulus:
    """The first `windows` of `data`, or all that it has, for a sensor that really runs at `sensor_hz`.

    The last stretch is mirrored for `spare_windows` and some seconds more, as a collar reads on before it answers.
    """
    stretches = list(_stretches(data, sampling, windows, animal))
    if not stretches:
        whose = f" of the animal {animal!r}" if animal else ""
        raise DataError(f"{data} has no recording{whose} as long as one window, {sampling.shape.seconds:g} s")
    shape, sensor_hz = sampling.shape, sensor_hz or sampling.sensor_hz
    ends = np.cumsum([len(stretch.windows) for stretch in stretches]) * shape.steps
    seconds = ends[-1] / shape.rate_hz + spare_windows * shape.seconds + _SPARE_S
    count = round(seconds * sensor_hz) + 2 * sampling.lead
    places = (np.arange(count) - sampling.lead) * shape.rate_hz / sensor_hz  # in the model's samples
    samples = np.zeros((count, len(AXES)))
    rows = np.split(np.arange(count), np.searchsorted(places, ends[:-1] - 0.5))
    for stretch, start, chosen in zip(stretches, [0, *ends], rows, strict=False):
        at = (places[chosen] - start) * stretch.spacing * _OVERSAMPLING
        for axis, values in zip(sampling.axes, stretch.motion.T, strict=True):
            samples[chosen, axis] = _between(values, at)
    imu = sampling.imu
    limits = np.repeat([0.999 * imu.range_g, imu.gyroscope.range_dps if imu.gyroscope else 0], 3)
    animals = tuple(dict.fromkeys(stretch.animal for stretch in stretches))
    return Stimulus(np.concatenate([s.windows for s in stretches]), samples.clip(-limits, limits), animals)


def _between(values: Array, at: Array) -> Array:
    """The band-limited signal through `values`, mirrored after their end."""
    mean = values.mean(dtype=np.float64)
    dense = mean + resample_poly(values - mean, _OVERSAMPLING, 1, padtype="edge")
    last = len(dense) - 1
    return np.asarray(np.interp(last - abs(at.clip(0) % (2 * last) - last), np.arange(len(dense)), dense))


def _stretches(data: Path, sampling: Sampling, wanted: int, animal: str | None) -> Iterator[_Stretch]:
    for recording in read_recordings(open_dataset(data), Audit()):
        if animal in (None, recording.animal):
            for segment in recording.segments:
                if stretch := _stretch(recording, segment, sampling, wanted):
                    wanted -= len(stretch.windows)
                    yield stretch
                if not wanted:
                    return


def _stretch(recording: Recording, segment: slice, sampling: Sampling, most: int) -> _Stretch | None:
    shape, cutter, sensor_hz = sampling.shape, Cutter(sampling.shape), sampling.sensor_hz
    needed = round((most + 1) * shape.seconds * 1.1 * recording.rate_hz)
    rows = slice(segment.start, min(segment.stop, segment.start + needed))
    recording = replace(recording.take(rows), after_gap=recording.after_gap[rows])
    fitted = cutter.fitted(recording)
    starts = np.arange(min(most, len(fitted) // shape.steps)) * shape.steps
    if not len(starts):
        return None
    source = resampled(recording, min(recording.rate_hz, sensor_hz))  # the chip filters what it cannot carry
    middle = len(fitted) // 2
    spacing = float(np.interp(fitted.time[middle], source.time, np.arange(len(source)))) / middle
    motion = source.values[:, [source.channels.index(channel) for channel in shape.channels]]
    return _Stretch(recording.animal, cutter.samples(fitted, starts, Audit()), motion, spacing)
