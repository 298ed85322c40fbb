"""What a battery estimate assumes of the cell."""

from dataclasses import dataclass

from aar.errors import AarError

_YEAR_DAYS = 365.25


@dataclass(frozen=True)
class Power:
    """The defaults are for an AA lithium thionyl chloride cell at 20 degrees."""

    cell_mah: float = 2600
    self_discharge_percent: float = 1  # of the capacity, each year
    shelf_years: float = 10

    def __post_init__(self) -> None:
        if not 0 < self.cell_mah < 1e7:
            raise AarError(f"a cell holds more than 0 and less than 10,000,000 mAh, not {self.cell_mah:g}")
        if not 0 <= self.self_discharge_percent <= 1000:
            raise AarError(f"self-discharge is 0 to 1,000 per cent a year, not {self.self_discharge_percent:g}")
        if not 0 < self.shelf_years <= 100:
            raise AarError(f"a shelf life is more than 0 and at most 100 years, not {self.shelf_years:g}")

    @property
    def self_discharge_ua(self) -> float:
        return 1000 * self.cell_mah * self.self_discharge_percent / 100 / (24 * _YEAR_DAYS)

    @property
    def shelf_days(self) -> float:
        return self.shelf_years * _YEAR_DAYS

    def days_to_empty(self, microamperes: float) -> float:
        return 1000 * self.cell_mah / (microamperes + self.self_discharge_ua) / 24
