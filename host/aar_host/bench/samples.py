"""The windows that a bench sends."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aar.arrays import Array
from aar.dataset.recording import is_synthetic
from aar.errors import AarError, DataError
from aar_export.imported.inputs import Inputs, read_inputs
from aar_export.stored import Export

_FROM_DATA = 1000  # unless told
_STRETCH = 25  # windows in a row, so that a model with memory has something to remember


@dataclass(frozen=True)
class Samples:
    windows: Array
    starts: Array  # whether each begins a sequence
    synthetic: bool
    held_out: bool


def choose_samples(export: Export, count: int | None, data: Path | None, rate_hz: float | None) -> Samples:
    """`count` windows spread evenly over `data`, or else over the check windows. If there are too few, some repeat."""
    model = export.model
    if count is not None and count < 1:
        raise AarError("a bench needs at least one window")
    if rate_hz is not None and (data is None or model.reads_counts):
        raise AarError("--rate goes with --data, and only for an imported model; any other knows its own rate")
    stretch = _STRETCH if model.memory else 1
    if data is None:
        windows, synthetic = export.check_windows, export.manifest.synthetic
        return Samples(*_spread(windows, np.arange(len(windows)), count, stretch), synthetic, export.manifest.held_out)
    if model.reads_counts:
        windows, places, synthetic = _recorded(export, data, count or _FROM_DATA, stretch)
    else:
        windows, synthetic = read_inputs(Inputs(data, rate_hz), model.graph), False
        places = np.arange(len(windows))
    return Samples(
        *_spread(windows, places, count or min(len(windows), _FROM_DATA), stretch), synthetic, held_out=False
    )


def _recorded(export: Export, data: Path, count: int, stretch: int) -> tuple[Array, Array, bool]:
    """All windows, or `count` to about twice as many in stretches at an even stride; their places; and if synthetic."""
    from aar_host.predict.recordings import judgeable_windows

    kept: list[tuple[int, int, Array]] = []  # the number of its stretch, its place, and a window
    stride, seen, sequences, synthetic, last = 1, 0, 0, False, None
    for batch in judgeable_windows(export, data):
        starts = batch.starts | ((np.arange(len(batch.starts)) == 0) & (batch.animal != last))
        index = seen + np.arange(len(starts))
        places = index + sequences + np.cumsum(starts)
        wanted = np.flatnonzero(index // stretch % stride == 0)
        kept += [(index[at] // stretch, places[at], batch.samples[at].copy()) for at in wanted]
        seen, sequences, last = seen + len(starts), sequences + starts.sum(), batch.animal
        synthetic |= is_synthetic(batch.animal)
        while len(kept) > 2 * (count + stretch - 1):
            stride *= 2
            kept = [each for each in kept if each[0] % stride == 0]
    if not kept:
        raise DataError(f"{data} has no recording as long as one window, {export.model.shape.seconds:g} s")
    return np.stack([window for *_, window in kept]), np.array([place for _, place, _ in kept]), synthetic


def _spread(windows: Array, places: Array, count: int | None, stretch: int) -> tuple[Array, Array]:
    """The chosen windows and their starts. One window follows another in a sequence if its place is the next number."""
    if not len(windows):
        raise AarError("this export has no check windows; give --data")
    index = np.arange(count or len(windows))
    if len(index) > len(windows):
        chosen = index % len(windows)
    else:
        chosen = (index - index % stretch) * len(windows) // len(index) + index % stretch
    return windows[chosen], np.diff(places[chosen], prepend=-2) != 1
