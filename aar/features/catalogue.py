"""Features by name: `ax.mean`, `a_norm.band_power(1,2)`, `ax:gy.correlation`, `pitch.tsfel.Slope`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from aar.arrays import Array
from aar.errors import ModelError
from aar.features import libraries
from aar.features.series import ChannelPair, Series
from aar.features.signals import SIGNALS, check_signals, derive
from aar.features.statistics import STATISTICS, Statistic
from aar.sensor import WindowShape

_BATCH_SAMPLES = 1 << 17  # of all signals together: what stays in the processor's cache


@dataclass(frozen=True)
class Feature:
    """A statistic of the catalogue, of one signal or of two channels."""

    signals: tuple[str, ...]
    statistic: Statistic
    arguments: tuple[int, ...]


@dataclass(frozen=True)
class LibraryFeature:
    """A column that tsfel or tsfresh computes. It has no kernel."""

    signal: str
    library: str
    column: str


def parse(name: str, shape: WindowShape) -> Feature | LibraryFeature:
    """What a name means for windows of this shape."""
    subject, _, measure = name.partition(".")
    signals = tuple(subject.split(":"))
    check_signals(shape, signals)
    library, _, column = measure.partition(".")
    if library in libraries.LIBRARIES and len(signals) == 1:
        return LibraryFeature(subject, library, column)
    match = re.fullmatch(r"(\w+)(?:\((.+)\))?", measure)
    if not match or match[1] not in STATISTICS:
        raise ModelError(f"the feature {name!r} names no statistic; choose from {', '.join(sorted(STATISTICS))}")
    statistic = STATISTICS[match[1]]
    if statistic.family != "pairs" and len(signals) != 1:
        raise ModelError(f"the feature {name!r} needs one signal, as in ax.{measure}")
    if statistic.family == "pairs" and [SIGNALS[signal].kind for signal in signals] != ["channel", "channel"]:
        raise ModelError(f"the feature {name!r} needs two channels, as in ax:ay.{measure}")
    numbers = match[2].split(",") if match[2] else []
    if len(numbers) != len(statistic.parameters):
        raise ModelError(f"the feature {name!r} needs {len(statistic.parameters)} number(s) in brackets")
    try:
        arguments = tuple(read(shape, float(text)) for read, text in zip(statistic.parameters, numbers, strict=True))
    except ValueError as error:
        raise ModelError(f"the feature {name!r} has a wrong number for {shape.steps} samples: {error}") from error
    return Feature(signals, statistic, arguments)


class FeatureCalculator:
    """Computes a list of features. A statistic is computed once, for all the signals together."""

    def __init__(self, shape: WindowShape, names: Sequence[str]) -> None:
        if not names:
            raise ModelError("no features are selected")
        self.shape = shape
        self.features = [parse(name, shape) for name in names]
        self._singles: dict[tuple[Statistic, tuple[int, ...]], dict[int, int]] = defaultdict(dict)
        self._pairs: dict[int, Feature] = {}
        self._columns: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
        self._rows: dict[str, int] = {}  # each signal's place in the stack
        for index, feature in enumerate(self.features):
            if isinstance(feature, LibraryFeature):
                self._columns[feature.library, feature.signal][index] = feature.column
            elif feature.statistic.family == "pairs":
                self._pairs[index] = feature
            else:
                row = self._rows.setdefault(feature.signals[0], len(self._rows))
                self._singles[feature.statistic, feature.arguments][index] = row

    def __call__(self, windows: Array) -> Array:
        """int16 [n, steps, channels] to float32 [n, features]."""
        vectors = np.empty((len(self.features), len(windows)), np.float32)
        batch = max(1, _BATCH_SAMPLES // (self.shape.steps * max(1, len(self._rows))))
        for first in range(0, len(windows), batch):
            for indices, values in self._values(windows[first : first + batch]):
                vectors[indices, first : first + batch] = values
        return np.ascontiguousarray(vectors.T)

    def _values(self, windows: Array) -> Iterator[tuple[list[int], Array]]:
        if self._rows:
            stack = Series(np.concatenate([derive(windows, self.shape, name) for name in self._rows]), self.shape)
            for (statistic, arguments), rows in self._singles.items():
                yield list(rows), statistic.compute(stack, *arguments).reshape(-1, len(windows))[list(rows.values())]
        channels = {name: Series(windows[:, :, i], self.shape) for i, name in enumerate(self.shape.channels)}
        for index, feature in self._pairs.items():
            yield [index], feature.statistic.compute(ChannelPair(*(channels[name] for name in feature.signals)))
        for (library, signal), columns in self._columns.items():
            series = derive(windows, self.shape, signal) / SIGNALS[signal].counts_per_unit
            yield list(columns), libraries.compute(library, series, self.shape.rate_hz, list(columns.values())).T
