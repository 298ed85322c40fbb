"""A torch tensor as the graph sees it."""

from dataclasses import dataclass

import numpy as np
import torch

from aar.arrays import Array
from aar.graph import build, ops
from aar.graph.core import Node


class UnsupportedError(Exception):
    """A layer, or a use of one, that the graph cannot express. The tracer adds where it stands."""


def require(holds: object, limit: str) -> None:
    if not holds:
        raise UnsupportedError(limit)


def numbers(value: torch.Tensor | float) -> Array:
    return torch.as_tensor(value).detach().cpu().numpy().astype(np.float32)


@dataclass(frozen=True)
class Traced:
    """[batch, a, b], or [batch, b] with a = 1. The node has a rows, or if `flipped` b rows.

    A transpose in torch only flips the flag, so going between Conv1d's layout and Linear's costs a device nothing.
    """

    node: Node
    flipped: bool = False
    rank: int = 3

    @property
    def shape(self) -> tuple[int, int]:
        tensor = self.node.tensor
        return (tensor.channels, tensor.rows) if self.flipped else (tensor.rows, tensor.channels)

    def oriented(self, flipped: bool) -> Node:
        """The node, with dimension 1 as its channels if `flipped`, or else the last dimension."""
        if flipped == self.flipped:
            return self.node
        if 1 in self.shape:
            return build.reshape(self.node, self.node.tensor.channels)
        return build.apply(ops.Transpose(), self.node)

    def flips_for(self, dim: int) -> bool:
        """The orientation in which torch's dimension `dim` is the node's channels."""
        require(dim % self.rank, "the batch dimension must stay as it is")
        return self.rank == 3 and dim % 3 == 1

    def resized(self, size: torch.Size) -> "Traced":
        """The same values in the same order, as a tensor of another size."""
        require(len(size) in (2, 3), "a tensor has a batch dimension and one or two others")
        shape = (1, size[1]) if len(size) == 2 else (size[1], size[2])
        require(shape[0] * shape[1] == self.node.tensor.size, "the batch dimension must stay as it is")
        if shape == self.shape:
            return Traced(self.node, self.flipped, len(size))
        if 1 in shape and 1 in self.shape:
            return Traced(self.node, not self.flipped, len(size))
        return Traced(build.reshape(self.oriented(False), shape[0]), False, len(size))
