"""Legalises a file: rewrites what TFLite Micro miscomputes in operators that it gets right."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from aar.arrays import Array
from aar_export.imported.tflite import flatbuffer
from aar_export.imported.tflite.flatbuffer import RESHAPES, File, FileOperator
from aar_export.tflite.builder import pack

_CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D")


def legalise(content: bytes) -> tuple[bytes, list[str]]:
    """The file, and what was rewritten in it."""
    file = flatbuffer.read(content)
    chains, rectifiers = list(_dilated_convolutions(file)), list(filter(_is_rescaling_relu6, file.operators))
    found = [what for what, some in (("dilated convolutions", chains), ("RELU6", rectifiers)) if some]
    if not found:
        return content, found
    model = schema.ModelT.InitFromPackedBuf(content)
    for chain in chains:
        _dilate(model, chain)
    for rectifier in rectifiers:
        _add_zero(model, rectifier.number)
    return pack(model), found


def _is_rescaling_relu6(operator: FileOperator) -> bool:
    """Where RELU6 stands alone, TFLite Micro clamps the stored values and ignores the output's scale."""
    if operator.kind != "RELU6" or (source := operator.inputs[0]) is None or source.dtype != "int8":
        return False
    return (source.scales[0], source.zero_points[0]) != (operator.output.scales[0], operator.output.zero_points[0])


def _add_zero(model: Any, number: int) -> None:
    """ADD rescales, and can have a RELU6 fused into it."""
    graph = model.subgraphs[0]
    quantization = graph.tensors[graph.operators[number].inputs[0]].quantization
    _become(model, number, "ADD", np.array(quantization.zeroPoint, np.int8), quantization)
    graph.operators[number].builtinOptionsType = schema.BuiltinOptions.AddOptions
    graph.operators[number].builtinOptions = schema.AddOptionsT(schema.ActivationFunctionType.RELU6)


def _dilated_convolutions(file: File) -> Iterator[list[FileOperator]]:
    """With no fixed batch, the converter writes each as SPACE_TO_BATCH_ND, a convolution and BATCH_TO_SPACE_ND.

    TFLite Micro then computes only one phase and pads with whatever lies in memory. PAD and dilation mean the same.
    """
    for last in (operator for operator in file.operators if operator.kind == "BATCH_TO_SPACE_ND"):
        chain = [last]
        while len(chain) < 8 and (earlier := file.producers.get(chain[0].inputs[0])):  # type: ignore[arg-type]
            chain.insert(0, earlier)
            if earlier.kind == "SPACE_TO_BATCH_ND":
                break
        kinds = [operator.kind for operator in chain[:-1] if operator.kind not in RESHAPES]
        if kinds in (["SPACE_TO_BATCH_ND", kind] for kind in _CONVOLUTIONS):
            yield chain


def _dilate(model: Any, chain: list[FileOperator]) -> None:
    graph, (split, *_, join) = model.subgraphs[0], chain
    conv = next(operator for operator in chain if operator.kind in _CONVOLUTIONS)
    stored = graph.operators[conv.number]
    blocks, pads, crops = (_constant(split, 1), _constant(split, 2), _constant(join, 2))
    padded = np.pad(pads - crops, ((1, 1), (0, 0)))
    shape = graph.tensors[graph.operators[split.number].inputs[0]].shape + padded.sum(axis=1)
    tall = graph.tensors[stored.inputs[1]].shape[1] > 1 or graph.tensors[stored.inputs[0]].shape[1] > 1
    height, width = blocks if len(blocks) == 2 else (blocks[0], 1) if tall else (1, blocks[0])
    stored.builtinOptions.dilationHFactor, stored.builtinOptions.dilationWFactor = int(height), int(width)
    for operator in chain:
        shape = join.output.shape if operator is conv else shape
        if len(shape) != len(operator.output.shape):  # between the converter's image and a series
            steps = int(np.prod(shape[:-1]))
            shape = [1, *((steps,) if len(shape) == 4 else (steps, 1) if tall else (1, steps)), shape[-1]]
        result = graph.tensors[graph.operators[operator.number].outputs[0]]
        result.shape, result.shapeSignature = list(shape), None
        if operator is not conv:
            kind, argument = ("PAD", padded) if operator is split else ("RESHAPE", shape)
            _become(model, operator.number, kind, np.array(argument, np.int32))


def _constant(operator: FileOperator, index: int) -> Array:
    tensor = operator.inputs[index]
    if tensor is None or tensor.values is None:
        raise ValueError(f"input {index} of {operator.kind} is no constant")
    return tensor.values


def _become(model: Any, number: int, kind: str, argument: Array, quantization: Any = None) -> None:
    """Turn an operator into a `kind` with the same first input and output."""
    graph, code = model.subgraphs[0], getattr(schema.BuiltinOperator, kind)
    dtype = getattr(schema.TensorType, argument.dtype.name.upper())
    model.buffers.append(schema.BufferT(argument.ravel().view(np.uint8)))
    graph.tensors.append(schema.TensorT(list(argument.shape), dtype, len(model.buffers) - 1, quantization=quantization))
    model.operatorCodes.append(schema.OperatorCodeT(code, builtinCode=code, version=1 if kind == "RESHAPE" else 2))
    old = graph.operators[number]
    graph.operators[number] = schema.OperatorT(
        len(model.operatorCodes) - 1, [old.inputs[0], len(graph.tensors) - 1], old.outputs
    )
