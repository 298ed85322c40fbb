"""Stand-ins for NumPy's arrays, so that a reference written in NumPy can write itself into an ONNX or TFLite file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from aar.arrays import Array


class Writer(Protocol):
    """Float32 operators on a file's values, which are [rows, channels]. Axis 0 is the channels, and 1 the rows."""

    def constant(self, values: Array) -> Any: ...
    def each(self, ufunc: str, *operands: Any) -> Any: ...
    def reduce(self, ufunc: str, x: Any, axis: int) -> Any: ...
    def take(self, x: Any, indices: Array, axis: int) -> Any: ...
    def join(self, parts: Sequence[Any]) -> Any: ...


@dataclass(frozen=True, eq=False)
class Symbol(NDArrayOperatorsMixin):
    """A value of the file, as an array of [channels, rows, batch]."""

    writer: Writer
    value: Any

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> "Symbol":
        if method == "reduce":
            assert options["keepdims"]
            return Symbol(self.writer, self.writer.reduce(ufunc.__name__, self.value, options["axis"]))
        return Symbol(self.writer, self.writer.each(ufunc.__name__, *map(self._operand, inputs)))

    def __array_function__(self, function: Callable[..., Any], types: Any, arguments: Any, options: Any) -> "Symbol":
        assert function is np.concatenate
        return Symbol(self.writer, self.writer.join([part.value for part in arguments[0]]))

    def take(self, indices: Sequence[int], axis: int) -> "Symbol":
        return Symbol(self.writer, self.writer.take(self.value, np.array(indices, np.int32), axis))

    def _operand(self, x: Any) -> Any:
        return x.value if isinstance(x, Symbol) else self.writer.constant(np.atleast_3d(np.float32(x))[..., 0].T)
