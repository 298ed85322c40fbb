"""The motion sensors. Each is an entry in `catalogue` and one C file in aar_firmware/c/sensors."""

from aar.hardware.imus.catalogue import DEFAULT_IMU, IMUS, Imu, Mode
from aar.hardware.imus.response import through_sensor
from aar.hardware.imus.sensor import Sensor, find_sensor, sensors_for

__all__ = ["DEFAULT_IMU", "IMUS", "Imu", "Mode", "Sensor", "find_sensor", "sensors_for", "through_sensor"]
