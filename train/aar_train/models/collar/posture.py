"""Learns from the training animals whether the way that a collar points can be trusted on another animal."""

import numpy as np

from aar.arrays import Array
from aar.graph import build
from aar.graph.core import Graph
from aar.graph.ops import BandStatistics
from aar.sensor import WindowShape
from aar_train.models.collar.excerpts import Recordings

# In macro F1. A model that reads posture fails on a collar that has turned, so a small gain is not worth having.
MIN_GAIN = 0.04

_WINDOWS = 8192
_GROUPS = 6
_SHRINKAGE = 0.1


def posture_gain(recordings: Recordings, shape: WindowShape) -> float:
    """What posture adds to a linear discriminant's macro F1 on animals that it did not see.

    With only one animal, stretches of its time stand in for others.
    """
    every = -(-len(recordings.rows) // _WINDOWS)
    rows, labels = recordings.rows[::every], np.unique(recordings.labels[::every], return_inverse=True)[1]
    group = np.unique(recordings.timeline.animal[rows], return_inverse=True)[1]
    if not group.any():
        group = np.arange(len(rows)) * 4 * _GROUPS // len(rows)
    if not group.any():
        return 0.0
    op = BandStatistics.of(shape, posture=True)
    x = Graph(op.node(build.window(shape.steps, len(shape.channels)))).run(recordings.timeline.samples[rows])
    x = (x - x.mean(axis=0)) / np.maximum(x.std(axis=0), 1)
    return _held_out_f1(x, labels, group % _GROUPS) - _held_out_f1(x[:, : op.turn_proof_size], labels, group % _GROUPS)


def _held_out_f1(x: Array, labels: Array, group: Array) -> float:
    truth = np.eye(labels.max() + 1)[labels]
    predicted = np.zeros_like(truth)
    for held in np.unique(group)[:, None] == group:
        counts = truth[~held].sum(axis=0) + 1e-9
        means = truth[~held].T @ x[~held] / counts[:, None]
        residuals = x[~held] - means[labels[~held]]
        weights = np.linalg.solve(residuals.T @ residuals / len(residuals) + _SHRINKAGE * np.eye(x.shape[1]), means.T)
        # The prior is the root of each class's share, as in training.
        scores = x[held] @ weights + (np.log(counts) - (means.T * weights).sum(axis=0)) / 2
        predicted[held, scores.argmax(axis=1)] = 1
    return float(np.mean(2 * (truth * predicted).sum(axis=0) / (truth + predicted).sum(axis=0)))
