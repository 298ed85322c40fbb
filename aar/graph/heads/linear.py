"""One dense layer as a head, for a model whose vector also feeds a memory."""

import numpy as np

from aar.arrays import Array
from aar.graph.core import Node, Tensor
from aar.graph.heads.base import NAT, Head, label_of
from aar.graph.ops.conv import Conv
from aar.graph.ops.recurrent import dense_node, quantised_dense


def score_tensor(count: int) -> Tensor:
    return Tensor(1, count, "int16", 1 / NAT)


class Linear(Head):
    """Scores are logits, in 1/NAT."""

    dense: Conv
    vector: Tensor

    @classmethod
    def of(cls, weights: Array, bias: Array, vector: Tensor, vectors: Array) -> "Linear":
        """From a float layer, [classes, length], and a sample of the stored vectors that it reads."""
        return cls(quantised_dense(weights, bias, vector.real(vectors), vector, score_tensor(len(bias))), vector)

    @property
    def score_count(self) -> int:
        return len(self.dense.bias)

    @property
    def node(self) -> Node:
        return dense_node(self.dense, self.vector, score_tensor(self.score_count), "head")

    def decide(self, vectors: Array) -> tuple[Array, Array]:
        scores = self.dense.run(self.node, vectors[:, None])[:, 0].astype(np.int32)
        return scores, label_of(scores, multi_label=False)
