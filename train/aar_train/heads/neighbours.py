"""Paper 1's five nearest neighbours."""

import numpy as np

from aar.errors import ModelError
from aar.graph.heads import Neighbours
from aar_train.heads.task import DEFAULT_BYTES, FittedHead, HeadTask

K = 5
MAX_POINTS = 16_384


def fit_neighbours(task: HeadTask) -> FittedHead:
    vectors, labels = task.train
    if vectors.dtype != np.int8:
        raise ModelError("nearest neighbours need a network's int8 vector; for handcrafted features, use another head")
    point_bytes = task.length + 6  # with its padding, its label and its share of the search tree
    kept = task.fair_order(at_least=K)[: min(MAX_POINTS, DEFAULT_BYTES // point_bytes)]
    head = Neighbours(vectors[kept], labels[kept].astype(np.int32), task.classes, min(K, len(kept)), task.multi_label)
    return FittedHead(head)
