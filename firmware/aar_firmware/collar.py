"""The collar application's settings."""

from dataclasses import dataclass

from aar.errors import AarError, ModelError
from aar.graph.model import Model
from aar.hardware.imus import DEFAULT_IMU, Sensor, find_sensor
from aar_export.uplink import HEADER_FIELDS, MAX_BYTES, VERSION, UplinkKind, UplinkLayout
from aar_firmware.application import C_FOLDER, Application, read_folder, render
from aar_firmware.lorawan import DataRate, find_data_rate
from aar_firmware.sampling import Sampling
from aar_firmware.schedule import Schedule, choose_schedule

RADIOS = {"uart": "send.c", "rak3172": "rak3172.c"}  # and their files in c/radios
MODEM_ANSWER_MS = 500

_MAX_MACS_A_SECOND = 128e6  # two in each of the nRF52840's cycles


@dataclass(frozen=True)
class Collar:
    """What a user chooses."""

    uplink: str | None = None  # budget, labels or vector; None is a budget, or the vector if the model has no head
    period_seconds: float | None = None  # None: 15 minutes, or what the payload's limit and the airtime call for
    low_power: bool = False  # the sensor's mode of least current
    sensor: str = DEFAULT_IMU
    mode: str | None = None  # None: the sensor's default
    radio: str = "uart"
    region: str = "EU868"
    spreading_factor: int = 9

    def chosen_sensor(self) -> Sensor:
        if self.low_power and self.mode:
            raise AarError("--low-power chooses the sensor's mode, so it does not go with --sensor-mode")
        sensor = find_sensor(self.sensor, self.mode)
        cheapest = min(sensor.imu.modes, key=lambda mode: mode.microamperes)
        return Sensor(sensor.imu, cheapest) if self.low_power else sensor

    def plan(self, model: Model) -> "CollarPlan":
        if self.radio not in RADIOS:
            raise AarError(f"there is no radio named {self.radio!r}; choose from {', '.join(RADIOS)}")
        layout, rate = UplinkLayout(model), find_data_rate(self.region, self.spreading_factor)
        sampling, modem = Sampling(model.shape, self.chosen_sensor()), self.radio != "uart"
        schedule = choose_schedule(layout, self._kind(model), self.period_seconds, rate, modem)
        if schedule.uplink_bytes > MAX_BYTES:
            raise ModelError(
                f"a {schedule.kind.name.lower()} uplink of this model has {schedule.uplink_bytes:,} bytes, "
                f"and LoRaWAN carries at most {MAX_BYTES}; choose another --uplink"
            )
        if modem and (refusals := schedule.refusals(rate)):
            raise ModelError(f"{'; '.join(refusals)}. Choose another --period, --uplink or --spreading-factor")
        if model.graph.macs > _MAX_MACS_A_SECOND * model.shape.seconds:
            raise ModelError("this model takes longer than its window lasts, so a collar cannot keep up with it")
        return CollarPlan(sampling, schedule, self.radio, rate)

    def _kind(self, model: Model) -> UplinkKind:
        name = self.uplink or ("budget" if model.head else "vector")
        if name.upper() not in UplinkKind.__members__:
            raise AarError(f"there is no uplink named {name!r}; choose budget, labels or vector")
        if model.head is None and UplinkKind[name.upper()] is not UplinkKind.VECTOR:
            raise ModelError("this model was exported with --head none, so a collar can send only its vector")
        return UplinkKind[name.upper()]


@dataclass(frozen=True)
class CollarPlan:
    """What follows from those choices for one model."""

    sampling: Sampling
    schedule: Schedule
    radio: str
    rate: DataRate

    @property
    def application(self) -> Application:
        uplink = {"kinds": UplinkKind, "version": VERSION, "header_widths": HEADER_FIELDS.values()}
        config = render("collar_config.h", plan=self, sampling=self.sampling, answer_ms=MODEM_ANSWER_MS, **uplink)
        files = {
            **self.sampling.c_files(),
            **read_folder(C_FOLDER / "collar", "app"),
            f"app/{RADIOS[self.radio]}": (C_FOLDER / "radios" / RADIOS[self.radio]).read_bytes(),
            "app/collar_config.h": config,
        }
        return Application("collar", files, self.summary(), f"The collar runs the {self}.")

    def summary(self) -> dict[str, object]:
        schedule = self.schedule
        return {
            **self.sampling.summary(),
            "low_power": self.sampling.sensor.mode.name.startswith("low-power"),
            "radio": self.radio,
            "region": self.rate.region.name,
            "spreading_factor": self.rate.spreading_factor,
            "uplink": schedule.kind.name.lower(),
            "period_seconds": schedule.period_seconds,
            "uplink_interval_seconds": schedule.interval_seconds,
            "periods_in_an_uplink": schedule.periods_carried,
            "uplink_bytes": schedule.uplink_bytes,
        }

    def __str__(self) -> str:
        schedule = self.schedule
        route = "the UART" if self.radio == "uart" else f"the {self.radio}, in {self.rate}"
        held = f", which holds {schedule.periods_carried} periods of {schedule.period_seconds:g} s"
        return (
            f"{self.sampling}. Every {schedule.interval_seconds:g} s it sends a {schedule.kind.name.lower()} uplink "
            f"of {schedule.uplink_bytes} bytes through {route}{held * (schedule.periods_carried > 1)}"
        )
