"""The logger application's settings."""

from dataclasses import dataclass, field

from aar.errors import AarError
from aar.hardware.imus import Sensor, find_sensor
from aar.sensor import ACCELEROMETER, WindowShape
from aar_firmware.application import C_FOLDER, Application, read_folder, render
from aar_firmware.sampling import AXES, Sampling

# A record of 96 counts has 204 bytes, so 20 fill the 4,080 that follow a sector's header.
_RECORD_COUNTS, _RECORDS_A_SECTOR, _SECTORS = 96, 20, 2047


@dataclass(frozen=True)
class Logger:
    """It records what a collar with this sensor would give a model of this rate."""

    sensor: Sensor = field(default_factory=find_sensor)
    rate_hz: float = 25
    channels: tuple[str, ...] = ACCELEROMETER  # any of the gyroscope's brings all three

    @property
    def sampling(self) -> Sampling:
        if unknown := [channel for channel in self.channels if channel not in AXES]:
            raise AarError(f"there is no channel named {unknown[0]!r}; choose from {','.join(AXES)}")
        axes = ACCELEROMETER if set(self.channels) <= set(ACCELEROMETER) else AXES
        sampling = Sampling(WindowShape(self.rate_hz, _RECORD_COUNTS // len(axes), axes), self.sensor)
        if abs(100 * self.rate_hz - round(100 * self.rate_hz)) > 1e-6:
            raise AarError(f"the logger's rate has at most two decimals, unlike {self.rate_hz:g}")
        return sampling

    @property
    def hours(self) -> float:
        """Until the flash chip is full."""
        return _SECTORS * _RECORDS_A_SECTOR * self.sampling.shape.seconds / 3600

    @property
    def application(self) -> Application:
        sampling = self.sampling
        files = {
            **sampling.c_files(),
            **read_folder(C_FOLDER / "logger", "app"),
            "app/collar_config.h": render("collar_config.h", plan=None, sampling=sampling),
        }
        settings = {**sampling.summary(), "rate_hz": self.rate_hz, "hours": round(self.hours, 1)}
        description = (
            f"The logger runs the {sampling}, and has room for {self.hours:.1f} hours at {self.rate_hz:g} Hz. "
            "Set its clock with aar-host download."
        )
        return Application("logger", files, settings, description)
