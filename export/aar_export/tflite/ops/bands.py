"""The statistics of bands, which their reference writes itself. Float32 operators hold their integers exactly."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from aar.arrays import Array
from aar.graph.core import Node
from aar.graph.ops.bands import BandStatistics
from aar_export.symbols import Symbol
from aar_export.tflite.builder import Rules, TfliteBuilder, Value, image
from aar_export.tflite.steps import CHANNELS, arithmetic, as_float, join, total

_ARITHMETIC = {"add": "ADD", "subtract": "SUB", "multiply": "MUL", "divide": "DIV"}
_OTHERS = {"maximum": "MAXIMUM", "minimum": "MINIMUM", "floor": "FLOOR", "sqrt": "SQRT", "absolute": "ABS"}


@dataclass(frozen=True)
class _Writer:
    net: TfliteBuilder

    def constant(self, values: Array) -> Value:
        return self.net.constant(values[None, None])

    def each(self, ufunc: str, *operands: Value) -> Value:
        if ufunc in _ARITHMETIC:
            return arithmetic(self.net, _ARITHMETIC[ufunc], *operands)
        return self.net.op(_OTHERS[ufunc], *operands, shape=np.broadcast_shapes(*(x.shape for x in operands)))

    def reduce(self, ufunc: str, x: Value, axis: int) -> Value:
        assert axis == 1
        if ufunc == "add":
            return total(self.net, x, CHANNELS - axis)
        options = schema.Pool2DOptionsT(schema.Padding.VALID, 1, 1, filterWidth=x.rows, filterHeight=1)
        return self.net.op("MAX_POOL_2D", x, shape=image(1, x.channels), options=options)

    def take(self, x: Value, indices: Array, axis: int) -> Value:
        shape = image(len(indices), x.channels) if axis else image(x.rows, len(indices))
        return self.net.op("GATHER", x, indices, shape=shape, options=schema.GatherOptionsT(CHANNELS - axis))

    def join(self, parts: Sequence[Value]) -> Value:
        return join(self.net, parts, CHANNELS)


def _bands(net: TfliteBuilder, node: Node, op: BandStatistics, x: Value) -> Value:
    window = Symbol(_Writer(net), as_float(net, x))
    return net.op("CAST", cast(Symbol, op.statistics(cast(Array, window), op.rows(node))).value, like=node.tensor)


RULES: Rules = {BandStatistics: _bands}
