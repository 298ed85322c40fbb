import numpy as np
import pytest

from aar.errors import AarError, ModelError
from aar.hardware.imus import find_sensor, sensors_for, through_sensor
from aar.sensor import ACCELEROMETER, COUNTS_PER_G, GYROSCOPE, WindowShape


def tone(shape, hz, g, windows=20):
    seconds = np.arange(windows * shape.steps).reshape(windows, shape.steps, 1) / shape.rate_hz
    return np.rint(np.repeat(g * COUNTS_PER_G * np.sin(2 * np.pi * hz * seconds), 3, axis=2)).astype(np.int16)


@pytest.mark.parametrize(
    ("name", "mode", "mg"),
    [
        ("adxl362", "normal", [2.13, 2.13, 3.37]),  # 550 and 920 ug over 12.5 Hz, and half of 4.26 mg steps' rounding
        ("lis2dw12", "low-power-1", [3.28] * 3),  # half the power of 4.5 mg and of 3.9 mg steps
        ("lis2dw12", "low-power-4", [0.95] * 3),
    ],
)
def test_a_still_sensor_keeps_gravity_and_has_its_data_sheets_noise(name, mode, mg):
    still = np.full((200, 125, 3), 2048, np.int16)
    noisy = through_sensor(still, WindowShape(25, 125, ACCELEROMETER), find_sensor(name, mode))
    assert noisy.mean() == pytest.approx(2048, abs=0.1)
    assert noisy.std(axis=(0, 1)) / COUNTS_PER_G * 1000 == pytest.approx(mg, rel=0.03)


def test_a_sensor_clips_at_its_range():
    shape = WindowShape(25, 125, ACCELEROMETER)
    peaks = [through_sensor(tone(shape, 1, 12), shape, find_sensor(name)).max() for name in ("adxl362", "lsm6dso")]
    assert np.divide(peaks, COUNTS_PER_G) == pytest.approx([8, 12], abs=0.1)


def test_only_a_filter_keeps_fast_vibration_from_passing_for_chewing():
    """A 10 Hz model's sensor runs at 25 Hz, which folds 23.5 Hz onto 1.5 Hz."""
    shape = WindowShape(100, 1000, ACCELEROMETER)
    folded = {}
    for sensor in (find_sensor("lis2dw12"), find_sensor("adxl362")):
        assert (sensor.shows_aliasing(100, 10), sensor.shows_aliasing(40, 10)) == (True, False)
        windows = through_sensor(tone(shape, 23.5, 1), shape, sensor, model_hz=10)
        assert windows.shape == (20, 100, 3)
        folded[sensor.filtered] = np.abs(np.fft.rfft(windows[5, :, 0]))[15] / 50 / COUNTS_PER_G
    assert folded == pytest.approx({False: 1, True: 0.146}, abs=0.02)


def test_only_sensors_that_can_serve_a_model_are_offered_or_taken():
    turning = WindowShape(10, 50, ACCELEROMETER + GYROSCOPE)
    assert {sensor.imu.name for sensor in sensors_for(turning)} == {"lsm6dso"}
    assert str(sensors_for(WindowShape(25, 125, ACCELEROMETER))[0]) == "adxl362 normal"
    with pytest.raises(ModelError, match="no gyroscope"):
        through_sensor(np.zeros((1, 50, 6), np.int16), turning, find_sensor("adxl362"))
    with pytest.raises(AarError, match="choose from normal, low-noise"):
        find_sensor("adxl362", "quiet")
