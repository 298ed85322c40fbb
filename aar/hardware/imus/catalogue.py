"""The makers' typical figures. docs/collar.md gives their sources."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Mode:
    name: str
    microamperes: tuple[float, ...]  # at each of the sensor's rates, with no gyroscope


@dataclass(frozen=True)
class Imu:
    name: str  # and that of its C file
    rates_hz: tuple[float, ...]  # nominal, slowest first
    counts_per_unit: tuple[float, ...]  # in 1 g or 1 degree a second, for each axis
    fifo_words: int  # each holds one sample of the accelerometer or of the gyroscope
    word_bytes: int
    modes: tuple[Mode, ...]  # the default first
    gyroscope_microamperes: float  # of the whole chip


LSM6DSO = Imu(
    "lsm6dso",
    rates_hz=tuple(6667 / divisor for divisor in (256, 128, 64, 32, 16)),
    counts_per_unit=(2048.0,) * 3 + (1 / 0.070,) * 3,
    fifo_words=400,
    word_bytes=7,
    modes=(Mode("high-performance", (170,) * 5), Mode("low-power", (26, 26, 170, 170, 170))),
    gyroscope_microamperes=550,
)
