"""The collar application's settings."""

from dataclasses import dataclass

from aar.errors import AarError, ModelError
from aar.graph.model import Model
from aar.hardware.imus import DEFAULT_IMU, find_sensor
from aar_export.uplink import HEADER_FIELDS, LARGEST_LIMIT, SMALLEST_LIMIT, VERSION, UplinkKind, UplinkLayout
from aar_firmware.application import C_FOLDER, Application, read_folder, render
from aar_firmware.sampling import SHIFT, Sampling

PERIOD_SECONDS = 300


@dataclass(frozen=True)
class Collar:
    """What a user chooses."""

    uplink: str | None = None  # budget, labels or vector; None is a budget, or the vector if the model has no head
    period_seconds: float | None = None  # None: five minutes, or as much of that as fits the smallest LoRaWAN payload
    low_power: bool = False  # the accelerometer's low-power mode, which is noisier and does not filter
    sensor: str = DEFAULT_IMU
    mode: str | None = None

    def plan(self, model: Model) -> "CollarPlan":
        layout, kind = UplinkLayout(model), self._kind(model)
        sampling = Sampling(model.shape, find_sensor(self.sensor, "low-power" if self.low_power else self.mode))
        plan = CollarPlan(sampling, layout, kind, self._period_windows(layout, kind), self.low_power)
        if plan.uplink_bytes > LARGEST_LIMIT:
            raise ModelError(
                f"a {kind.name.lower()} uplink of this model has {plan.uplink_bytes:,} bytes, "
                f"and LoRaWAN carries at most {LARGEST_LIMIT}; choose another --uplink"
            )
        return plan

    def _kind(self, model: Model) -> UplinkKind:
        name = self.uplink or ("budget" if model.head else "vector")
        if name.upper() not in UplinkKind.__members__:
            raise AarError(f"there is no uplink named {name!r}; choose budget, labels or vector")
        if model.head is None and UplinkKind[name.upper()] is not UplinkKind.VECTOR:
            raise ModelError("this model was exported with --head none, so a collar can send only its vector")
        return UplinkKind[name.upper()]

    def _period_windows(self, layout: UplinkLayout, kind: UplinkKind) -> int:
        seconds, most = layout.model.shape.seconds, layout.most_windows(kind)
        if self.period_seconds is None:
            return max(1, min(round(PERIOD_SECONDS / seconds), layout.most_windows(kind, SMALLEST_LIMIT)))
        if not 0.5 < self.period_seconds / seconds < most + 0.5:
            raise AarError(
                f"the period of a {kind.name.lower()} uplink of this model must be {seconds:g} to "
                f"{most * seconds:g} seconds, not {self.period_seconds:g}"
            )
        return round(self.period_seconds / seconds)


@dataclass(frozen=True)
class CollarPlan:
    """What follows from those choices for one model."""

    sampling: Sampling
    layout: UplinkLayout
    kind: UplinkKind
    period_windows: int
    low_power: bool

    @property
    def period_seconds(self) -> float:
        return self.period_windows * self.sampling.shape.seconds

    @property
    def uplink_bytes(self) -> int:
        return self.layout.size(self.kind, self.period_windows)

    @property
    def application(self) -> Application:
        if self.sampling.imu.name != DEFAULT_IMU:
            raise AarError(f"there is no driver for the {self.sampling.imu.name}")
        uplink = {"kinds": UplinkKind, "version": VERSION, "header_widths": HEADER_FIELDS.values()}
        files = {
            **read_folder(C_FOLDER / "collar", "app"),
            "app/collar_config.h": render("collar_config.h", plan=self, sampling=self.sampling, shift=SHIFT, **uplink),
            "board/nrf52840_collar.c": (C_FOLDER / "boards" / "nrf52840_collar.c").read_bytes(),
        }
        return Application("collar", files, self.summary(), f"The collar runs its {self}.")

    def summary(self) -> dict[str, object]:
        return {
            "sensor_hz": self.sampling.sensor_millihertz / 1000,
            "gyroscope": self.sampling.gyroscope,
            "low_power": self.low_power,
            "uplink": self.kind.name.lower(),
            "period_seconds": self.period_seconds,
            "uplink_bytes": self.uplink_bytes,
        }

    def __str__(self) -> str:
        sensors = "accelerometer and gyroscope" if self.sampling.gyroscope else "accelerometer"
        return (
            f"{sensors} at {self.sampling.sensor_millihertz / 1000:.0f} Hz; "
            f"a {self.kind.name.lower()} uplink of {self.uplink_bytes} bytes every {self.period_seconds:g} s"
        )
