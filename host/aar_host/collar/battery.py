"""An estimate of a collar's current from the makers' typical figures. docs/battery.md gives their sources."""

from pydantic import BaseModel

from aar.hardware.boards import KB
from aar_firmware.collar import MODEM_ANSWER_MS, CollarPlan
from aar_firmware.lorawan import FAIR_USE_SECONDS, symbol_seconds
from aar_host.collar.activity import Activity, predicted_activity
from aar_host.collar.power import Power

# Currents are in microamperes. The nRF52840 has its DC/DC converter on.
_RUNNING, _ASLEEP, _ASLEEP_WITH_ALL_RAM, _UART_ON = 3300, 1.5, 3.16, 1000
_CLOCK_HZ, _SPI_HZ, _WAKE_UP_SECONDS = 64e6, 4e6, 10e-6
_RAM_BYTES, _SMALL_SECTIONS_BYTES = 256 * KB, 64 * KB

_MODEM_SENDING, _MODEM_RECEIVING, _MODEM_ASLEEP = 87_000, 5220, 1.69
_LISTENING_SYMBOLS, _MODEM_AWAKE_SECONDS = 8, 0.1

_FLASH_BUSY, _FLASH_ASLEEP = 5000, 0.5
_PAGE_SECONDS, _ERASE_SECONDS, _SECTOR_BYTES, _RECORD_OVERHEAD_BYTES = 0.0032, 0.058, 4096, 6


class Current(BaseModel):
    """Averages, in microamperes. The cell's own loss is not among them."""

    sensor: float
    processor: float
    sleep: float
    radio: float
    flash: float
    total: float


class Battery(BaseModel):
    source: str = "estimated"
    sensor: str
    sensor_mode: str
    current_ua: Current
    activity: Activity
    cell_mah: float
    self_discharge_percent: float
    self_discharge_ua: float
    shelf_years: float
    days: float  # never more than the shelf life
    uplink_bytes: int
    period_seconds: float
    uplink_interval_seconds: float
    region: str
    spreading_factor: int
    airtime_ms: float  # of one uplink
    airtime_seconds_per_day: float
    warnings: list[str]


def estimate_battery(plan: CollarPlan, work: Activity | int, power: Power) -> Battery:
    """For an nRF52840 collar that sends through a RAK3172. `work` is from a replay, or the model's cycles a window."""
    activity = work if isinstance(work, Activity) else predicted_activity(plan, work)
    sampling, schedule, awake = plan.sampling, plan.schedule, _awake_share(activity)
    parts = {
        "sensor": sampling.sensor.microamperes(sampling.shape),
        "processor": _RUNNING * min(awake, 1),
        "sleep": _ASLEEP + (_ASLEEP_WITH_ALL_RAM - _ASLEEP) * _powered_bytes(activity.ram_bytes) / _RAM_BYTES,
        "radio": _MODEM_ASLEEP + _uplink_charge(plan) / schedule.interval_seconds,
        "flash": _FLASH_ASLEEP + _record_charge(plan) / schedule.period_seconds,
    }
    total = sum(parts.values())
    return Battery(
        sensor=sampling.imu.name,
        sensor_mode=sampling.sensor.mode.name,
        current_ua=Current(**{name: round(value, 2) for name, value in {**parts, "total": total}.items()}),
        activity=activity,
        cell_mah=power.cell_mah,
        self_discharge_percent=power.self_discharge_percent,
        self_discharge_ua=round(power.self_discharge_ua, 2),
        shelf_years=power.shelf_years,
        days=round(min(power.days_to_empty(total), power.shelf_days), 1),
        uplink_bytes=schedule.uplink_bytes,
        period_seconds=schedule.period_seconds,
        uplink_interval_seconds=schedule.interval_seconds,
        region=plan.rate.region.name,
        spreading_factor=plan.rate.spreading_factor,
        airtime_ms=round(1000 * plan.rate.airtime_seconds(schedule.uplink_bytes), 1),
        airtime_seconds_per_day=round(schedule.airtime_a_day(plan.rate), 1),
        warnings=_warnings(plan, awake),
    )


def _awake_share(activity: Activity) -> float:
    """The core sleeps through a transfer, but the bus is counted at the core's current, which is more than its own."""
    return activity.cycles / _CLOCK_HZ + 8 * activity.bus_bytes / _SPI_HZ + activity.wake_ups * _WAKE_UP_SECONDS


def _powered_bytes(used: int) -> int:
    section = 4 * KB if used <= _SMALL_SECTIONS_BYTES else 32 * KB
    return min(_RAM_BYTES, -(-used // section) * section)


def _uplink_charge(plan: CollarPlan) -> float:
    """In microcoulombs: the uplink, its two receive windows, the modem's own processor, and our UART."""
    listening = _LISTENING_SYMBOLS * (symbol_seconds(plan.rate.spreading_factor) + symbol_seconds(12))
    sending = _MODEM_SENDING * plan.rate.airtime_seconds(plan.schedule.uplink_bytes)
    return sending + _MODEM_RECEIVING * (listening + _MODEM_AWAKE_SECONDS) + _UART_ON * MODEM_ANSWER_MS / 1000


def _record_charge(plan: CollarPlan) -> float:
    """In microcoulombs: two pages at most, and the record's share of an erase."""
    schedule = plan.schedule
    size = _RECORD_OVERHEAD_BYTES + schedule.layout.size(schedule.kind, schedule.period_windows)
    return _FLASH_BUSY * (2 * _PAGE_SECONDS + _ERASE_SECONDS * size / _SECTOR_BYTES)


def _warnings(plan: CollarPlan, awake: float) -> list[str]:
    warnings = [f"Over LoRaWAN, {refusal}." for refusal in plan.schedule.refusals(plan.rate)]
    if plan.schedule.airtime_a_day(plan.rate) > FAIR_USE_SECONDS:
        warnings.append(f"The Things Network allows {FAIR_USE_SECONDS} s of airtime a day.")
    return warnings + ["The processor cannot keep up with the sensor."] * (awake >= 1)
