"""How the same behaviour differs between animals, collars and sensors."""

import numpy as np
from scipy.spatial.transform import Rotation

from aar.arrays import Array
from aar.sensor import ACCELEROMETER, GYROSCOPE

VIGOUR = 0.3  # the standard deviation of a factor's logarithm
TURN_DEGREES = 12  # the root mean square
NOISE = 6  # counts at most: about 3 mg, as in an accelerometer's cheapest mode
FADED = 0.1  # the share of excerpts in which each of two sensors is turned down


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
