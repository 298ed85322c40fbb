"""One operator of a .tflite file, seen from the graph that is being built."""

from collections.abc import Callable
from dataclasses import dataclass
from math import floor
from typing import Any, TypeAlias

import numpy as np

from aar.arrays import Array
from aar.graph import ops
from aar.graph.core import Tensor
from aar.graph.frontend import layers
from aar.graph.frontend.obstacles import UnknownError, require
from aar.graph.frontend.view import View, require_size
from aar_export.imported.tflite.flatbuffer import ACTIVATIONS, FileOperator, FileTensor

Value: TypeAlias = View | Array  # an array does not depend on the window

_LIMITS = {"NONE": (-np.inf, np.inf), "RELU": (0, np.inf), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}


def format_of(tensor: FileTensor) -> Tensor:
    """Uint8 is held as int8, with values and zero point 128 lower."""
    if tensor.dtype not in ("int8", "uint8"):
        return Tensor(1, 1)
    zero_point = int(tensor.zero_points[0]) - 128 * (tensor.dtype == "uint8")
    require(0 < tensor.scales[0] < np.inf and -128 <= zero_point <= 127, "a tensor has no valid scale and zero point")
    return Tensor(1, 1, "int8", float(tensor.scales[0]), zero_point)


def same_format(a: Tensor, b: Tensor) -> bool:
    return (a.dtype, a.scale, a.zero_point) == (b.dtype, b.scale, b.zero_point)


@dataclass(frozen=True)
class FileLayer:
    """In an int8 file values are as they are stored. In any other they are real, whatever their type in the file."""

    operator: FileOperator
    values: dict[FileTensor, Value | None]  # None: unknown, after an obstacle
    is_int8: bool

    @property
    def options(self) -> Any:
        return self.operator.options

    @property
    def result(self) -> Tensor:
        return format_of(self.operator.output)

    @property
    def like(self) -> Tensor | None:
        return self.result if self.is_int8 else None

    def has(self, index: int) -> bool:
        return index < len(self.operator.inputs) and self.operator.inputs[index] is not None

    def argument(self, index: int = 0) -> FileTensor:
        tensor = self.operator.inputs[index] if self.has(index) else None
        require(tensor, f"it lacks input {index}")
        assert tensor is not None
        return tensor

    def operand(self, index: int = 0) -> Value:
        tensor = self.argument(index)
        if tensor.values is not None:
            return tensor.values if self.is_int8 else tensor.real_values
        require(tensor in self.values, "it reads state that is kept between windows, or weights of an unknown type")
        if (value := self.values[tensor]) is None:
            raise UnknownError
        return value

    def view(self, index: int = 0) -> View:
        value = self.operand(index)
        if isinstance(value, View):
            return value
        return View.constant(value, format_of(self.argument(index)) if self.is_int8 else None)

    def constant(self, index: int) -> Array:
        value = self.operand(index)
        require(not isinstance(value, View), f"input {index} must be a constant")
        return np.asarray(value)

    def integers(self, index: int) -> list[int]:
        return [int(number) for number in self.constant(index).ravel()]

    def moved(self, function: Callable[[Array], Array], index: int = 0) -> Value:
        """See `View.moved`. A constant, such as a shape, is moved at once."""
        value = self.operand(index)
        if isinstance(value, View):
            return value.moved(function)
        result = np.asarray(function(value))
        require_size(result.shape)
        return result

    def _limits(self, activation: str | None) -> tuple[float, float]:
        activation = activation or ACTIVATIONS.get(getattr(self.options, "fusedActivationFunction", 0))
        require(activation in _LIMITS, f"its activation {activation} is not supported")
        return _LIMITS[str(activation)]

    def clamp(self, activation: str | None = None) -> tuple[int, int]:
        """The stored values between which an activation, or else the fused one, holds an int8 result."""

        def stored(limit: float) -> int:
            steps = min(abs(float(np.float32(limit) / np.float32(self.result.scale))), 256)
            return int(np.clip(self.result.zero_point + np.sign(limit) * floor(steps + 0.5), -128, 127))

        low, high = self._limits(activation)
        return stored(low), stored(high)

    def activated(self, x: View, activation: str | None = None) -> View:
        """A float result after an activation, or else the fused one. An int8 operator does its own clamping."""
        limits = self._limits(activation)
        return x if self.is_int8 or limits == _LIMITS["NONE"] else layers.clip(x, *limits)

    def lookup(self, x: View, table: Array) -> View:
        """Any function from int8 to int8, by its values from -128 up."""
        table = np.clip(table, -128, 127).astype(np.int8)
        if np.array_equal(table, np.arange(-128, 128)) and same_format(x.node.tensor, self.result):
            return x
        return layers.each(x, ops.Lookup(table), self.result)
