"""Puts rows on the clock, and at the scale, that dataset.toml describes."""

from dataclasses import replace

import numpy as np

from aar.clocks import DAY, Clock, on_clock
from aar.dataset.cleaning.timing import past_midnight
from aar.dataset.description import Description, Moment
from aar.dataset.names import name_key
from aar.dataset.patterns import match_path
from aar.dataset.recording import Rows
from aar.dataset.zones import to_utc, utc_offsets
from aar.errors import DataError
from aar.sensor import ACCELEROMETER


class Corrections:
    """Takes the pieces of each file in order."""

    def __init__(self, description: Description) -> None:
        self._rescale, self._zone = description.rescale, description.time.zone
        self._ends: dict[tuple[str, str], float] = {}  # the last time, by animal and file; with dates, by animal

    def applied(self, rows: Rows) -> Rows:
        if rows.clock is Clock.LOCAL:
            _refuse_stale_date(rows)
        if rows.clock is Clock.TIME_OF_DAY:
            rows = replace(rows, time=past_midnight(rows.time, self._ends.get((rows.animal, rows.file), 0)))
        elif rows.clock is Clock.LOCAL and self._zone:
            previous = self._ends.get((rows.animal, ""), -np.inf)
            rows = replace(rows, time=to_utc(rows.time, self._zone, rows.file, previous), clock=Clock.UTC)
        self._ends[rows.animal, "" if rows.clock.dated else rows.file] = rows.time[-1]
        for rule in self._rescale:
            other_animal = rule.animal and name_key(rule.animal) != name_key(rows.animal)
            if not other_animal and match_path(rule.files, rows.file) is not None:
                start, stop = self._seconds(rule.start, -np.inf), self._seconds(rule.stop, np.inf)
                factors = [rule.accelerometer if name in ACCELEROMETER else rule.gyroscope for name in rows.channels]
                rows.values[(rows.time > start - 0.001) & (rows.time < stop + 0.001)] *= np.array(factors, np.float32)
        return rows

    def _seconds(self, moment: Moment | None, otherwise: float) -> float:
        seconds, clock = (otherwise, None) if moment is None else on_clock(moment)
        if clock is Clock.LOCAL and self._zone:
            seconds -= utc_offsets(np.array([seconds]), self._zone)[0][0]
        return seconds


def _refuse_stale_date(rows: Rows) -> None:
    """Some exports repeat the date of the start on every row. Sorting would put the next morning first."""
    back = np.flatnonzero(np.diff(rows.time) < 60 - DAY)
    before, after = rows.time[back], rows.time[back + 1]
    if 0 < len(back) < 1000 and (stale := (before // DAY == after // DAY) & (after < rows.time[0] - 60)).any():
        raise DataError(
            f"{rows.file}: after {rows.clock.written(before[stale][0])} the time passes midnight, but its date stays "
            "the same. Mend the dates, or remove their column."
        )
