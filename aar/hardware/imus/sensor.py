"""An IMU in one of its modes, and how a collar runs it for a model."""

from dataclasses import dataclass

from aar.errors import AarError, ModelError
from aar.hardware.imus.catalogue import DEFAULT_IMU, IMUS, Imu, Mode
from aar.sensor import GYROSCOPE, WindowShape

MIN_MODEL_HZ = 0.5


@dataclass(frozen=True)
class Sensor:
    imu: Imu
    mode: Mode

    def __str__(self) -> str:
        return f"{self.imu.name} {self.mode.name}"

    @property
    def filtered(self) -> bool:
        """Whether an anti-alias filter keeps fast vibration from passing for slow movement."""
        return self.mode.filter_share is not None

    def rate_index(self, model_hz: float) -> int:
        """Of the first rate that is twice the model's, to leave room for the sensor's filter and loose clock."""
        return next(index for index, rate in enumerate(self.imu.rates_hz) if rate >= 2 * model_hz)

    def rate_hz(self, model_hz: float) -> float:
        return self.imu.rates_hz[self.rate_index(model_hz)]

    def microamperes(self, shape: WindowShape) -> float:
        if self.imu.gyroscope and uses_gyroscope(shape):
            return self.imu.gyroscope.microamperes
        return self.mode.microamperes[self.rate_index(shape.rate_hz)]

    def shows_aliasing(self, recorded_hz: float, model_hz: float) -> bool:
        """Whether such recordings hold any of the frequencies that the sensor would fold into the model's band."""
        return recorded_hz / 2 > self.rate_hz(model_hz) - model_hz / 2

    def refusal(self, shape: WindowShape) -> str | None:
        """Why the sensor cannot give such windows."""
        fastest = self.imu.rates_hz[-1] / 2
        if uses_gyroscope(shape) and not self.imu.gyroscope:
            able = " or ".join(imu.name for imu in IMUS.values() if imu.gyroscope)
            return (
                f"the {self.imu.name} has no gyroscope, and this model uses one; "
                f"train it again with --channels ax,ay,az, or choose --sensor {able}"
            )
        if not MIN_MODEL_HZ <= shape.rate_hz <= fastest:
            return (
                f"a collar with the {self.imu.name} runs at {MIN_MODEL_HZ:g} to {fastest:.0f} Hz, and not at "
                f"{shape.rate_hz:g} Hz; choose another --rate"
            )
        return None

    def require(self, shape: WindowShape) -> None:
        if refusal := self.refusal(shape):
            raise ModelError(refusal)


def uses_gyroscope(shape: WindowShape) -> bool:
    return any(channel in GYROSCOPE for channel in shape.channels)


def find_sensor(name: str = DEFAULT_IMU, mode: str | None = None) -> Sensor:
    """With no `mode`, the IMU's default one."""
    if name not in IMUS:
        raise AarError(f"there is no sensor named {name!r}; choose from {', '.join(IMUS)}")
    modes = {each.name: each for each in IMUS[name].modes}
    if mode is not None and mode not in modes:
        raise AarError(f"the {name} has no mode named {mode!r}; choose from {', '.join(modes)}")
    return Sensor(IMUS[name], modes[mode] if mode else IMUS[name].modes[0])


def sensors_for(shape: WindowShape) -> list[Sensor]:
    """Every sensor and mode that can give such windows, from the least current to the most."""
    sensors = (Sensor(imu, mode) for imu in IMUS.values() for mode in imu.modes)
    return sorted((each for each in sensors if not each.refusal(shape)), key=lambda each: each.microamperes(shape))
