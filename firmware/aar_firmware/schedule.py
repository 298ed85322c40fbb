"""How long a period is, how often a collar sends, and how much each uplink repeats."""

from dataclasses import dataclass

from aar.errors import AarError
from aar_export.uplink import MAX_BYTES, UplinkKind, UplinkLayout
from aar_firmware.lorawan import DAY_S, FAIR_USE_SECONDS, DataRate

_PERIODS_S = (900, 1800, 3600, 7200)  # the default is the first of these that keeps to the airtime
_MODEM_AIRTIME_S = 8  # a day; each second costs about 1 uA
_MODEM_INTERVAL_S = 7200


@dataclass(frozen=True)
class Schedule:
    layout: UplinkLayout
    kind: UplinkKind
    period_windows: int
    periods_apart: int = 1  # from one uplink to the next
    periods_carried: int = 1  # by an uplink: the latest, and those before it

    @property
    def period_seconds(self) -> float:
        return self.period_windows * self.layout.model.shape.seconds

    @property
    def interval_seconds(self) -> float:
        return self.periods_apart * self.period_seconds

    @property
    def uplink_bytes(self) -> int:
        return self.layout.size(self.kind, self.period_windows, self.periods_carried)

    def airtime_a_day(self, rate: DataRate) -> float:
        return rate.airtime_seconds(self.uplink_bytes) * DAY_S / self.interval_seconds

    def refusals(self, rate: DataRate) -> list[str]:
        """Why a modem could not send these uplinks."""
        duty, allowed = self.airtime_a_day(rate) / DAY_S, rate.region.duty_cycle
        checks = {
            f"an uplink has {self.uplink_bytes:,} bytes, and {rate} carries at most {rate.max_bytes}": self.uplink_bytes
            > rate.max_bytes,
            f"the radio would send {duty:.1%} of the time, and {rate.region.name} allows {allowed:.0%}": duty > allowed,
        }
        return [refusal for refusal, applies in checks.items() if applies]


def choose_schedule(
    layout: UplinkLayout, kind: UplinkKind, period_seconds: float | None, rate: DataRate, modem: bool
) -> Schedule:
    """Over a wire, each period goes out at once. A `modem` sends seldom, and sends each period twice if that fits."""
    seconds, most = layout.model.shape.seconds, layout.max_windows(kind)
    if period_seconds is not None:
        most = _longest(layout, kind, most, MAX_BYTES)
        if not 0.5 < period_seconds / seconds < most + 0.5:
            raise AarError(
                f"the period of a {kind.name.lower()} uplink of this model must be {seconds:g} to "
                f"{most * seconds:g} seconds, not {period_seconds:g}"
            )
        lengths = [round(period_seconds / seconds)]
    else:
        lengths = [_longest(layout, kind, min(most, round(each / seconds)), rate.max_bytes) for each in _PERIODS_S]
    schedules = [_batched(layout, kind, n, rate) if modem else Schedule(layout, kind, n) for n in lengths]
    enough = _MODEM_AIRTIME_S if modem else FAIR_USE_SECONDS
    best = min(schedules, key=lambda schedule: max(schedule.airtime_a_day(rate), enough))
    airtime = best.airtime_a_day(rate)
    if modem and kind is UplinkKind.BUDGET and period_seconds is None and airtime > FAIR_USE_SECONDS:
        raise AarError(
            f"only {best.period_seconds:g} s of this model's budget fit an uplink in {rate}, which would take "
            f"{airtime:.0f} s of airtime a day, and The Things Network allows {FAIR_USE_SECONDS}. Choose a lower "
            f"--spreading-factor, or on a network of your own, give --period {best.period_seconds:g}"
        )
    return best


def _longest(layout: UplinkLayout, kind: UplinkKind, windows: int, max_bytes: int) -> int:
    """The longest period, up to `windows`, whose uplink fits; or a single window."""
    return next((n for n in range(windows, 1, -1) if layout.size(kind, n) <= max_bytes), 1)


def _batched(layout: UplinkLayout, kind: UplinkKind, windows: int, rate: DataRate) -> Schedule:
    """Where two periods do not fit, nothing is repeated."""
    wanted = max(1, round(_MODEM_INTERVAL_S / (windows * layout.model.shape.seconds)))
    for apart in range(min(wanted, MAX_BYTES) if kind is UplinkKind.BUDGET else 0, 0, -1):
        if layout.size(kind, windows, 2 * apart) <= rate.max_bytes:
            return Schedule(layout, kind, windows, apart, 2 * apart)
    return Schedule(layout, kind, windows)
