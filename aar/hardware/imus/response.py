"""What a sensor would have made of recorded movement."""

from fractions import Fraction

import numpy as np

from aar.arrays import Array
from aar.hardware.imus.sensor import Sensor
from aar.sensor import ACCELEROMETER, COUNTS_PER_DPS, COUNTS_PER_G, WindowShape

_OVERSAMPLING = 16  # enough for the nearest point to stand for the one that the sensor would take
_BLOCK_VALUES = 1 << 18


def through_sensor(
    windows: Array, shape: WindowShape, sensor: Sensor, *, model_hz: float | None = None, seed: int = 0
) -> Array:
    """int16 `windows` of `shape`, [n, steps, channels], as a collar with `sensor` would give them to a model.

    They pass through the mode's filter, are clipped at its range, and gain its noise and rounding. The recording's own
    noise stays in them, so this errs on the noisy side. Errors of gain and offset are left out.

    Aliasing shows only in windows that are faster than the model (see `Sensor.shows_aliasing`). Give such windows
    with the slower `model_hz`, and they come back at that rate.
    """
    model_hz = model_hz or shape.rate_hz
    sensor.require(WindowShape(model_hz, shape.steps, shape.channels))
    random, steps = np.random.default_rng(seed), round(shape.seconds * model_hz)
    limit, noise = np.transpose([_limit_and_noise(sensor, channel, model_hz) for channel in shape.channels])
    result = np.empty((len(windows), steps, len(shape.channels)), np.int16)
    block = max(1, _BLOCK_VALUES // (shape.steps * len(shape.channels)))
    for start in range(0, len(windows), block):
        values = _filtered(windows[start : start + block].astype(np.float32), shape, sensor, model_hz)
        values = values.clip(-limit, limit)
        if model_hz != shape.rate_hz:
            values = _sampled(values, shape.rate_hz, sensor.rate_hz(model_hz), model_hz)[:, :steps]
        values += noise * random.standard_normal(values.shape, np.float32)
        result[start : start + block] = np.rint(values).clip(-32768, 32767)
    return result


def _filtered(values: Array, shape: WindowShape, sensor: Sensor, model_hz: float) -> Array:
    """Two equal poles, 3 dB down together at the cut-off. The cosine transform mirrors a window at its ends."""
    from scipy.fft import dct, idct

    if sensor.mode.filter_share is None:
        return values
    frequency = np.arange(shape.steps) * shape.rate_hz / (2 * shape.steps)
    gain = 1 / (1 + (2**0.5 - 1) * (frequency / (sensor.mode.filter_share * sensor.rate_hz(model_hz))) ** 2)
    return np.asarray(idct(dct(values, axis=1) * gain[:, None].astype(np.float32), axis=1))


def _sampled(values: Array, recorded_hz: float, sensor_hz: float, model_hz: float) -> Array:
    """The sensor takes points with no further filter. The collar's own filter then gives the model's rate."""
    from scipy.signal import resample_poly

    level = values.mean(axis=1, keepdims=True)
    dense = resample_poly(values - level, _OVERSAMPLING, 1, axis=1, padtype="reflect")
    taken = dense[:, np.arange(0, dense.shape[1] - 0.5, _OVERSAMPLING * recorded_hz / sensor_hz).round().astype(int)]
    ratio = Fraction(model_hz / sensor_hz).limit_denominator(1000)
    taken = np.pad(taken, ((0, 0), (0, int(1 / ratio) + 1), (0, 0)), "edge")  # so that rounding leaves enough steps
    return np.asarray(level + resample_poly(taken, ratio.numerator, ratio.denominator, axis=1, padtype="reflect"))


def _limit_and_noise(sensor: Sensor, channel: str, model_hz: float) -> tuple[float, float]:
    """In a window's counts. Of the noise in the sensor's samples, the collar's filter keeps the model's band."""
    imu, mode, band_hz = sensor.imu, sensor.mode, model_hz / 2
    if channel not in ACCELEROMETER:
        assert imu.gyroscope
        noise_dps = imu.gyroscope.noise_dps_per_root_hz * band_hz**0.5
        return imu.gyroscope.range_dps * COUNTS_PER_DPS, noise_dps * COUNTS_PER_DPS
    density_mg = mode.noise_ug_per_root_hz[ACCELEROMETER.index(channel)] / 1000
    in_each_sample = mode.sample_noise_mg**2 + mode.step_mg**2 / 12
    variance = density_mg**2 * band_hz + in_each_sample * model_hz / sensor.rate_hz(model_hz)
    return imu.range_g * COUNTS_PER_G, variance**0.5 / 1000 * COUNTS_PER_G
