"""What a time in seconds counts from."""

import datetime
from enum import Enum

DAY = 86400.0
_EPOCH = datetime.datetime(1970, 1, 1)


class Clock(Enum):
    ELAPSED = "seconds from a start"
    TIME_OF_DAY = "times of day"
    LOCAL = "dates without a time zone"  # from 1970-01-01 on the same wall clock
    UTC = "Unix times or dates with a time zone"

    @property
    def dated(self) -> bool:
        return self in (Clock.LOCAL, Clock.UTC)

    def written(self, seconds: float) -> str:
        """`seconds` on this clock, in a form that dataset.toml accepts."""
        if not self.dated:
            return f"{seconds:.3f}"
        text = (_EPOCH + datetime.timedelta(seconds=seconds)).isoformat(timespec="milliseconds")
        return text + "Z" * (self is Clock.UTC)


def on_clock(moment: float | datetime.datetime | datetime.time) -> tuple[float, Clock]:
    """A moment from dataset.toml as seconds, and the clock that they are on."""
    if isinstance(moment, datetime.time):
        return (datetime.datetime.combine(_EPOCH, moment, None) - _EPOCH).total_seconds(), Clock.TIME_OF_DAY
    if isinstance(moment, datetime.datetime):
        return (moment.timestamp(), Clock.UTC) if moment.tzinfo else ((moment - _EPOCH).total_seconds(), Clock.LOCAL)
    return moment, Clock.ELAPSED
