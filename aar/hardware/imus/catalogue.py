"""The makers' typical figures. docs/sensors.md gives their sources."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Mode:
    """A trade between noise and current.

    Behind an anti-alias filter, noise is a density. With none, each sample holds all of it, whatever the rate.
    """

    name: str
    code: int  # for the C file
    microamperes: tuple[float, ...]  # at each of the sensor's rates, with no gyroscope
    step_mg: float
    filter_share: float | None = None  # the anti-alias filter's cut-off over the sensor's rate
    noise_ug_per_root_hz: tuple[float, float, float] = (0, 0, 0)
    sample_noise_mg: float = 0


@dataclass(frozen=True)
class Gyroscope:
    counts_per_dps: float
    range_dps: float
    noise_dps_per_root_hz: float
    microamperes: float  # of the whole chip


@dataclass(frozen=True)
class Imu:
    name: str  # and that of its C file
    rates_hz: tuple[float, ...]  # nominal, slowest first
    range_g: float
    counts_per_g: float
    fifo_words: int  # each holds one sample of the accelerometer or of the gyroscope
    word_bytes: int
    spi_mode: int
    modes: tuple[Mode, ...]  # the default first
    gyroscope: Gyroscope | None = None

    @property
    def counts_per_unit(self) -> tuple[float, ...]:
        """In 1 g or 1 degree a second, for each axis that it has."""
        return (self.counts_per_g,) * 3 + ((self.gyroscope.counts_per_dps,) * 3 if self.gyroscope else ())


LSM6DSO = Imu(
    "lsm6dso",
    rates_hz=tuple(6667 / divisor for divisor in (256, 128, 64, 32, 16)),
    range_g=16,
    counts_per_g=2048,
    fifo_words=400,
    word_bytes=7,
    spi_mode=3,
    modes=(
        Mode("high-performance", 0, (170,) * 5, 0.488, 1 / 2, (110,) * 3),
        # Above 52 Hz the data sheet has no figure, so these are the high-performance mode's.
        Mode("low-power", 1, (26, 26, 170, 170, 170), 0.488, sample_noise_mg=3),
    ),
    gyroscope=Gyroscope(1 / 0.070, 2000, 0.0038, 550),
)


def _lis2dw12_low_power(number: int, microamperes: tuple[float, float, float], density_ug: float) -> Mode:
    """With the low-noise bit on. The currents are given up to 50 Hz, and the density at 200 Hz: over 100 Hz of band."""
    currents = (*microamperes, 2 * microamperes[-1], 4 * microamperes[-1])
    step_mg = 3.904 if number == 1 else 0.976
    return Mode(f"low-power-{number}", number - 1, currents, step_mg, sample_noise_mg=density_ug * 100**0.5 / 1000)


LIS2DW12 = Imu(
    "lis2dw12",
    rates_hz=(12.5, 25, 50, 100, 200),
    range_g=8,
    counts_per_g=1000 / 0.244,
    fifo_words=32,
    word_bytes=6,
    spi_mode=3,
    modes=(
        _lis2dw12_low_power(1, (1.1, 2, 3.5), 450),
        _lis2dw12_low_power(2, (2, 3.5, 7), 240),
        _lis2dw12_low_power(3, (3, 6, 11), 180),
        _lis2dw12_low_power(4, (5, 10, 20), 130),
        Mode("high-performance", 4, (120,) * 5, 0.976, 1 / 2, (90,) * 3),
    ),
)


def _adxl362(name: str, code: int, microamperes: float, flat_ug: float, upright_ug: float) -> Mode:
    """The current is given at 100 Hz and 2 V. It is 1.67 times that at 400 Hz, and assumed 1.5 times at 3 V."""
    currents = tuple(round(1.5 * microamperes * factor, 2) for factor in (1, 1, 1, 1, 1.67, 1.67))
    return Mode(name, code, currents, 1000 / 235, 1 / 4, (flat_ug, flat_ug, upright_ug))


ADXL362 = Imu(
    "adxl362",
    rates_hz=(12.5, 25, 50, 100, 200, 400),
    range_g=8,
    counts_per_g=235,
    fifo_words=512 // 3,
    word_bytes=6,
    spi_mode=0,
    modes=(
        _adxl362("normal", 0, 1.8, 550, 920),
        _adxl362("low-noise", 1, 3.3, 400, 550),
        _adxl362("ultra-low-noise", 2, 13, 250, 350),
    ),
)

IMUS = {imu.name: imu for imu in (LSM6DSO, LIS2DW12, ADXL362)}
DEFAULT_IMU = LSM6DSO.name
