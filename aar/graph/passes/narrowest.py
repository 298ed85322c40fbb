"""Quantises a model from elsewhere in the narrowest types that keep its answers. Int8 is the quickest and smallest."""

import numpy as np

from aar.arrays import Array
from aar.graph import ops
from aar.graph.core import Graph
from aar.graph.passes.calibrate import calibrate
from aar.graph.passes.integer import to_integers
from aar.graph.ranges import int8_ranges, int16_ranges

# The quantile of a ReLU's range, and the range of every other tensor: all int8, int8 after each ReLU, and all int16.
_CHOICES = (1.0, int8_ranges), (1.0, int16_ranges), (None, int16_ranges)
_MAX_CHANGED_LABELS = 0.002
_MAX_ERROR = 0.01  # of outputs that are not class scores, as a share of their size
_AS_GOOD = 1.25  # where none is good enough, the weights' rounding is the cause, and a wider type must earn its cost


def narrowest(graph: Graph, windows: Array, gives_scores: bool) -> Graph:
    """Each choice is tried on windows that its ranges did not see, and the chosen one then calibrated on all."""
    last = graph.output
    squashes = isinstance(last.op, ops.Softmax) or (
        isinstance(last.op, ops.Activation) and last.op.function == "sigmoid"
    )
    scores = Graph(last.inputs[0]) if gives_scores and squashes else graph
    calibration, trial = calibrate(scores, windows[::2]), windows[1::2]
    expected = scores.run(trial)
    loss, allowed = (_changed_labels, _MAX_CHANGED_LABELS) if gives_scores else (_error, _MAX_ERROR)
    losses = []
    for choice in _CHOICES:
        losses.append(loss(to_integers(scores, calibration, *choice).run(trial), expected))
        if losses[-1] <= allowed:
            break
    chosen = next(c for c, one in zip(_CHOICES, losses, strict=False) if one <= max(allowed, _AS_GOOD * min(losses)))
    return to_integers(graph, calibrate(graph, windows), *chosen)


def _error(outputs: Array, expected: Array) -> float:
    return float(np.abs(outputs - expected).mean() / (np.abs(expected).mean() + 1e-12))


def _changed_labels(scores: Array, expected: Array) -> float:
    """The share to expect. Too few labels change to count them, so each window's error is tried on every window's lead.

    The lead is that of the best class over the second. An error that exceeds it changes the label half of the time.
    """
    best_two = np.argsort(expected, axis=1)[:, -2:]
    lead, rounded_lead = (np.diff(np.take_along_axis(x, best_two, 1)).ravel() for x in (expected, scores))
    exceeded = np.searchsorted(np.sort(lead), np.abs(rounded_lead - lead)).mean() / len(lead)
    return float(max(exceeded / 2, np.mean(scores.argmax(axis=1) != expected.argmax(axis=1))))
