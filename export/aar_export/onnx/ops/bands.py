"""The statistics of bands, which their reference writes itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from aar.arrays import Array
from aar.graph.core import Node
from aar.graph.ops.bands import BandStatistics
from aar_export.onnx.builder import OnnxBuilder, Rules, Value
from aar_export.onnx.stored import carry
from aar_export.symbols import Symbol

_EACH = {"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "maximum": "Max", "minimum": "Min"}
_EACH |= {"floor": "Floor", "sqrt": "Sqrt", "absolute": "Abs"}
_REDUCE = {"add": "Sum", "maximum": "Max"}


@dataclass(frozen=True)
class _Writer:
    net: OnnxBuilder

    def constant(self, values: Array) -> Value:
        return values

    def each(self, ufunc: str, *operands: Value) -> str:
        return self.net.op(_EACH[ufunc], *operands)

    def reduce(self, ufunc: str, x: str, axis: int) -> str:
        return self.net.reduce(_REDUCE[ufunc], x, 2 - axis)

    def take(self, x: str, indices: Array, axis: int) -> str:
        return self.net.op("Gather", x, indices, axis=2 - axis)

    def join(self, parts: Sequence[str]) -> str:
        return self.net.op("Concat", *parts, axis=2)


def _bands(net: OnnxBuilder, node: Node, op: BandStatistics, x: str) -> str:
    window = Symbol(_Writer(net), net.cast(x, "float32"))
    return carry(net, cast(Symbol, op.statistics(cast(Array, window), op.rows(node))).value, "int8")


RULES: Rules = {BandStatistics: _bands}
