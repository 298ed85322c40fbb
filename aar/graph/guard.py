"""Notices windows that a model cannot judge, from a few integer statistics that do not depend on the model.

A window's profile is PROFILE small numbers:

    0 to 2   the mean acceleration along x, y and z, 32 to 1 g
    3        the length of that mean, 32 to a doubling
    4        how much the accelerometer moves: its mean absolute deviation, 8 to a doubling
    5        how quickly: the mean absolute step from sample to sample over that deviation, 16 to a doubling
    6, 7     the same two of the gyroscope, at half the weight; constant with none
"""

import numpy as np

from aar.arrays import Array
from aar.io.record import Record
from aar.sensor import ACCELEROMETER

FLAGS = ("", "frozen", "turned", "unfamiliar")
PROFILE, POSTURE = 8, 3
# One odd window may be a leap or a shake. A window is flagged if most of so many around it are odd.
SPAN = 7
HISTORY = 15  # windows that a state remembers, which is a SPAN around the longest delay

_QUIET = 4  # counts added to a mean deviation, so that sensors of unlike noise look alike at rest
_BATCH_VALUES = 1 << 20


def log2_sixteenths(x: Array) -> Array:
    """16 log2(x) for whole numbers from 16 up, in straight lines between the powers of two."""
    fraction, exponent = np.frexp(x)
    return np.asarray(16 * (exponent - 2) + (32 * fraction).astype(np.int32))


def profiles(windows: Array, channels: tuple[str, ...]) -> tuple[Array, Array]:
    """Each window's profile, int16 [n, PROFILE], and whether all of its accelerometer's readings stand still."""
    size = max(1, _BATCH_VALUES // (windows.shape[1] * windows.shape[2]))
    parts = [_profiles(windows[first : first + size], channels) for first in range(0, len(windows), size)]
    return np.concatenate([profile for profile, _ in parts]), np.concatenate([still for _, still in parts])


def _profiles(windows: Array, channels: tuple[str, ...]) -> tuple[Array, Array]:
    x, steps = np.ascontiguousarray(windows.swapaxes(1, 2), np.int32), windows.shape[1]
    means = (x.sum(axis=2, dtype=np.int64) // steps).astype(np.int32)
    deviations, changes = np.abs(x - means[:, :, None]).sum(axis=2), np.abs(np.diff(x, axis=2)).sum(axis=2)
    posture = means @ np.equal.outer(channels, ACCELEROMETER).astype(np.int64)
    columns = [*(posture >> 6).T, log2_sixteenths(np.square(posture >> 2).sum(axis=1) + 16)]
    accelerometer = np.isin(channels, ACCELEROMETER)
    for weight, axes in enumerate((accelerometer, ~accelerometer)):
        deviation, change = (
            log2_sixteenths((v[:, axes] // steps + _QUIET).sum(axis=1) + 16) for v in (deviations, changes)
        )
        columns += [deviation >> 1 + weight, change - deviation >> weight]
    still = changes[:, accelerometer if accelerometer.any() else ~accelerometer].sum(axis=1) == 0
    return np.stack(columns, axis=1).astype(np.int16), still


class Region(Record):
    """The profiles whose columns from `first` on are within `radius` of a centre, by the sum of their differences."""

    centres: Array  # int16 [n, columns]
    first: int
    radius: int
    flag: int  # of a profile outside it: an index into FLAGS

    def distances(self, profile: Array) -> Array:
        columns = profile[:, self.first : self.first + self.centres.shape[1]].astype(np.int32)
        nearest = np.full(len(profile), 2**31 - 1)
        for centre in self.centres:
            np.minimum(nearest, np.abs(columns - centre).sum(axis=1), out=nearest)
        return nearest


class Guard(Record):
    """A window is odd if it stands still, or lies outside one of the regions."""

    frozen: bool = True  # off for loggers so coarse that a resting animal repeats one reading
    regions: tuple[Region, ...] = ()

    def odd(self, windows: Array, channels: tuple[str, ...]) -> Array:
        """Whether each window is odd in the way of each flag: bool [n, 3]."""
        profile, still = profiles(windows, channels)
        odd = np.zeros((len(windows), len(FLAGS) - 1), bool)
        odd[:, 0] = still & self.frozen
        for region in self.regions:
            odd[:, region.flag - 1] |= region.distances(profile) > region.radius
        return odd


def histories(odd: Array, places: Array) -> Array:
    """For each window and test, bit k says that the window k back was odd. `places` count from a sequence's start."""
    bits = np.zeros(odd.shape, np.int16)
    for back in range(min(HISTORY, len(odd))):
        bits[back:] |= (odd[: len(odd) - back] & (places[back:, None] >= back)).astype(np.int16) << back
    return bits


def flags_of(history: Array, seen: Array, lag: Array) -> Array:
    """The flag of the window `lag` back, once `seen` have come. The span is centred on it as far as the lag allows."""
    newest = np.maximum(lag - SPAN // 2, 0)
    votes = np.bitwise_count(history >> newest[:, None] & (1 << SPAN) - 1)
    fails = 2 * votes > np.minimum(seen - newest, SPAN)[:, None]
    fails[:, 0] = history[:, 0] >> lag & 1
    return np.asarray(np.where(fails.any(axis=1), fails.argmax(axis=1) + 1, 0), np.uint8)
