"""A torch tensor as the graph sees it. Torch runs on two windows, to show where the batch goes; a view holds one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from aar.arrays import Array
from aar.graph.frontend.obstacles import UnsupportedError, require
from aar.graph.frontend.view import View
from aar.graph.ops.gather import ZERO

MIXES_WINDOWS = "the batch dimension must stay as it is"


def numbers(value: torch.Tensor | float) -> Array:
    return torch.as_tensor(value).detach().cpu().numpy().astype(np.float32)


@dataclass(frozen=True)
class Traced(View):
    batch_axis: int

    @classmethod
    def beside(cls, view: View, tensor: torch.Tensor) -> "Traced":
        """`view`, if `tensor` is two of it along one axis."""
        pairs = enumerate(zip(view.shape, tensor.shape, strict=False))
        axes = [axis for axis, (ours, theirs) in pairs if ours != theirs]
        fits = view.rank == tensor.ndim and len(axes) == 1 and tensor.shape[axes[0]] == 2 * view.shape[axes[0]]
        require(fits, MIXES_WINDOWS)
        return cls(view.node, view.places, axes[0])

    def axes(self, dims: Any) -> list[int]:
        """Dimensions that a layer works along."""
        require(dims is not None, "it must be given its dim")
        axes = [int(dim) % self.rank for dim in np.ravel(dims)]
        require(axes and self.batch_axis not in axes, MIXES_WINDOWS)
        return axes

    def through(self, function: Callable[[torch.Tensor], Any]) -> list[View]:
        """What a function that only moves values does to them: torch runs it on their places, counted from 1."""
        size = self.node.tensor.size
        both = np.concatenate([self.places, self._in_second_window(self.places)], self.batch_axis)
        results = function(torch.from_numpy(both + 1.0).contiguous())
        views = []
        for result in results if isinstance(results, tuple | list) else [results]:
            places = result.numpy().astype(np.int64) - 1
            require(places.size, "a slice must not be empty")
            for axis in (axis for axis, length in enumerate(places.shape) if length % 2 == 0):
                first, second = np.split(places, 2, axis)
                if first.max() < size and np.array_equal(self._in_second_window(first), second):
                    views.append(View(self.node, first))
                    break
            else:
                raise UnsupportedError(MIXES_WINDOWS)
        return views

    def _in_second_window(self, places: Array) -> Array:
        return np.where(places == ZERO, ZERO, places + self.node.tensor.size)
