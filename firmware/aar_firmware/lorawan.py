"""What LoRaWAN allows in each region, and how long a message is on the air."""

import math
from dataclasses import dataclass

from aar.errors import AarError

DAY_S = 86_400
FAIR_USE_SECONDS = 30  # of uplinks a day, on The Things Network

_BANDWIDTH_HZ, _OVERHEAD_BYTES = 125e3, 13
_JOIN_BYTES, _JOIN_SECONDS_A_DAY = 23, 8.7  # the most that a device may spend on joining, after its first 11 hours
_DWELL_LIMITED_BYTES = {7: 242, 8: 125, 9: 53, 10: 11}  # what fits in 400 ms


@dataclass(frozen=True)
class Region:
    name: str
    max_bytes: dict[int, int]  # of a payload, by spreading factor
    duty_cycle: float
    slowest_factor: int  # the spreading factor of data rate 0
    modem_band: int  # for the RAK3172's AT+BAND


REGIONS = {
    region.name: region
    for region in (
        Region("EU868", {7: 222, 8: 222, 9: 115, 10: 51, 11: 51, 12: 51}, 0.01, 12, 4),
        Region("US915", _DWELL_LIMITED_BYTES, 1, 10, 5),
        Region("AU915", _DWELL_LIMITED_BYTES, 1, 12, 6),
        Region("AS923", _DWELL_LIMITED_BYTES, 0.01, 12, 8),
    )
}


@dataclass(frozen=True)
class DataRate:
    """At 125 kHz and coding rate 4/5, with a preamble of 8 symbols, a header and a CRC."""

    region: Region
    spreading_factor: int

    def __str__(self) -> str:
        return f"{self.region.name} at SF{self.spreading_factor}"

    @property
    def number(self) -> int:
        return self.region.slowest_factor - self.spreading_factor

    @property
    def max_bytes(self) -> int:
        return self.region.max_bytes[self.spreading_factor]

    @property
    def join_pause_seconds(self) -> int:
        """Between attempts to join, once many have failed."""
        return max(3600, math.ceil(self.airtime_seconds(_JOIN_BYTES - _OVERHEAD_BYTES) * DAY_S / _JOIN_SECONDS_A_DAY))

    def airtime_seconds(self, payload_bytes: int) -> float:
        factor = self.spreading_factor
        bits = 8 * (payload_bytes + _OVERHEAD_BYTES) - 4 * factor + 44
        return (12.25 + 8 + 5 * math.ceil(bits / (4 * (factor - 2 * (factor >= 11))))) * symbol_seconds(factor)


def symbol_seconds(spreading_factor: int) -> float:
    return (1 << spreading_factor) / _BANDWIDTH_HZ


def find_data_rate(region: str, spreading_factor: int) -> DataRate:
    if not (found := REGIONS.get(region.upper())):
        raise AarError(f"there is no region named {region!r}; choose from {', '.join(REGIONS)}")
    if spreading_factor not in found.max_bytes:
        slowest = max(found.max_bytes)
        raise AarError(f"the spreading factor in {found.name} is 7 to {slowest}, not {spreading_factor}")
    return DataRate(found, spreading_factor)
