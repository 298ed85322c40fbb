"""One node of an ONNX graph, seen from the graph that is being built."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from aar.arrays import Array
from aar.graph.frontend import layers
from aar.graph.frontend.obstacles import UnknownError, UnsupportedError, require
from aar.graph.frontend.view import View, require_size

Value: TypeAlias = View | Array  # an array does not depend on the window


@dataclass(frozen=True)
class OnnxLayer:
    node: onnx.NodeProto
    values: dict[str, Value]  # a name is missing after an obstacle, unless its shape could be worked out
    opset: int
    is_last: bool

    @cached_property
    def _attributes(self) -> dict[str, Any]:
        return {attribute.name: helper.get_attribute_value(attribute) for attribute in self.node.attribute}

    def attribute(self, name: str, default: Any = None) -> Any:
        value = self._attributes.get(name, default)
        return value.decode() if isinstance(value, bytes) else value

    def has(self, index: int) -> bool:
        return index < len(self.node.input) and bool(self.node.input[index])

    def operand(self, index: int = 0) -> Value:
        require(self.has(index), f"it lacks input {index}")
        if self.node.input[index] not in self.values:
            raise UnknownError
        return self.values[self.node.input[index]]

    def view(self, index: int = 0) -> View:
        return layers.as_view(self.operand(index))

    def constant(self, index: int) -> Array:
        value = self.operand(index)
        require(not isinstance(value, View), f"input {index} must be a constant")
        return np.asarray(value)

    def optional(self, index: int, default: Any = None) -> Any:
        return self.constant(index) if self.has(index) else default

    @property
    def operands(self) -> dict[str, Value]:
        return {name: self.operand(i) for i, name in enumerate(self.node.input) if name}

    def output_shapes(self, operands: dict[str, Value]) -> dict[str, list[int]]:
        """Of those outputs whose shape ONNX can work out without computing them."""
        arrays = {name: np.zeros((), np.float32) if isinstance(x, View) else x for name, x in operands.items()}
        types = {
            name: helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(arrays[name].dtype), x.shape)
            for name, x in operands.items()
        }
        data = {name: numpy_helper.from_array(x) for name, x in operands.items() if not isinstance(x, View)}
        try:
            schema = onnx.defs.get_schema(self.node.op_type, self.opset, self.node.domain)
            found = onnx.shape_inference.infer_node_outputs(
                schema, self.node, types, data, opset_imports=[helper.make_opsetid("", self.opset)]
            )
        except (onnx.defs.SchemaError, onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
            return {}
        shapes = {
            name: kind.tensor_type.shape.dim for name, kind in found.items() if kind.tensor_type.HasField("shape")
        }
        return {
            name: [d.dim_value for d in dims]
            for name, dims in shapes.items()
            if all(d.HasField("dim_value") for d in dims)
        }

    def evaluate(self, operands: dict[str, Any]) -> list[Array]:
        """Run the node on arrays, in ONNX's own reference."""
        for shape in self.output_shapes(operands).values():
            require_size(shape)
        ends = (map(helper.make_empty_tensor_value_info, names) for names in (operands, self.node.output))
        graph = helper.make_graph([self.node], "node", list(next(ends)), list(next(ends)))
        try:
            results = ReferenceEvaluator(graph, opsets={"": self.opset}).run(None, operands)
        except Exception as error:  # it raises every kind
            raise UnsupportedError(f"it is not valid: {str(error)[:200]}") from error
        return [np.asarray(result) for result in results]
