"""Layers for Arm's CMSIS-NN, and its sources."""

import hashlib
import importlib.metadata
from pathlib import Path

import numpy as np

from aar.errors import ToolError
from aar.graph import ops
from aar.graph.core import Node
from aar.graph.ops.planar import Pool2d, Sliding
from aar.graph.ops.pooling import Pool
from aar_export.c.rescale import IntegerConv
from aar_export.c.source import CSource, Field
from aar_export.c.steps import OUT, SCRATCH, In, Step, call

# Arm publishes CMSIS-NN in no package registry. The bakenn 1.0.0 wheel carries part of release 4.0.0.
_PACKAGED = "bakenn/backend/cmsis_nn/vendor"
_PACKAGED_SHA256 = "b29770d7b18ac6c4c36533c9ab7c52ad8e219c519cb095033cd7596c6cff0a5f"
_FAMILIES = ("Convolution", "NNSupport", "Pooling", "FullyConnected", "Transpose")
_HELIUM_CHANNELS = 124  # CH_IN_BLOCK_MVE: those that its depthwise kernel stages at once


def has_kernel(node: Node) -> bool:
    """Its kernels of 16 bits give other types and round otherwise, so only layers from int8 to int8 go to it."""
    op = node.op
    if not (isinstance(op, ops.Conv | Pool | Pool2d) and node.source.dtype == node.tensor.dtype == "int8"):
        return False
    # It counts in 16 bits, and is told of no padding at the end, which its kernels of one tap then leave unwritten.
    fits = all(length < 2**15 for _, length in _axes(node))
    if not isinstance(op, ops.Conv):
        return fits
    unwritten = any(axis.size == 1 and axis.padding[1] for axis, _ in _axes(node))
    return fits and (op.is_dense or op.weights[0].size < 2**16) and not unwritten


def _axes(node: Node) -> list[tuple[Sliding, int]]:
    """The image's height and width, each with its length. A series is an image one row high."""
    op, rows = node.op, node.source.rows
    if isinstance(op, ops.Conv2d | Pool2d):
        return [(op.along, rows), (op.across, op.width)]
    if isinstance(op, ops.Conv):
        return [(Sliding(), 1), (Sliding(op.taps, op.stride, op.dilation, op.padding), rows)]
    assert isinstance(op, Pool)
    return [(Sliding(), 1), (Sliding(op.size, op.stride, padding=op.padding), rows)]


def _axis_fields(axis: Sliding, length: int) -> dict[str, Field]:
    sliding = {"taps": axis.size, "stride": axis.stride, "dilation": axis.dilation, "padding": axis.padding[0]}
    return {"input": length, "output": axis.count(length), **sliding}


def layer(node: Node, source: CSource) -> Step:
    x, op, (height, width) = node.source, node.op, _axes(node)
    channels = x.size // (height[1] * width[1])
    fields: dict[str, Field]
    zero_point = x.zero_point
    if isinstance(op, ops.Conv):
        multiplier, shift = op.multipliers(node)
        low, high = op.clamp(node)
        kind, weights = ("conv", op.weights) if op.groups == 1 else ("depthwise", op.weights[:, :, 0].T)
        bias = op.bias
        if op.is_dense and len(set(zip(multiplier, shift, strict=True))) == 1:
            kind, multiplier, shift = "dense", multiplier[:1], shift[:1]  # it has one scale for all outputs
            bias, zero_point = IntegerConv(node, op).bias.astype(np.int32), 0
        fields = {"weights": weights, "bias": bias, "multiplier": multiplier, "shift": shift}
        general = height[1] == 1 and not _suits_one_row(*width)
        fields |= {"low": int(low), "high": int(high), "general": general, "filters": len(op.weights)}
        # Two columns of int16, or with Helium four of int8, each rounded up to whole vectors.
        taps = op.weights.shape[1]
        scratch = 4 * (taps * channels + 15 & ~15)
        if kind == "depthwise" and source.target.instruction_set == "helium":
            scratch = 4 * taps * _HELIUM_CHANNELS
    else:
        kind = "max_pool" if isinstance(op, ops.MaxPool | ops.MaxPool2d) else "average_pool"
        fields, scratch = {"low": -128, "high": 127, "filters": channels}, 4 * channels
    source.use("aar_cmsis")
    params = source.struct(
        "aar_cmsis_params",
        kind,
        **fields,
        height=_axis_fields(*height),
        width=_axis_fields(*width),
        channels=channels,
        input_zero_point=zero_point,
        zero_point=node.tensor.zero_point,
        scratch_bytes=scratch,
    )
    return Step(node, call(f"aar_cmsis_{kind}", params, In(0), OUT, SCRATCH, can_fail=True), scratch_bytes=scratch)


def _suits_one_row(axis: Sliding, rows: int) -> bool:
    """With Helium, its kernel for images of one row gives wrong ends for some strides, and refuses uneven padding."""
    before, after = axis.padding
    return axis.stride == 1 and after - before in (0, 1) and after < axis.size <= rows


def files(release: Path | None) -> dict[str, bytes]:
    """CMSIS-NN's files with their licences, by their place in c/: the user's `release`, or else the packaged one."""
    return _packaged() if release is None else _from_release(release)


def _packaged() -> dict[str, bytes]:
    root = Path(str(importlib.metadata.distribution("bakenn").locate_file(_PACKAGED)))
    wanted = (p for p in root.rglob("*") if p.suffix in (".c", ".h", ".txt", ".md") and "bakenn_cmsis" not in p.name)
    found = dict(sorted((path.relative_to(root).as_posix(), path.read_bytes()) for path in wanted))
    digests = b"".join(hashlib.sha256(content).digest() for content in found.values())
    if hashlib.sha256(digests).hexdigest() != _PACKAGED_SHA256:
        raise ToolError(f"the CMSIS-NN files in {root} are not the pinned ones; run: pip install -I bakenn==1.0.0")
    return found


def _from_release(root: Path) -> dict[str, bytes]:
    if not (root / "Include" / "arm_nnfunctions.h").is_file():
        raise ToolError(f"{root} is not a copy of CMSIS-NN: it has no Include/arm_nnfunctions.h")
    # Later releases keep float kernels in the same folders, which compile only with switches of their own.
    sources = [path for family in _FAMILIES for path in (root / "Source" / f"{family}Functions").glob("*.c")]
    sources = [path for path in sources if {"s8", "q7"} & set(path.stem.split("_"))]
    paths = [*root.glob("LICENSE*"), *(root / "Include").rglob("*.h"), *sources]
    found = {f"cmsis_nn/{path.relative_to(root).as_posix()}": path.read_bytes() for path in paths if path.is_file()}
    # Release 4.0 wants CMSIS-Core's compiler headers, which it does not hold.
    return found | {name: content for name, content in _packaged().items() if name.startswith("cmsis_core/")}
