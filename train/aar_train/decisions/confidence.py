"""Turns scores into chances: how strong a head's evidence is, and how often a label with some lead is right."""

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_softmax

from aar.arrays import Array
from aar.graph.decisions import CONFIDENCE_MARGINS
from aar.graph.heads.base import NAT

_DOUBT = 0.02  # the share of labels taken to be wrong, which keeps a flawless head's gain finite
_USUAL_CURVE = np.array([1.0, 0.0, 3.0])  # slope, offset and the ceiling's log odds, for when there is little to go on
_USUAL_WEIGHT = 2  # in animals


def fit_gain(scores: Array, holds: Array, multi_label: bool) -> float:
    """Temperature scaling: the factor that makes `scores` log odds in 1/NAT. `holds` is bool [n, classes]."""
    x = np.nan_to_num(scores.astype(np.float64))
    if multi_label:
        x, holds = np.stack([x, 0 * x], axis=2), np.stack([holds, ~holds], axis=2)
    lead = float(np.median(np.diff(np.sort(x)[..., -2:]))) if x.shape[-1] > 1 else 0.0
    unit = lead or float(np.ptp(x)) or 1.0
    wanted = holds * (1 - _DOUBT) + _DOUBT * (x == np.sort(x)[..., -2:][..., :1])

    def loss(log_gain: float) -> float:
        return -float((wanted * log_softmax(x / unit * np.exp(log_gain), axis=-1)).sum())

    return float(np.float32(NAT * np.exp(minimize_scalar(loss, bounds=(-2, 3), method="bounded").x) / unit))


def confidence_table(margins: Array, right: Array, animals: int) -> Array:
    """For `Model.confidence`, from decisions on so many `animals` that the model did not learn from.

    `right` is the share of each window's labelled time for which its label held. The curve is logistic under a
    ceiling, since on a new animal a model is sometimes sure and wrong. However many windows they have, a few animals
    say little about the next, so their curve is averaged with the usual one, which takes the scores at their word.
    """
    nats = (CONFIDENCE_MARGINS + NAT / 8) / NAT
    entries = np.searchsorted(CONFIDENCE_MARGINS[1:], margins, side="right")
    windows, hits = (np.bincount(entries, weights, len(nats)) for weights in (None, right))

    def chances(curve: Array) -> Array:
        return np.asarray(np.clip(expit(curve[0] * nats + curve[1]) * expit(curve[2]), 1e-6, 1 - 1e-6))

    def loss(curve: Array) -> float:
        p = chances(curve)
        return float(np.square(curve - _USUAL_CURVE).sum() - hits @ np.log(p) - (windows - hits) @ np.log1p(-p))

    best = minimize(loss, _USUAL_CURVE, bounds=[(0, None), (None, None), (None, None)]).x
    mean = np.average([chances(best), chances(_USUAL_CURVE)], axis=0, weights=[animals, _USUAL_WEIGHT])
    return np.asarray(np.rint(255 * mean), np.uint8)
