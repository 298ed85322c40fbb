"""The windows that an imported model is calibrated and checked on."""

from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np

from aar.arithmetic import round_to
from aar.arrays import Array
from aar.errors import DataError
from aar.graph.core import Graph, Tensor
from aar.graph.heads import Trees
from aar.graph.heads.probes import probes
from aar.sensor import ACCELEROMETER, COUNTS_PER_G, GYROSCOPE, WindowShape
from aar_export.imported.original import Original
from aar_export.imported.statement import Statement

_RANDOM, _MAX_WINDOWS = 200, 1000
_MAX_CLIPPED = 0.05


@dataclass(frozen=True)
class Inputs:
    """A .npy file of the model's real-valued inputs, or else recordings, which are read in g and degrees a second."""

    data: Path
    rate_hz: float | None = None  # of the model's windows; needed with recordings


def read_inputs(inputs: Inputs, graph: Graph) -> Array:
    """For a model that takes its own input: in the type and the units of that."""
    window = graph.input.tensor
    real = _array(inputs.data, window) if _is_array(inputs.data) else _in_units(inputs, graph)
    real = real.reshape(-1, window.rows, window.channels).astype(np.float32)
    if graph.output is not graph.input:
        _require_finite(real, inputs.data)
    return real if window.is_float else round_to(real / window.scale, window.dtype, window.zero_point)


def read_counts(data: Path, statement: Statement, original: Original) -> Array:
    """For a model whose input is stated: int16 windows."""
    if not _is_array(data):
        return _recorded(data, statement.window_shape(original.shape))
    real = _array(data, original.input)
    _require_finite(real, data)
    counts = statement.counts(original.shape, real)
    if (clipped := np.mean(np.abs(counts) > 2**15)) > _MAX_CLIPPED:
        raise DataError(f"as its input is stated, {clipped:.0%} of {data} is beyond 16 g or 2,000 deg/s; check --units")
    return round_to(counts, "int16")


def random_inputs(window: Tensor) -> Array:
    """Seeded noise, from faint to saturating."""
    random = np.random.default_rng(0)
    size = (_RANDOM, window.rows, window.channels)
    noise = (
        random.normal(size=size) * np.geomspace(0.01, 4, _RANDOM)[:, None, None]
        + random.normal(size=(_RANDOM, 1, 1)) / 4
    )
    if window.is_float:
        return (3 * noise).astype(np.float32)
    return round_to(noise * (64 if window.dtype == "int8" else COUNTS_PER_G), window.dtype, window.zero_point)


def random_vectors(trees: Trees) -> Array:
    return probes(trees, _RANDOM)[:, None]


def _spread(values: Array) -> Array:
    count = min(len(values), _MAX_WINDOWS)
    return values[np.arange(count) * len(values) // count]


def _is_array(data: Path) -> bool:
    return data.suffix.lower() == ".npy"


def _require_finite(values: Array, data: Path) -> None:
    if not np.isfinite(values).all():
        raise DataError(f"{data} holds NaN or infinite values, which a network cannot take")


def _array(path: Path, window: Tensor) -> Array:
    try:
        values: Array = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise DataError(f"{path} is not a NumPy array of numbers") from error
    sizes = [n for n in values.shape[1:] if n > 1]
    fits = prod(sizes) == window.size and (len(sizes) < 2 or window.rows in (1, sizes[0]))
    if not values.size or not fits:
        raise DataError(f"{path} is {list(values.shape)}; the model takes [n, {window.rows}, {window.channels}]")
    # Whole numbers for a quantised input could be meant as real values or as stored ones.
    if values.dtype.kind not in ("fiu" if window.is_float else "f"):
        raise DataError(f"{path} holds {values.dtype}; give real values as floats, and they are quantised as needed")
    return _spread(values)


def _in_units(inputs: Inputs, graph: Graph) -> Array:
    series = next((node.tensor for node in graph.nodes if node.tensor.rows > 1), graph.input.tensor)
    if series.channels not in (3, 6) or series.size != graph.input.tensor.size or series.rows == 1:
        raise DataError("to read recordings for this model, state its input with --rate, --channels and --units")
    if inputs.rate_hz is None or not 0 < inputs.rate_hz < np.inf:
        raise DataError("a model's file does not say at what rate its windows are; give --rate, in Hz")
    shape = WindowShape(inputs.rate_hz, series.rows, (ACCELEROMETER + GYROSCOPE)[: series.channels])
    return np.asarray(_recorded(inputs.data, shape) / shape.counts_per_unit)


def _recorded(data: Path, shape: WindowShape) -> Array:
    """Spread evenly over all the recordings, in bounded memory."""
    from aar.dataset import timed_windows

    kept, stride, seen = np.empty((0, shape.steps, len(shape.channels)), np.int16), 1, 0
    for batch in timed_windows(data, shape):
        kept, seen = np.concatenate([kept, batch.samples[-seen % stride :: stride]]), seen + len(batch.samples)
        while len(kept) > 2 * _MAX_WINDOWS:
            kept, stride = kept[::2], 2 * stride
    if not len(kept):
        raise DataError(f"{data} holds no stretch of {shape.seconds:g} s")
    return _spread(kept)
