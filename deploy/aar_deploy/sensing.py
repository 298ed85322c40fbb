"""Which sensor modes are tried for a candidate, and what a collar with each would last."""

from aar.errors import ModelError
from aar.hardware.imus import Sensor, find_sensor, sensors_for
from aar.windows import Windows
from aar_deploy.request import Request, outline
from aar_host.collar.battery import Battery, estimate_battery

WORTHWHILE_UA = 5  # that a mode with no anti-alias filter must save, to be worth the risk


def sensors_to_try(windows: Windows, only: str | None) -> tuple[Sensor, ...]:
    """Every mode with a filter; and those without that save current, if the recordings can show what they alias."""
    if only:
        find_sensor(only).require(windows.shape)
    shape = windows.shape
    able = [sensor for sensor in sensors_for(shape) if only in (None, sensor.imu.name)]
    if not able:
        raise ModelError(f"no sensor runs at {shape.rate_hz:g} Hz; choose another --rate")
    least = min(sensor.microamperes(shape) for sensor in able if sensor.filtered)
    frugal = [sensor for sensor in able if sensor.microamperes(shape) <= least - WORTHWHILE_UA]
    return tuple(
        sensor for sensor in able if sensor.filtered or (sensor in frugal and _shows_aliasing(windows, sensor))
    )


def aliasing_notes(windows: Windows, chosen: Sensor) -> list[str]:
    if _shows_aliasing(windows, chosen):
        return []
    return [
        f"Recordings at {windows.recorded_hz:.3g} Hz are too slow to show what a sensor would alias, "
        "so only modes with an anti-alias filter were tried."
    ]


def battery(request: Request, windows: Windows, sensor: Sensor, cycles: int) -> Battery:
    model = outline(windows.shape, windows.classes, windows.multi_label)
    return estimate_battery(request.collar(sensor).plan(model), cycles, request.power)


def _shows_aliasing(windows: Windows, sensor: Sensor) -> bool:
    return sensor.shows_aliasing(windows.recorded_hz or 0, windows.shape.rate_hz)
