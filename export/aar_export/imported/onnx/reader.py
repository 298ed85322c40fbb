"""Reads an .onnx file."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from google.protobuf.message import DecodeError
from onnx import external_data_helper, numpy_helper

from aar.arrays import Array
from aar.errors import ModelError
from aar.graph.frontend.names import Names
from aar.graph.frontend.obstacles import Obstacles, UnsupportedError, require
from aar.graph.frontend.view import View, require_size
from aar_export.imported.onnx.layer import OnnxLayer, Value
from aar_export.imported.onnx.rules import ON_CONSTANTS, RULES
from aar_export.imported.original import Original

MAX_NODES = 5000


def read_onnx(content: bytes, folder: Path) -> Original:
    """`folder` holds any weights that are stored beside the file."""
    try:
        model = onnx.load_from_string(content)
        if len(model.graph.node) > MAX_NODES:
            raise ModelError(f"the model has more than {MAX_NODES:,} operators")
        for tensor in model.graph.initializer:
            require_size(tensor.dims)
        external_data_helper.load_external_data_for_model(model, str(folder))
        onnx.checker.check_model(model)
        constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    except (DecodeError, onnx.checker.ValidationError, UnsupportedError, ValueError) as error:
        raise ModelError(f"it is not a whole ONNX model: {str(error).strip().splitlines()[0][:200]}") from error
    inputs, outputs = [value for value in model.graph.input if value.name not in constants], model.graph.output
    if (len(inputs), len(outputs)) != (1, 1):
        raise ModelError(f"the model has {len(inputs)} inputs and {len(outputs)} outputs; it needs one of each")
    kind, name = inputs[0].type.tensor_type, inputs[0].name
    lengths = [dimension.dim_value for dimension in kind.shape.dim]
    if kind.elem_type != onnx.TensorProto.FLOAT or len(lengths) < 2 or min(lengths[1:]) < 1:
        raise ModelError("its input must be float32, with a batch and then dimensions of fixed sizes")
    shape = (max(lengths[0], 1), *lengths[1:])
    return Original(
        shape, partial(_translate, model, name, constants), "ONNX Runtime", partial(_run, model, name, shape)
    )


def _needed(graph: onnx.GraphProto) -> list[tuple[int, onnx.NodeProto]]:
    wanted, needed = {graph.output[0].name}, []
    for number, node in reversed(list(enumerate(graph.node))):
        if wanted.intersection(filter(None, node.output)):
            needed.append((number, node))
            wanted.update(node.input)
    return needed[::-1]


def _translate(
    model: onnx.ModelProto, input_name: str, constants: dict[str, Array], x: View, names: Names, obstacles: Obstacles
) -> View | None:
    values: dict[str, Value] = {**constants, input_name: x}
    opset = next((one.version for one in model.opset_import if one.domain in ("", "ai.onnx")), 1)
    nodes, output = _needed(model.graph), model.graph.output[0].name
    read = {output, *(name for _, node in nodes for name in node.input)} - {""}
    for number, node in nodes:
        layer, done = OnnxLayer(node, values, opset, output in node.output), False
        with obstacles.at(f"operator {number} ({node.op_type}, which makes {node.output[0][:60]!r})"):
            results = _results(layer)
            require(not read.intersection(node.output[len(results) :]), "a device does not keep its last output")
            values.update(zip(node.output, results, strict=False))
            done = True
        if not done and all(name in values for name in node.input if name):
            _stand_in(layer)
        for result in (values.get(name) for name in node.output):
            if isinstance(result, View):
                names.claim(result.node, f"{node.op_type.lower()}_{number}")
    result = values.get(output)
    return result if isinstance(result, View) else None


def _results(layer: OnnxLayer) -> Sequence[Value]:
    kind = layer.node.op_type if layer.node.domain in ("", "ai.onnx") else ""
    unknown = "it is none of the supported operators, which docs/import.md lists"
    require(kind in RULES or kind in ON_CONSTANTS, unknown)
    if kind in ON_CONSTANTS and not any(isinstance(value, View) for value in layer.operands.values()):
        return layer.evaluate(layer.operands)
    require(kind in RULES, unknown)
    try:
        results = RULES[kind](layer)
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise UnsupportedError("its inputs or attributes do not fit each other") from error
    return results if isinstance(results, Sequence) else [results]


def _stand_in(layer: OnnxLayer) -> None:
    """So that the operators after a refused one can be judged too."""
    if not any(isinstance(value, View) for value in layer.operands.values()):
        return
    for name, shape in layer.output_shapes(layer.operands).items():
        with Obstacles().at(name):
            require_size(shape)
            layer.values[name] = View.unknown(shape)


def _run(model: onnx.ModelProto, input_name: str, shape: tuple[int, ...], inputs: Array) -> Array:
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
        return np.array([session.run(None, {input_name: window.reshape(shape)})[0].ravel() for window in inputs])
    except Exception as error:  # its errors share no class of their own
        raise ModelError(f"ONNX Runtime cannot run it: {str(error)[:300]}") from error
