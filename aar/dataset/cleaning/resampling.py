"""Changes of rate."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from aar.arrays import Array
from aar.dataset.recording import Recording
from aar.errors import DataError

SAME_RATE = 0.02  # a sensor's clock may be off by this share before its samples are resampled
MAX_UPSAMPLING = 10


def resampled(recording: Recording, rate_hz: float) -> Recording:
    """The recording at `rate_hz`, with nothing left above half of that rate to fold back."""
    if abs(rate_hz / recording.rate_hz - 1) < SAME_RATE:
        return recording
    if rate_hz > MAX_UPSAMPLING * recording.rate_hz * (1 + SAME_RATE):
        raise DataError(f"{recording.file} has {recording.rate_hz:.3g} Hz, far too few to give {rate_hz:g} Hz.")
    ratio = Fraction(recording.rate_hz / rate_hz).limit_denominator(100)
    parts = [_resampled_segment(recording, segment, ratio) for segment in recording.segments]
    time, values, state, after_gap = map(np.concatenate, zip(*parts, strict=True))
    return replace(recording, time=time, values=values, state=state, after_gap=after_gap, rate_hz=rate_hz)


def _resampled_segment(recording: Recording, segment: slice, ratio: Fraction) -> tuple[Array, Array, Array, Array]:
    from scipy.signal import resample_poly

    old = recording.take(segment)
    values = old.values
    if len(old) > 1:
        # The filter's phases differ slightly in gain, which would turn gravity into a faint hum.
        mean = values.mean(axis=0, dtype=np.float64).astype(np.float32)
        values = mean + resample_poly(
            values - mean, ratio.denominator, ratio.numerator, window=("kaiser", 8.0), padtype="edge"
        )
    at = np.arange(len(values)) * float(ratio)
    time = np.interp(at, np.arange(len(old) + 1), np.append(old.time, old.time[-1] + 1 / old.rate_hz))
    return time, values, old.state[(at + 1e-6).astype(np.intp)], at == 0
