"""The windows that a bench sends."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aar.arrays import Array
from aar.dataset.recording import is_synthetic
from aar.errors import AarError, DataError
from aar.graph.model import Model
from aar_export.imported.inputs import Inputs, read_inputs
from aar_export.stored import Export

_FROM_DATA = 1000  # unless told


@dataclass(frozen=True)
class Samples:
    windows: Array
    synthetic: bool
    held_out: bool


def choose_samples(export: Export, count: int | None, data: Path | None, rate_hz: float | None) -> Samples:
    """`count` windows spread evenly over `data`, or else over the check windows. If there are too few, some repeat."""
    model = export.model
    if count is not None and count < 1:
        raise AarError("a bench needs at least one window")
    if rate_hz is not None and (data is None or model.reads_counts):
        raise AarError("--rate goes with --data, and only for an imported model; any other knows its own rate")
    if data is None:
        return Samples(_spread(export.check_windows, count), export.manifest.synthetic, export.manifest.held_out)
    if model.reads_counts:
        windows, synthetic = _recorded(model, data, count or _FROM_DATA)
    else:
        windows, synthetic = read_inputs(Inputs(data, rate_hz), model.graph), False
    return Samples(_spread(windows, count or min(len(windows), _FROM_DATA)), synthetic, held_out=False)


def _recorded(model: Model, data: Path, count: int) -> tuple[Array, bool]:
    """All windows, or `count` to twice as many at an even stride, and whether they are synthetic."""
    from aar.dataset import timed_windows

    kept: list[Array] = []
    stride, seen, synthetic = 1, 0, False
    for batch in timed_windows(data, model.shape):
        kept += [window.copy() for window in batch.samples[-seen % stride :: stride]]
        seen += len(batch.samples)
        synthetic |= is_synthetic(batch.animal)
        while len(kept) > 2 * count:
            kept, stride = kept[::2], 2 * stride
    if not kept:
        raise DataError(f"{data} has no recording as long as one window, {model.shape.seconds:g} s")
    return np.stack(kept), synthetic


def _spread(windows: Array, count: int | None) -> Array:
    if not len(windows):
        raise AarError("this export has no check windows; give --data")
    places = np.arange(count or len(windows))
    return windows[places % len(windows) if len(places) > len(windows) else places * len(windows) // len(places)]
