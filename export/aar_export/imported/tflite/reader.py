"""Reads a .tflite file."""

from collections.abc import Callable, Sequence
from functools import partial

from aar.graph.core import Tensor
from aar.graph.frontend.names import Names
from aar.graph.frontend.obstacles import Obstacles, UnsupportedError, require
from aar.graph.frontend.view import View
from aar_export.imported.original import Original
from aar_export.imported.tflite import elements, filters, flatbuffer, moves, recurrent
from aar_export.imported.tflite.flatbuffer import RESHAPES, File, FileOperator, FileTensor
from aar_export.imported.tflite.layer import FileLayer, Value, format_of, same_format
from aar_export.imported.tflite.legalise import legalise
from aar_export.imported.tflite.runtimes import in_litert

_Rule = Callable[[FileLayer], Value | Sequence[Value]]

_LISTED: dict[str, _Rule] = {
    rule.__name__.strip("_").upper(): rule for family in (filters, recurrent, elements, moves) for rule in family.RULES
}
_RULES = _LISTED | dict.fromkeys(RESHAPES, moves.reshape) | dict.fromkeys(("FILL", "REDUCE_PROD"), moves.shape)
_RULES |= {"RELU6": elements.relu} | dict.fromkeys(("KERAS_GRU", "KERAS_LSTM"), recurrent.keras_recurrent)
_SIZES = ("int32", "int64")


def operator_table() -> str:
    """The manual's table, in Markdown."""
    rows = [(f"`{kind}`", rule.__doc__) for kind, rule in _LISTED.items() if rule.__doc__]
    rows.append((", ".join(f"`{kind}`" for kind, rule in _LISTED.items() if not rule.__doc__), "Along any axes."))
    rows.append(
        (", ".join(f"`{kind}`" for kind in elements.FLOAT_RULES), "Not in int8. Any second input is a constant.")
    )
    return "| Operator | Limits |\n|---|---|\n" + "".join(f"| {kinds} | {limits} |\n" for kinds, limits in rows)


def read_tflite(content: bytes) -> Original:
    with flatbuffer.refusing_damage():
        legal, faults = legalise(content)
        file = flatbuffer.read(legal)
        is_int8 = _is_int8(file)
        input_format = format_of(file.input) if is_int8 else Tensor(1, 1)
    notes = [f"TFLite Micro miscomputes this file's {what}, so model.tflite has them rewritten." for what in faults]
    if file.input.dtype == "uint8" or file.output.dtype == "uint8":
        notes.append("The file's uint8 values are int8 in the C library and model.onnx: each is 128 less.")
    return Original(
        file.input.shape,
        partial(_translate, file, is_int8),
        "LiteRT",
        partial(in_litert, content),
        input_format,
        legal if is_int8 else None,
        notes if is_int8 else [],
    )


def _is_int8(file: File) -> bool:
    """Whether all of its arithmetic is. Its ends may be float32 or uint8."""
    ends = {"QUANTIZE": ("int8", "uint8"), "DEQUANTIZE": ("float32",)}
    ends |= dict.fromkeys(RESHAPES, ("int8", "uint8", "float32", *_SIZES))
    types = [(op.kind, tensor.dtype) for op in _needed(file, True) for tensor in op.outputs]
    return any(dtype == "int8" for _, dtype in types) and all(
        dtype in ends.get(kind, ("int8", *_SIZES)) for kind, dtype in types
    )


def _needed(file: File, is_int8: bool) -> list[FileOperator]:
    """Those that the output depends on. An int8 RESHAPE has its shape stated, however the file works it out."""
    wanted, needed = {file.output}, []
    for operator in reversed(file.operators):
        if wanted.intersection(operator.outputs):
            needed.append(operator)
            inputs = operator.inputs[: 1 if is_int8 and operator.kind == "RESHAPE" else None]
            wanted.update(tensor for tensor in inputs if tensor)
    return needed[::-1]


def _translate(file: File, is_int8: bool, x: View, names: Names, obstacles: Obstacles) -> View | None:
    values: dict[FileTensor, Value | None] = {file.input: x}
    with flatbuffer.refusing_damage():
        for operator in _needed(file, is_int8):
            results: Sequence[Value | None] = []
            with obstacles.at(
                f"operator {operator.number} ({operator.kind}, which makes {operator.output.name[:60]!r})"
            ):
                results = _results(FileLayer(operator, values, is_int8))
            results = results or [_stand_in(tensor, is_int8) for tensor in operator.outputs]
            for tensor, result in zip(operator.outputs, results, strict=True):
                values[tensor] = result
                if isinstance(result, View):
                    names.claim(result.node, f"{operator.kind.lower()}_{operator.number}")
    output = values.get(file.output)
    return output if isinstance(output, View) else None


def _results(layer: FileLayer) -> Sequence[Value]:
    kind = layer.operator.kind
    loops = kind == "WHILE" or "TensorList" in kind
    require(not loops, "the converter wrote a recurrent layer as a loop; import the Keras or ONNX file itself")
    require(not (layer.is_int8 and kind in elements.FLOAT_RULES), "it is supported only in a float file; import that")
    rule = _RULES.get(kind) or elements.FLOAT_RULES.get(kind)
    if rule is None:
        raise UnsupportedError("it is none of the supported operators, which docs/import.md lists")
    results = rule(layer)
    results = results if isinstance(results, Sequence) else [results]
    for tensor, result in zip(layer.operator.outputs, results, strict=True):
        if layer.is_int8 and isinstance(result, View):
            require(same_format(result.node.tensor, format_of(tensor)), "it must not rescale its input")
            require(result.shape == tensor.shape, "its size is not fixed; give the model's Input a batch_size of 1")
    return results


def _stand_in(tensor: FileTensor, is_int8: bool) -> View | None:
    """So that the operators after a refused one can be judged too."""
    if tensor.dtype not in ("int8", "uint8", "float32") or not tensor.shape or min(tensor.shape) < 1:
        return None
    return View.unknown(tensor.shape, format_of(tensor) if is_int8 else None)
