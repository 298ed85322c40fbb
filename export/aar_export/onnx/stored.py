"""How integer tensors travel inside the ONNX graph.

Int8 travels as uint8, 128 higher, because ONNX Runtime's products of signed bytes saturate on x86 processors without
VNNI and its products of unsigned bytes never do. Int16, which few of its kernels take, travels as int32.
"""

import numpy as np

from aar.arrays import Array
from aar.graph.core import Tensor
from aar.graph.ops.pooling import lowest
from aar_export.onnx.builder import OnnxBuilder, Value

CARRIER = {"int8": "uint8", "int16": "int32", "float32": "float32"}
LIFT = {"int8": 128, "int16": 0, "float32": 0}


def zero_of(tensor: Tensor) -> Array:
    """Real zero, as it travels."""
    return np.array(tensor.zero_point + LIFT[tensor.dtype], CARRIER[tensor.dtype])


def lowest_of(tensor: Tensor) -> Array:
    return np.array(lowest(tensor) + LIFT[tensor.dtype], CARRIER[tensor.dtype])


def carry(net: OnnxBuilder, x: Value, dtype: str) -> str:
    """From stored values in their own type."""
    if LIFT[dtype]:
        x = net.op("Add", net.cast(x, "int32"), np.int32(LIFT[dtype]))
    return net.name(x) if dtype == "float32" else net.cast(x, CARRIER[dtype])


def stored(net: OnnxBuilder, x: str, tensor: Tensor, dtype: str) -> str:
    """The stored values of a travelling tensor, as `dtype`."""
    if lift := LIFT[tensor.dtype]:
        wide = "int32" if dtype == "int8" else dtype
        x = net.op("Sub", net.cast(x, wide), np.array(lift, wide))
        return x if wide == dtype else net.cast(x, dtype)
    return x if CARRIER[tensor.dtype] == dtype else net.cast(x, dtype)


def saturate(net: OnnxBuilder, x: str, dtype: str, tensor: Tensor, limits: tuple[float, float] | None = None) -> str:
    """From whole numbers of `dtype` that lack the zero point, held to `limits` or else to the tensor's type."""
    lift = LIFT[tensor.dtype]
    if lift + tensor.zero_point:
        x = net.op("Add", x, np.array(lift + tensor.zero_point, dtype))
    low, high = limits or (np.iinfo(tensor.dtype).min, np.iinfo(tensor.dtype).max)
    return net.cast(net.op("Clip", x, np.array(low + lift, dtype), np.array(high + lift, dtype)), CARRIER[tensor.dtype])
