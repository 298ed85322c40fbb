"""A rare behaviour scored as events: how many are found, at how many false alarms, and the bias that trades them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from pydantic import BaseModel

from aar.arrays import Array
from aar.clocks import DAY
from aar.dataset.audit import listed
from aar.dataset.recording import changes
from aar.errors import AarError
from aar.graph.decisions import NAT
from aar.graph.model import Model
from aar.scoring.f1 import f1_of
from aar.scoring.predictions import Predictions
from aar.scoring.tally import interval, ratio

MAX_BIAS = 32  # nats
CURVE = (-6, -4, -3, -2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2, 3, 4, 6)  # the biases that are tried
# False alarms within so long of one that was counted are part of it. Counting unbroken runs instead would let an alarm
# that never stops score best of all.
ALARM_SECONDS = 60


class OperatingPoint(BaseModel):
    bias: float  # nats
    recall: float
    false_alarms_a_day: float
    f1: float  # by labelled time


class Events(OperatingPoint):
    """One behaviour's events at the model's own bias."""

    events: int
    recall_interval: tuple[float, float] | None
    false_alarms_interval: tuple[float, float] | None
    curve: list[OperatingPoint]


def score_events(predictions: Predictions, behaviour: int) -> Events:
    """`behaviour` is one of the model's classes, and some window must have it as a label."""
    finder, bias = _Finder(predictions, behaviour), np.array(predictions.bias or 0)
    own = float(bias[behaviour] if bias.ndim else 0) / NAT
    point, counts = finder.score(predictions.predicted[:, behaviour], own)
    total, without_each = counts.sum(axis=-1), counts.sum(axis=-1, keepdims=True) - counts
    recall, false_alarms = (
        interval(ratio(*total[index]), ratio(*without_each[index]), highest)
        for index, highest in enumerate((1, np.inf))
    )
    lead = _lead(predictions.decisions.scores, bias, behaviour, predictions.multi_label)
    return Events(
        **dict(point),
        events=int(total[0, 1]),
        recall_interval=None if np.isnan(recall).any() else tuple(recall),
        false_alarms_interval=None if np.isnan(false_alarms).any() else tuple(false_alarms),
        curve=[finder.score((lead + tried * NAT > 0) & predictions.answered, tried)[0] for tried in CURVE],
    )


def _lead(scores: Array, bias: Array, behaviour: int, multi_label: bool) -> Array:
    """The behaviour is predicted where this, plus its own bias, is above 0. A tie goes to the first class."""
    if multi_label:
        return scores[:, behaviour]
    rivals = scores + bias - 0.5 * (np.arange(scores.shape[1]) > behaviour)
    return np.asarray(scores[:, behaviour] - np.delete(rivals, behaviour, axis=1).max(axis=1, initial=-np.inf))


class _Finder:
    """An event is a run of windows with some of the behaviour's label, and is found if one of them predicts it.

    A false alarm starts at a labelled window that predicts it, and that is neither in an event nor next to one.
    """

    def __init__(self, predictions: Predictions, behaviour: int) -> None:
        self._predictions, self._true = predictions, predictions.seconds[:, behaviour]
        self._uncovered = predictions.uncovered[:, behaviour].sum()
        self._inside, after_gap = self._true > 0, predictions.after_gap
        self._first = np.flatnonzero(self._inside & (changes(self._inside) | after_gap))
        beside = (np.roll(self._inside, 1) & ~after_gap) | np.roll(self._inside & ~after_gap, -1)
        self._outside = (predictions.labelled > 0) & ~self._inside & ~beside
        self._alarm_windows = max(round(ALARM_SECONDS / predictions.window_seconds), 1)
        self._place = np.cumsum(1 + after_gap * self._alarm_windows)  # in windows; a gap ends an alarm
        self._days = self._by_animal(slice(None), predictions.labelled) / DAY

    def score(self, alarms: Array, bias: float) -> tuple[OperatingPoint, Array]:
        """The point, and [[found, events], [false alarms, days]] with a last axis over the animals."""
        predictions, false = self._predictions, self._counted(np.flatnonzero(alarms & self._outside))
        found = np.logical_or.reduceat(alarms & self._inside, self._first)
        events = self._by_animal(self._first, found), self._by_animal(self._first, None)
        counts = np.array([events, [self._by_animal(false, None), self._days]])[..., self._days > 0]
        recall, a_day = ratio(*counts.sum(axis=-1).T)
        f1 = f1_of(self._true[alarms].sum(), self._true.sum() + self._uncovered, predictions.labelled[alarms].sum())
        return OperatingPoint(bias=bias, recall=recall, false_alarms_a_day=a_day, f1=float(f1)), counts

    def _counted(self, windows: Array) -> Array:
        """Those of the windows that start an alarm."""
        places = self._place[windows]
        following, at, first = np.searchsorted(places, places + self._alarm_windows).tolist(), 0, []
        while at < len(following):
            first.append(at)
            at = following[at]
        return windows[first]

    def _by_animal(self, windows: Array | slice, weights: Array | None) -> Array:
        return np.bincount(self._predictions.animal[windows], weights, len(self._predictions.animals))


def parse_bias(options: Iterable[str]) -> dict[str, float]:
    """From texts such as "mounting=1.5"."""
    nats = {}
    for option in options:
        name, _, number = option.rpartition("=")
        try:
            nats[name.strip()] = float(number)
        except ValueError:
            raise AarError(f"--bias takes a behaviour and a number, as in mounting=1.5, not {option!r}") from None
    return nats


def with_bias(model: Model, nats: Mapping[str, float]) -> Model:
    """The model at another operating point: these behaviours' log odds are raised by so many nats."""
    if not nats:
        return model
    if model.head is None:
        raise AarError("--bias changes which label is given, so it needs the model's head")
    bias = list(model.bias or [0] * len(model.classes))
    for name, value in nats.items():
        if name not in model.classes:
            raise AarError(f"--bias names {name!r}, but the model's behaviours are {listed(model.classes, 30)}")
        if math.isnan(value) or abs(value) > MAX_BIAS:
            raise AarError(f"a bias must be between -{MAX_BIAS} and {MAX_BIAS}, not {value:g}")
        bias[model.classes.index(name)] = round(value * NAT)
    return replace(model, bias=tuple(bias))
