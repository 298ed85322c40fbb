"""The ethogram of what collars have sent."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from aar.arrays import Array
from aar_export.uplink import LOST
from aar_host.collar.index import UNDATED
from aar_host.collar.ledger import Ledger
from aar_host.ethogram import Panel, draw_panels

FEW_COLLARS = 8  # that get a panel each unasked

_MAX_COLLARS = 50
_DETAILED_ROWS = 1200  # about one a pixel, beyond which single windows do not show
_ABSENCES = ["lost on the collar", "flagged", "no uplink"]


def draw_collars(ledger: Ledger, path: Path) -> None:
    """One panel for each of the first collars."""
    sheet, shown = ledger.sheet, ledger.history.collars[:_MAX_COLLARS]
    frames = (sheet.frame(chunk, index == 0) for index, chunk in enumerate(sheet.chunks(0)))
    rows = pl.concat(frame.filter(pl.col("collar").is_in(shown)) for frame in frames)
    panels = {collar: _panel(ledger, rows.filter(collar=collar)) for collar in shown}
    draw_panels(panels, ledger.layout.model.classes, _ABSENCES, path)


def draw_herd(ledger: Ledger, path: Path) -> bool:
    """One panel for all collars together, hour by hour, without reading the CSV. False if no row has a time."""
    hours, seconds = ledger.index.hours()
    hours, seconds = hours[hours != UNDATED], seconds[hours != UNDATED]
    if len(hours):
        panel = Panel(3600 * hours, 3600 * (hours + 1), seconds[:, :-1] / seconds[:, -1:], "UTC")
        title = f"All {len(ledger.history.collars):,} collars"
        draw_panels({title: panel}, ledger.layout.model.classes, _ABSENCES, path)
    return bool(len(hours))


def _panel(ledger: Ledger, rows: pl.DataFrame) -> Panel:
    """Unless every row has a time, the collar's starts follow one another."""
    seconds = rows.select(f"s{lane}" for lane in range(ledger.sheet.lanes)).to_numpy()
    lengths, ends = seconds[:, -1], rows["ended"].to_numpy().astype(float)
    since_start = (rows["place"].to_numpy() + 1) * lengths
    if not (dated := ends.all()):
        start = rows["start"].to_numpy()
        spans = np.zeros(start.max() + 1)
        np.maximum.at(spans, start, since_start)
        ends = since_start + (np.cumsum(spans) - spans)[start]
    restarts = (ends - since_start)[(rows["event"] == "restart").to_numpy()]
    stretches = np.column_stack([ends - lengths, ends, seconds[:, :-1] / lengths[:, None]])
    if len(rows) <= _DETAILED_ROWS:
        pairs = zip(rows["payload"], stretches, strict=True)
        stretches = np.array([part for payload, row in pairs for part in _windows(ledger, payload, row)])
    return Panel(stretches[:, 0], stretches[:, 1], stretches[:, 2:], "UTC" if dated else None, restarts.tolist())


def _windows(ledger: Ledger, payload: str, stretch: Array) -> Iterator[Array]:
    """A stretch for each window where each has its own label, and otherwise the period's."""
    outcomes = ledger.layout.decode(bytes.fromhex(payload))[-1].outcomes
    edges = np.linspace(stretch[0], stretch[1], len(outcomes) + 1)
    for index, outcome in enumerate(outcomes):
        yield np.array([*edges[index : index + 2], *ledger.layout.count([outcome]), outcome == LOST, outcome < LOST])
    if not outcomes:
        yield stretch
