"""What a logger says in the lines above its table."""

import re
from dataclasses import dataclass

from aar.dataset.description import DateOrder

_NUMBER = r"(\d+(?:[.,]\d+)?)"
_OTHER_SENSORS = "gps|temp|light|mag|press|depth|audio|video|heart"
_RATE = (
    rf"(?:sampl\w*[ _]?(?:rate|freq\w*)|measurement frequency|data rate|\bodr)"
    rf"[ (\[]*(?:hz)?[\s)\]:=]*{_NUMBER}(?![\d.,]| ?k)",
    rf"actigraph.* at {_NUMBER} ?hz",
)


@dataclass(frozen=True)
class Preamble:
    rate_hz: float | None = None
    start: str | None = None  # a date and a time, as they were written
    dates: DateOrder | None = None


def read_preamble(rows: list[list[str]]) -> Preamble:
    text = "\n".join(" ".join(row).strip()[:400] for row in rows)
    own = re.sub(rf"(?im)^.*\b({_OTHER_SENSORS}).*(rate|freq).*$", "", text)
    rates = {float(found.replace(",", ".")) for pattern in _RATE for found in re.findall(pattern, own, re.I)}
    starts = [re.search(rf"(?im)^\W*start[ _]?{part}[\s:=]+(\d.*)", text) for part in ("date", "time")]
    order = re.search(r"(?i)date format\W+([dm])", text)
    return Preamble(
        rate_hz=rates.pop() or None if len(rates) == 1 else None,
        start=" ".join(found[1].strip() for found in starts if found) if starts[1] else None,
        dates=None if not order else "day-first" if order[1].lower() == "d" else "month-first",
    )
