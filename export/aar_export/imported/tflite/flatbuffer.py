"""A .tflite file as plain tensors and operators."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from aar.arrays import Array
from aar.errors import ModelError
from aar.graph.frontend.obstacles import UnsupportedError
from aar.graph.frontend.view import MAX_VALUES

MAX_OPERATORS = 5000
RESHAPES = ("RESHAPE", "EXPAND_DIMS", "SQUEEZE")
_READABLE = ("int8", "uint8", "int16", "int32", "int64", "float16", "float32")


def _names(enumeration: type) -> dict[int, str]:
    return {number: name for name, number in vars(enumeration).items() if isinstance(number, int)}


_OPERATORS, _TYPES = _names(schema.BuiltinOperator), _names(schema.TensorType)
ACTIVATIONS = _names(schema.ActivationFunctionType)


@dataclass(frozen=True, eq=False)
class FileTensor:
    name: str
    shape: tuple[int, ...]
    dtype: str
    scales: Array
    zero_points: Array
    values: Array | None  # of a constant
    scale_axis: int | None  # along which `scales` run; None if it is not quantised

    @cached_property
    def real_values(self) -> Array:
        assert self.values is not None
        if self.scale_axis is None:
            return self.values.astype(np.float32) if self.values.dtype.kind == "f" else self.values
        shape = [-1 if axis == self.scale_axis or self.values.ndim == 1 else 1 for axis in range(self.values.ndim)]
        return np.asarray((self.values - self.zero_points.reshape(shape)) * self.scales.reshape(shape), np.float32)


@dataclass(frozen=True, eq=False)
class FileOperator:
    number: int
    kind: str
    inputs: tuple[FileTensor | None, ...]
    outputs: tuple[FileTensor, ...]
    options: Any

    @property
    def output(self) -> FileTensor:
        return self.outputs[0]


@dataclass(frozen=True)
class File:
    input: FileTensor
    output: FileTensor
    operators: tuple[FileOperator, ...]

    @cached_property
    def producers(self) -> dict[FileTensor, FileOperator]:
        return {tensor: operator for operator in self.operators for tensor in operator.outputs}


@contextmanager
def refusing_damage() -> Iterator[None]:
    """A flatbuffer is not checked as it is read, so damage shows as any of these, anywhere."""
    try:
        yield
    except (
        struct.error,
        ArithmeticError,
        AttributeError,
        LookupError,
        TypeError,
        UnsupportedError,
        ValueError,
    ) as error:
        raise ModelError("the file is cut short or damaged") from error


def read(content: bytes) -> File:
    packed = schema.Model.GetRootAs(content)
    if packed.SignatureDefsLength() > 1:
        raise ModelError("the model has several signatures; convert the one that classifies, alone")
    if packed.Subgraphs(0).OperatorsLength() > MAX_OPERATORS:
        raise ModelError(f"the model has more than {MAX_OPERATORS:,} operators")
    model = schema.ModelT.InitFromObj(packed)
    graph = model.subgraphs[0]
    if (len(graph.inputs), len(graph.outputs)) != (1, 1):
        raise ModelError(
            f"the model has {len(graph.inputs)} inputs and {len(graph.outputs)} outputs; it needs one of each"
        )
    tensors = [_tensor(tensor, model.buffers[tensor.buffer].data) for tensor in graph.tensors]
    operators = []
    for number, operator in enumerate(graph.operators or ()):
        code = model.operatorCodes[operator.opcodeIndex]
        kind = (code.customCode or b"").decode() or _OPERATORS[max(code.builtinCode, code.deprecatedBuiltinCode)]
        inputs = tuple(tensors[i] if i >= 0 else None for i in operator.inputs)
        outputs = tuple(tensors[i] for i in operator.outputs)
        operators.append(FileOperator(number, kind, inputs, outputs, operator.builtinOptions))
    return File(tensors[graph.inputs[0]], tensors[graph.outputs[0]], tuple(operators))


def _tensor(tensor: Any, data: Array | None) -> FileTensor:
    name, dtype = (tensor.name or b"").decode(errors="replace"), _TYPES[tensor.type].lower()
    shape = () if tensor.shape is None else tuple(map(int, tensor.shape))
    if not 0 <= np.prod(shape, dtype=float) <= MAX_VALUES:
        raise ModelError(f"tensor {name!r} has more than {MAX_VALUES:,} values")
    quantised = tensor.quantization is not None and tensor.quantization.scale is not None
    quantised = quantised and len(tensor.quantization.scale) > 0 and not dtype.startswith("float")
    scales, zero_points = (tensor.quantization.scale, tensor.quantization.zeroPoint) if quantised else ([1.0], [0])
    readable = data is not None and len(data) and dtype in _READABLE and tensor.sparsity is None
    values = np.frombuffer(bytes(data), dtype).reshape(shape) if readable and data is not None else None
    axis = tensor.quantization.quantizedDimension if quantised else None
    return FileTensor(name, shape, dtype, np.array(scales, np.float32), np.array(zero_points, np.int64), values, axis)
