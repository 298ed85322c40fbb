"""The constants that turn a convolution's sums into its output, and the quickest kernel that is exact for them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aar.arrays import Array
from aar.errors import ModelError
from aar.graph import ops
from aar.graph.core import Node, Tensor
from aar_export.c.source import CSource, Field, suffix


def rescale_fields(
    result: Tensor, table: Array | None, clamp: tuple[float, float], source: CSource
) -> dict[str, Field]:
    """An aar_rescale. `table` has a row for each aar_filter."""
    return {
        "filter": None if table is None else f"(const aar_filter *){source.array('filters', table)}",
        "filters": result.channels,
        "element_bytes": result.row_bytes // result.channels,
        "zero_point": result.zero_point,
        "low": int(clamp[0]),
        "high": int(clamp[1]),
    }


class Finish(NamedTuple):
    """The kernel that turns a layer's sums into its output, and its constants for each filter."""

    stem: str
    function: str
    table: Array


@dataclass(frozen=True)
class IntegerConv:
    """One integer convolution, with the size of the max pooling that is fused with it."""

    node: Node
    conv: ops.Conv
    pool: int = 1

    @property
    def is_quick(self) -> bool:
        shift = -self.conv.multipliers(self.node)[1]
        return bool(((shift >= 1) & (shift <= 23)).all() and self._largest_sum() < 2**30)

    @property
    def is_relu(self) -> bool:
        return self.is_quick and self.node.tensor.zero_point == -128 and self.conv.clamp(self.node) == (-128, 127)

    @property
    def relu_kernel(self) -> str:
        return "relu" + (f"_pool{self.pool}" if self.pool > 1 else "")

    def block_finish(self, excess: int | Array = 0) -> Finish:
        limits = np.iinfo(self.node.tensor.dtype)
        signed = "clamped_" * (self.conv.clamp(self.node) != (limits.min, limits.max)) + suffix(self.node.tensor)
        kind = self.relu_kernel if self.is_relu else signed if self.is_quick else "any"
        return Finish("aar_rescale", f"aar_rescale_{kind}", self.table(self.is_quick, excess))

    def row_finish(self) -> Finish:
        left = self.conv.multipliers(self.node)[1]
        quick = bool(left.min() >= -23 and self._largest_sum() << max(int(left.max()), 0) < 2**30)
        return Finish(
            "aar_rescale", f"aar_rescale_row_{suffix(self.node.tensor) if quick else 'any'}", self.table(quick)
        )

    def table(self, quick: bool, excess: int | Array = 0) -> Array:
        """Each filter's aar_filter, for sums of the stored inputs that come out `excess` too high."""
        if self._largest_sum() + int(np.max(excess)) >= 2**31:
            raise ModelError(f"the sums of layer {self.node.name} could overflow 32 bits")
        result = self.node.tensor
        multiplier, left = self.conv.multipliers(self.node)
        bias, shift = self.bias - excess, -left.astype(np.int64)
        right = np.maximum(shift, 0)
        rounding = (1 << right >> 1) + (result.zero_point << right) if quick else 0 * shift
        return np.stack([2 * bias if quick else bias, multiplier, rounding, shift], axis=1).astype(np.int32)

    def fields(self, finish: Finish | None, source: CSource) -> dict[str, Field]:
        """`finish` and `rescale`, for a kernel's constants; with no `finish` the kernel rescales by itself."""
        if finish:
            source.use(finish.stem)
        rescale = rescale_fields(self.node.tensor, finish.table if finish else None, self.conv.clamp(self.node), source)
        return {"finish": source.function(finish.function) if finish else None, "rescale": rescale}

    @property
    def bias(self) -> Array:
        """For sums of the stored inputs, whose zero point it includes."""
        bias: Array = self.conv.bias - self.node.source.zero_point * self.conv.weights.sum(axis=(1, 2), dtype=np.int64)
        return bias

    def _largest_sum(self) -> int:
        products = np.abs(self.conv.weights.astype(np.int64)).sum(axis=(1, 2)) * -np.iinfo(self.node.source.dtype).min
        return int((products + np.abs(self.bias)).max())
