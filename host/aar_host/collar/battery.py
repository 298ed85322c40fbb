"""An estimate of a collar's current from the makers' typical figures. docs/collar.md gives their sources."""

import math

from pydantic import BaseModel

from aar_firmware.collar import CollarPlan
from aar_host.collar.power import Power

# In microamperes: an nRF52840 with its DC/DC converter, and an SX1261 sending at +14 dBm.
_RUNNING, _SLEEPING = 3300, 3.16
_SENDING, _RECEIVING, _RADIO_SLEEPING = 25_500, 4600, 0.6

_CLOCK_HZ, _SPI_HZ = 64e6, 4e6
_CYCLES_PER_TAP, _CYCLES_PER_WORD = 8, 200  # allowances for the sampler and the sensor's driver
_BANDWIDTH_HZ, _LORAWAN_OVERHEAD_BYTES, _LISTENING_SYMBOLS = 125e3, 13, 8
_EU868_LIMIT_BYTES = {7: 222, 8: 222, 9: 115, 10: 51, 11: 51, 12: 51}
_EU868_DUTY_CYCLE = 0.01
_DAY_S = 86_400


class Current(BaseModel):
    """Averages, in microamperes."""

    sensor: float
    processor: float
    sleep: float
    radio: float
    total: float


class Battery(BaseModel):
    source: str = "estimated"
    current_ua: Current
    cell_mah: float
    days: float
    uplink_bytes: int
    period_seconds: float
    spreading_factor: int
    airtime_ms: float  # of one uplink
    airtime_seconds_per_day: float
    warnings: list[str]


def estimate_battery(plan: CollarPlan, model_cycles: int, power: Power) -> Battery:
    """For an nRF52840 collar whose model takes `model_cycles` a window."""
    airtime = airtime_seconds(plan.uplink_bytes, power.spreading_factor)
    listening = _LISTENING_SYMBOLS * (_symbol_seconds(power.spreading_factor) + _symbol_seconds(12))
    awake = _awake_share(plan, model_cycles)
    parts = {
        "sensor": plan.sampling.sensor.microamperes(plan.sampling.shape),
        "processor": _RUNNING * min(awake, 1),
        "sleep": _SLEEPING + _RADIO_SLEEPING,
        "radio": (_SENDING * airtime + _RECEIVING * listening) / plan.period_seconds,
    }
    total = sum(parts.values())
    return Battery(
        current_ua=Current(**{name: round(value, 2) for name, value in {**parts, "total": total}.items()}),
        cell_mah=power.cell_mah,
        days=round(1000 * power.cell_mah / total / 24, 1),
        uplink_bytes=plan.uplink_bytes,
        period_seconds=plan.period_seconds,
        spreading_factor=power.spreading_factor,
        airtime_ms=round(1000 * airtime, 1),
        airtime_seconds_per_day=round(airtime * _DAY_S / plan.period_seconds, 1),
        warnings=_warnings(plan, power.spreading_factor, airtime, awake),
    )


def airtime_seconds(payload_bytes: int, spreading_factor: int) -> float:
    """At 125 kHz and coding rate 4/5, with a preamble of 8 symbols, a header and a CRC."""
    bits = 8 * (payload_bytes + _LORAWAN_OVERHEAD_BYTES) - 4 * spreading_factor + 44
    bits_per_block = 4 * (spreading_factor - 2 * (spreading_factor >= 11))
    return (12.25 + 8 + 5 * math.ceil(bits / bits_per_block)) * _symbol_seconds(spreading_factor)


def _symbol_seconds(spreading_factor: int) -> float:
    return (1 << spreading_factor) / _BANDWIDTH_HZ


def _awake_share(plan: CollarPlan, model_cycles: int) -> float:
    sampling, shape = plan.sampling, plan.sampling.shape
    taps_per_second = shape.rate_hz * len(shape.channels) * sampling.taps.shape[1]
    cycles = model_cycles / shape.seconds + _CYCLES_PER_TAP * taps_per_second
    word_seconds = _CYCLES_PER_WORD / _CLOCK_HZ + 8 * sampling.imu.word_bytes / _SPI_HZ
    return float(cycles / _CLOCK_HZ + sampling.words_per_second * word_seconds)


def _warnings(plan: CollarPlan, spreading_factor: int, airtime: float, awake: float) -> list[str]:
    limit, duty = _EU868_LIMIT_BYTES[spreading_factor], airtime / plan.period_seconds
    checks = {
        f"EU868 carries at most {limit} bytes at SF{spreading_factor}.": plan.uplink_bytes > limit,
        f"The radio would send {duty:.1%} of the time; EU868 allows {_EU868_DUTY_CYCLE:.0%}.": duty > _EU868_DUTY_CYCLE,
        "The processor cannot keep up with the sensor.": awake >= 1,
    }
    return [warning for warning, applies in checks.items() if applies]
