"""One operator of a .tflite file, seen from the graph that is being built."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import floor, prod

import numpy as np

from aar.arrays import Array
from aar.errors import ModelError
from aar.graph import ops
from aar.graph.core import Node, Op, Tensor
from aar_export.imported.flatbuffer import ACTIVATIONS, FileOperator, FileTensor

RESHAPES = ("RESHAPE", "EXPAND_DIMS", "SQUEEZE")


def as_tensor(tensor: FileTensor) -> Tensor:
    """The last dimension is channels, and all others together are rows."""
    if tensor.dtype not in ("int8", "float32") or not all(tensor.shape):
        raise ModelError(
            f"tensor {tensor.name!r} is {tensor.dtype} {list(tensor.shape)}; "
            "convert the model to full int8, with int8 or float32 input and output"
        )
    rows, channels = prod(tensor.shape[:-1]), prod(tensor.shape[-1:])
    if tensor.dtype == "float32":
        return Tensor(rows, channels)
    if not (0 < tensor.scales[0] < np.inf and -128 <= tensor.zero_points[0] <= 127):
        raise ModelError(f"tensor {tensor.name!r} has no valid scale and zero point")
    return Tensor(rows, channels, "int8", float(tensor.scales[0]), int(tensor.zero_points[0]))


def reshaped(node: Node, rows: int) -> Node:
    source = node.inputs[0] if isinstance(node.op, ops.Reshape) else node
    if source.tensor.rows == rows:
        return source
    return Node(
        ops.Reshape(), (source,), replace(source.tensor, rows=rows, channels=source.tensor.size // rows), node.name
    )


@dataclass(frozen=True)
class FileLayer:
    operator: FileOperator
    node_of: Callable[[FileTensor], Node]
    producers: dict[FileTensor, FileOperator]

    @property
    def result(self) -> Tensor:
        return as_tensor(self.operator.output)

    def require(self, holds: object, limit: str) -> None:
        if not holds:
            operator = self.operator
            place = f"operator {operator.number} ({operator.kind}, which makes {operator.output.name[:80]!r})"
            raise ModelError(f"{place} cannot be imported: {limit}")

    def argument(self, index: int = 0) -> FileTensor:
        tensor = self.operator.inputs[index] if index < len(self.operator.inputs) else None
        self.require(tensor, f"it lacks input {index}")
        assert tensor is not None
        return tensor

    def require_int8(self, tensor: FileTensor) -> None:
        self.require(tensor.dtype == "int8", f"it works on {tensor.dtype}; convert the model to full int8")

    def input(self, index: int = 0) -> Node:
        tensor = self.argument(index)
        self.require_int8(tensor)
        return self.node_of(tensor)

    def constant(self, index: int) -> Array:
        values = self.argument(index).values
        self.require(values is not None, f"input {index} must be a constant")
        assert values is not None
        return values

    def before(self, *kinds: str) -> "FileLayer | None":
        """The operator that makes the first input, past reshapes that keep its channels, if of these kinds."""
        operator = self.producers.get(self.argument())
        if operator is None:
            return None
        earlier = replace(self, operator=operator)
        if operator.kind in RESHAPES and earlier.argument().shape[-1:] == operator.output.shape[-1:]:
            return earlier.before(*kinds)
        return earlier if operator.kind in kinds else None

    def node(self, op: Op, *inputs: Node, rows: int | None = None) -> Node:
        name = f"{self.operator.kind.lower()}_{self.operator.number}"
        return Node(op, inputs, replace(self.result, rows=rows or self.result.rows), name)

    def clamp(self, activation: str | None = None) -> tuple[int, int]:
        """The stored values between which an activation, or else the fused one, holds the result."""
        activation = activation or ACTIVATIONS.get(getattr(self.operator.options, "fusedActivationFunction", 0))
        self.require(activation in ("NONE", "RELU", "RELU6"), f"its activation {activation} is not ReLU or ReLU6")
        zero, six = self.result.zero_point, floor(float(np.float32(6) / np.float32(self.result.scale)) + 0.5)
        return -128 if activation == "NONE" else zero, min(127, zero + six) if activation == "RELU6" else 127
