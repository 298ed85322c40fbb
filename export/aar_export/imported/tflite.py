"""Reads an int8 .tflite file into a graph."""

from collections.abc import Callable
from functools import cache

from aar.errors import ModelError
from aar.graph import ops
from aar.graph.core import Graph, Input, Node
from aar_export.imported import elements, filters, flatbuffer
from aar_export.imported.flatbuffer import FileTensor
from aar_export.imported.layer import RESHAPES, FileLayer, as_tensor, reshaped

_RULES: tuple[Callable[[FileLayer], Node], ...] = (
    *(filters.conv_2d, filters.depthwise_conv_2d, filters.fully_connected),
    *(filters.max_pool_2d, filters.average_pool_2d, elements.mean, elements.reduce_max),
    *(elements.add, elements.sub, elements.mul, elements.concatenation, elements.reshape),
    *(elements.relu, elements.relu6, elements.softmax, elements.logistic, elements.quantize, elements.dequantize),
)
RULES = {rule.__name__.upper(): rule for rule in _RULES}
_ONLY_WITH_CONV = ("PAD", "SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND")


def operator_table() -> str:
    """The manual's table, in Markdown."""
    rows = [*((kind, rule.__doc__) for kind, rule in RULES.items()), ("PAD", "Of time, before a convolution.")]
    return "| Operator | Limits |\n|---|---|\n" + "".join(f"| `{kind}` | {limits} |\n" for kind, limits in rows)


def read_tflite(content: bytes) -> Graph:
    file = flatbuffer.read(content)
    if file.input.shape[:1] != (1,):
        raise ModelError(f"the model's input is {list(file.input.shape)}; its batch must be 1")
    window = Node(Input(), (), as_tensor(file.input), "window")

    @cache
    def node_of(tensor: FileTensor) -> Node:
        if tensor is file.input:
            return window
        if tensor.values is not None:
            constant = as_tensor(tensor)
            return Node(ops.Constant(tensor.values.reshape(constant.rows, -1)), (), constant, "constant")
        if tensor not in file.producers:
            raise ModelError(f"tensor {tensor.name!r} keeps state between windows, which is not supported")
        return _translate(FileLayer(file.producers[tensor], node_of, file.producers))

    try:
        graph = Graph(reshaped(node_of(file.output), 1))
    except RecursionError:
        raise ModelError("the model is too deep (some 150 operators in a row), or has a cycle") from None
    if window not in graph.nodes:
        raise ModelError("the model's output does not depend on its input")
    return graph


def _translate(layer: FileLayer) -> Node:
    kind = "RESHAPE" if layer.operator.kind in RESHAPES else layer.operator.kind
    layer.require(kind not in _ONLY_WITH_CONV, "it is supported only as part of a convolution")
    layer.require(kind in RULES, f"it is none of the supported operators: {', '.join(RULES)}")
    if kind not in ("RESHAPE", "QUANTIZE"):
        layer.require_int8(layer.argument())
    node = RULES[kind](layer)
    expected = layer.result
    layer.require((node.tensor.rows, node.tensor.channels) == (expected.rows, expected.channels), "its size is wrong")
    return node
