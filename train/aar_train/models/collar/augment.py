"""How the same behaviour differs between animals, collars and sensors."""

import numpy as np
from scipy.spatial.transform import Rotation

from aar.arrays import Array
from aar.sensor import ACCELEROMETER, GYROSCOPE

VIGOUR, QUICK = 0.3, 0.6  # standard deviations of the logarithm of a factor on all movement, and on quick movement
RATTLE = 0.5  # noise at most, as a share of each channel's own movement
TURN_DEGREES = 12  # the root mean square
NOISE = 6  # counts at most: about 3 mg, as in an accelerometer's cheapest mode
FADED = 0.1  # the share of excerpts in which each of two sensors is turned down

_QUICK_STEPS_A_SECOND = 11  # smoothing over such steps parts quick movement from slow at about 3 Hz


def augmented(excerpts: Array, channels: tuple[str, ...], random: np.random.Generator) -> Array:
    """Float32 [count, windows, steps, channels] as int16 counts that another animal and collar might have given."""
    count, _, steps, _ = excerpts.shape
    samples = excerpts @ _turns(count, channels, random)[:, None]
    mean = np.full((1, steps), 1 / steps, np.float32) @ samples
    samples = (samples - mean) * _gains(count, channels, random)[:, None, None] + mean
    # One draw of noise serves all: they are too unlike for the network to notice.
    strength = NOISE * random.random((count, 1, 1, 1), np.float32) ** 2
    samples += strength * random.standard_normal(samples.shape[1:], np.float32)
    limits = np.iinfo(np.int16)
    return np.asarray(np.rint(samples).clip(limits.min, limits.max).astype(np.int16))


def loosened(excerpts: Array, rate_hz: float, random: np.random.Generator) -> Array:
    """As a looser or a tighter collar might have recorded them: it adds to quick movement or damps it, and rattles."""
    count, _, steps, _ = excerpts.shape
    gap, places = max(1, round(rate_hz / _QUICK_STEPS_A_SECOND)), np.arange(steps)
    before, after = (excerpts.take(places + shift, axis=2, mode="clip") for shift in (-gap, gap))
    quick = excerpts / 2 - (before + after) / 4
    excerpts = excerpts + quick * np.expm1(QUICK * random.standard_normal((count, 1, 1, 1), np.float32))
    averaging = np.full((1, steps), 1 / steps, np.float32)
    movement = np.sqrt(averaging @ np.square(excerpts - averaging @ excerpts))
    strength = RATTLE * random.random((count, 1, 1, 1), np.float32) ** 2 * movement
    return np.asarray(excerpts + strength * random.standard_normal(excerpts.shape[1:], np.float32))


def _turns(count: int, channels: tuple[str, ...], random: np.random.Generator) -> Array:
    """No two collars sit alike. A sensor that lacks an axis cannot be turned."""
    rotations = Rotation.from_rotvec(random.normal(0, TURN_DEGREES / 3**0.5, (count, 3)), degrees=True).as_matrix()
    turns = np.tile(np.eye(len(channels), dtype=np.float32), (count, 1, 1))
    for sensor in (ACCELEROMETER, GYROSCOPE):
        if set(sensor) <= set(channels):
            axes = np.array([channels.index(name) for name in sensor])
            turns[:, axes[:, None], axes] = rotations
    return turns


def _gains(count: int, channels: tuple[str, ...], random: np.random.Generator) -> Array:
    """Animals differ in vigour. And a sensor may be set to the wrong range, so neither should decide alone."""
    gains, gyroscope = random.lognormal(0, VIGOUR, (count, 1)), np.isin(channels, GYROSCOPE)
    if gyroscope.any() and not gyroscope.all():
        draw, left = random.random((2, count, 1))
        gains = gains * np.where(np.where(gyroscope, draw, 1 - draw) < FADED, left**2, 1)
    return np.asarray(gains, np.float32)
