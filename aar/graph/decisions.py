"""From a window's scores to its label and confidence. kernels/aar_decide.c repeats this."""

from dataclasses import dataclass

import numpy as np

from aar.arrays import Array
from aar.graph.guard import FLAGS
from aar.graph.heads.base import NAT, memberships
from aar.graph.memory import FLOOR

__all__ = ["FLAGS", "NAT", "NO_LABEL", "Decisions", "confidence_of"]

NO_LABEL = -3

# A table of confidence has an entry for each quarter of a nat of margin, from -4 nats up.
CONFIDENCE_MARGINS = (np.arange(64) - 16) * NAT // 4


@dataclass(frozen=True)
class Decisions:
    """What a collar concludes about each of `n` windows."""

    labels: Array  # int32 [n]: a class index, a mask with a multi-label model, or NO_LABEL where flagged
    confidence: Array  # uint8 [n]: the chance that the label is right, of 255; 0 if flagged or not calibrated
    flags: Array  # uint8 [n]: an index into FLAGS
    scores: Array  # int32 [n, classes]: log odds in 1/NAT, before any bias
    margins: Array  # int32 [n]: the lead of the label's score, which confidence follows from


def evidence_of(scores: Array, gain: float, multi_label: bool) -> Array:
    """A head's scores as log odds in 1/NAT: against the best class, or each against zero with `multi_label`."""
    x = scores.astype(np.float32)
    with np.errstate(invalid="ignore", over="ignore"):
        x = (x if multi_label else x - np.fmax.reduce(x, axis=1, keepdims=True)) * np.float32(gain)
    return np.asarray(np.fmin(np.fmax(x, FLOOR), -FLOOR), np.int32)


def margins_of(scores: Array, labels: Array, multi_label: bool) -> Array:
    """The label's lead over the best other class, or with `multi_label` that of its least certain part."""
    holds = memberships(labels, scores.shape[1], multi_label)
    if multi_label:
        return np.asarray(np.where(holds, scores, -scores).min(axis=1))
    return np.asarray(scores[holds] - np.where(holds, -(2**15), scores).max(axis=1))


def confidence_of(table: Array, margins: Array) -> Array:
    return np.asarray(table.take((margins - CONFIDENCE_MARGINS[0]) // (NAT // 4), mode="clip"))
