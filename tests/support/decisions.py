"""A model's decisions, made up."""

import numpy as np

from aar.graph.decisions import NAT, NO_LABEL, Decisions


def decided(labels, classes=3, confidence=255, scores=None):
    """A window with NO_LABEL is flagged as frozen."""
    labels = np.asarray(labels, np.int32)
    scores = NAT * (labels[:, None] == np.arange(classes)) if scores is None else scores
    flags = (labels == NO_LABEL).astype(np.uint8)
    return Decisions(labels, np.broadcast_to(confidence, labels.shape).astype(np.uint8), flags, scores, labels * 0)
