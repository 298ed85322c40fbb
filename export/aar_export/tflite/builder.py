"""Collects TFLite tensors and operators, and packs them into a flatbuffer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from aar.arrays import Array
from aar.graph.core import Op, Tensor

Shape: TypeAlias = tuple[int, ...]

# The schema asks this of every buffer, and TFLite Micro of the model as a whole.
ALIGNMENT = 16


@dataclass(frozen=True)
class Value:
    """A tensor of the file."""

    index: int
    shape: Shape
    dtype: str
    scale: float = 1.0
    zero_point: int = 0

    @property
    def rows(self) -> int:
        return self.shape[-2]

    @property
    def channels(self) -> int:
        return self.shape[-1]


Operand: TypeAlias = Value | Array | np.generic
Format: TypeAlias = Value | Tensor  # read for its type, scale and zero point
Rules: TypeAlias = dict[type[Op], Callable[..., Value]]  # called with the builder, a node, its operator and its inputs

FLOAT = Tensor(1, 1)


def int32(*values: int) -> Array:
    return np.array(values, np.int32)


def image(rows: int, channels: int) -> Shape:
    """Between operators, a tensor is one image of height 1."""
    return (1, 1, rows, channels)


class _AlignedBuffer(schema.BufferT):  # type: ignore[misc]
    """The generated Python code ignores the schema's alignment."""

    def Pack(self, builder: Any) -> Any:
        builder.Prep(ALIGNMENT, len(self.data))
        return super().Pack(builder)


def pack(model: Any) -> bytes:
    """A schema.ModelT as a file."""
    model.buffers = [buffer if buffer.data is None else _AlignedBuffer(buffer.data) for buffer in model.buffers]
    packer = flatbuffers.Builder()
    packer.Finish(model.Pack(packer), file_identifier=b"TFL3")
    return bytes(packer.Output())


class TfliteBuilder:
    """Equal constants are stored once."""

    def __init__(self) -> None:
        self.kinds: list[str] = []  # the builtin operators in use
        self._tensors: list[Any] = []
        self._operators: list[Any] = []
        self._buffers: list[Any] = [schema.BufferT()]
        self._constants: dict[object, Value] = {}

    def tensor(self, shape: Shape, like: Format) -> Value:
        scales = None if like.dtype == "float32" else np.array([like.scale], np.float32)
        index = self._add_tensor(shape, like.dtype, scales, like.zero_point)
        return Value(index, shape, like.dtype, like.scale, like.zero_point)

    def constant(
        self, values: Array | np.generic, scales: Array | None = None, zero_point: int = 0, axis: int = 0
    ) -> Value:
        """With `scales`, quantised: as a whole, or for each position along `axis`."""
        key = (values.dtype, values.shape, values.tobytes(), scales is None or scales.tobytes(), zero_point, axis)
        if key not in self._constants:
            buffer = self._add_buffer(values.tobytes())
            index = self._add_tensor(values.shape, values.dtype.name, scales, zero_point, axis, buffer=buffer)
            scale = 1.0 if scales is None else float(scales[0])
            self._constants[key] = Value(index, values.shape, values.dtype.name, scale, zero_point)
        return self._constants[key]

    def op(
        self,
        kind: str,
        x: Value,
        *others: Operand,
        shape: Shape | None = None,
        like: Format | None = None,
        options: Any = None,
    ) -> Value:
        """Add a builtin operator. Its result has the shape and format of `x` unless others are given."""
        inputs = [x, *(other if isinstance(other, Value) else self.constant(other) for other in others)]
        result = self.tensor(shape or x.shape, like or x)
        if kind not in self.kinds:
            self.kinds.append(kind)
        operator = schema.OperatorT(self.kinds.index(kind), [value.index for value in inputs], [result.index])
        if options is not None:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
            operator.builtinOptions = options
        self._operators.append(operator)
        return result

    def flatbuffer(self, inputs: dict[str, Value], outputs: dict[str, Value], metadata: dict[str, str]) -> bytes:
        for name, value in (inputs | outputs).items():
            self._tensors[value.index].name = name
        ends = [[value.index for value in side.values()] for side in (inputs, outputs)]
        maps = [[schema.TensorMapT(name, value.index) for name, value in side.items()] for side in (inputs, outputs)]
        codes = [getattr(schema.BuiltinOperator, kind) for kind in self.kinds]
        model = schema.ModelT(
            version=3,
            operatorCodes=[schema.OperatorCodeT(min(code, 127), builtinCode=code) for code in codes],
            subgraphs=[schema.SubGraphT(self._tensors, *ends, self._operators)],
            description="aar-edge",
            metadata=[schema.MetadataT(key, self._add_buffer(text.encode())) for key, text in metadata.items()],
            buffers=self._buffers,
            signatureDefs=[schema.SignatureDefT(*maps, signatureKey="serving_default")],
        )
        return pack(model)

    def _add_tensor(
        self, shape: Shape, dtype: str, scales: Array | None, zero_point: int, axis: int = 0, **fields: Any
    ) -> int:
        tensor = schema.TensorT(list(shape), getattr(schema.TensorType, dtype.upper()), **fields)
        if scales is not None:
            tensor.quantization = schema.QuantizationParametersT(
                scale=scales, zeroPoint=np.full(len(scales), zero_point, np.int64), quantizedDimension=axis
            )
        self._tensors.append(tensor)
        return len(self._tensors) - 1

    def _add_buffer(self, data: bytes) -> int:
        self._buffers.append(schema.BufferT(np.frombuffer(data, np.uint8)))
        return len(self._buffers) - 1
