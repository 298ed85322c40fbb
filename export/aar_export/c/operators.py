"""Which kernel computes each operator."""

from collections.abc import Callable
from typing import Any

import numpy as np

from aar.errors import ModelError
from aar.graph import ops
from aar.graph.core import Graph, Input, Node, Op, Tensor
from aar.graph.ops.attention import POOL_BLOCK, WEIGHT_TABLE
from aar.graph.ops.pooling import Pool
from aar_export.c import cmsis, convolution, gravity, imported
from aar_export.c.features import lower_features
from aar_export.c.rescale import Requantisation
from aar_export.c.source import CSource, literal
from aar_export.c.steps import BY_ROW, Access, Step, broadcast
from aar_export.stored import Kernels


def lower(graph: Graph, kernels: Kernels, source: CSource) -> list[Step]:
    """The steps of a quantised graph, in its order."""
    steps: list[Step] = []
    for node in graph.nodes:
        if isinstance(node.op, Input | ops.Constant | ops.Reshape) or (steps and steps[-1].node is node):
            continue
        if kernels == "cmsis-nn" and cmsis.has_kernel(node):
            steps.append(cmsis.layer(node, source))
        elif not node.op.exact:
            call = lower_features(node, source)
            code = f"{call.function}({call.params}, {{0}}, {{out}}, {{scratch}});"
            steps.append(Step(node, node.inputs, code, scratch_bytes=call.scratch_bytes))
        elif isinstance(node.op, ops.Conv):
            steps.append(_conv(node, node.op, graph.users[node] if kernels == "tuned" else (), source))
        else:
            steps.append(_RULES[type(node.op)](node, node.op, source))
    return steps


def _suffix(tensor: Tensor) -> str:
    return {"int8": "s8", "int16": "s16", "float32": "f32"}[tensor.dtype]


def _conv(node: Node, conv: ops.Conv, users: tuple[Node, ...], source: CSource) -> Step:
    if node.tensor.is_float:
        return _float_dense(node, conv, source)
    if conv.is_dense and node.tensor.rows <= convolution.BLOCK // 2 + 1:
        return convolution.dense(node, conv, source)
    pool = users[0].op if len(users) == 1 else None
    tiles = isinstance(pool, ops.MaxPool) and pool.size == pool.stride in (2, 3) and not any(pool.padding)
    return convolution.convolution(
        node, conv, users[0] if tiles and Requantisation(node, conv).is_relu else None, source
    )


def _float_dense(node: Node, conv: ops.Conv, source: CSource) -> Step:
    if not conv.is_small_dense:
        raise ModelError(f"layer {node.name} is not quantised, and a device has no float kernel for it")
    low, high = conv.clamp(node)
    source.use("aar_dense")
    params = source.struct(
        "aar_dense_f32_params",
        "dense",
        weights=np.hstack([conv.bias[:, None], conv.weights[:, 0]]),
        inputs=node.source.channels,
        outputs=node.tensor.channels,
        low=float(low),
        high=float(high),
    )
    return Step(node, node.inputs, f"aar_dense_f32({params}, {{0}}, {{out}}, {{rows}});", BY_ROW)


def _convert(node: Node, convert: ops.Convert, source: CSource) -> Step:
    pairs = np.stack(convert.folded(node), axis=1)
    alike = node.source.channels == len(pairs) and (pairs == pairs[0]).all()
    source.use("aar_convert")
    params = source.struct(
        "aar_convert_params",
        "convert",
        offset_gain=pairs[:1] if alike else pairs,
        first=convert.first,
        channels=1 if alike else len(pairs),
        input_channels=1 if alike else node.source.channels,
        repeats=len(pairs) if alike else 1,
        zero_point=node.tensor.zero_point,
    )
    function = f"aar_convert_{_suffix(node.source)}_{_suffix(node.tensor)}"
    return Step(node, node.inputs, f"{function}({params}, {{0}}, {{out}}, {{rows}});", BY_ROW)


def _concat(node: Node, _: ops.Concat, source: CSource) -> Step:
    source.use("aar_copy")
    lines, first = [], 0
    for index, part in enumerate(node.inputs):
        sizes = f"{part.tensor.row_bytes}, {node.tensor.row_bytes}"
        lines.append(f"aar_copy_rows({{{index}}}, {{out}} + {first}, {{rows}}, {sizes});")
        first += part.tensor.channels
    return Step(node, node.inputs, "\n".join(lines), dict.fromkeys(range(len(lines)), Access()))


def _transpose(node: Node, _: ops.Transpose, source: CSource) -> Step:
    source.use("aar_copy")
    return Step(node, node.inputs, f"aar_transpose({{0}}, {{out}}, {node.source.rows}, {node.source.channels});")


def _pool(node: Node, pool: Pool, source: CSource) -> Step:
    source.use("aar_pool")
    params = source.struct(
        "aar_pool_params",
        "pool",
        rows=node.source.rows,
        channels=node.tensor.channels,
        size=pool.size,
        stride=pool.stride,
        padding=pool.padding[0],
    )
    function = f"aar_{'max' if isinstance(pool, ops.MaxPool) else 'average'}_pool_{_suffix(node.tensor)}"
    code = f"{function}({params}, {{0}}, {{out}}, {{first}}, {{end}});"
    return Step(node, node.inputs, code, {0: Access(pool.stride, pool.padding[0], pool.size)})


def _mean(node: Node, mean: ops.Mean, source: CSource) -> Step:
    x = node.source
    source.use("aar_pool")
    params = source.struct(
        "aar_mean_params", "mean", factor=mean.factor(node), rows=x.rows, channels=x.channels, zero_point=x.zero_point
    )
    code = f"aar_mean_{_suffix(x)}({params}, {{0}}, {{out}}, {{first}}, {{end}});"
    return Step(node, node.inputs, code, BY_ROW, reduces=True)


def _pearson(node: Node, _: ops.Pearson, source: CSource) -> Step:
    source.use("aar_pearson")
    code = f"aar_pearson({{0}}, {{out}}, {node.source.rows}, {node.source.channels}, {{scratch}});"
    return Step(node, node.inputs, code, scratch_bytes=8 * node.source.channels)


def _attention_pool(node: Node, pool: ops.AttentionPool, source: CSource) -> Step:
    x, score = node.source, pool.score.copy()
    if x.dtype == "int8":
        fours = score[: x.channels & ~3].reshape(-1, 4)
        fours[:, [1, 2]] = fours[:, [2, 1]]
    source.use("aar_attention_pool")
    params = source.struct(
        "aar_attention_pool_params",
        "attention",
        score=score,
        factor=pool.factor(node),
        halvings=pool.halvings(node),
        rows=x.rows,
        channels=x.channels,
        zero_point=x.zero_point,
    )
    code = f"aar_attention_pool_{_suffix(x)}({params}, {{0}}, {{out}}, {{first}}, {{end}}, {{state}});"
    return Step(node, node.inputs, code, BY_ROW, state_bytes=8, block=POOL_BLOCK, reduces=True)


def _attention(node: Node, attention: ops.Attention, source: CSource) -> Step:
    rows, channels = node.tensor.rows, node.tensor.channels
    source.use("aar_attention")
    if node.tensor.is_float:
        code = f"aar_attention_f32({{0}}, {{1}}, {{2}}, {{out}}, {rows}, {channels}, {{scratch}});"
        return Step(node, node.inputs, code, scratch_bytes=4 * rows)
    shift = attention.sum_shift(rows)
    params = source.struct(
        "aar_attention_params", "attention", table=WEIGHT_TABLE, rows=rows, channels=channels, shift=shift
    )
    code = f"aar_attention_s16({params}, {{0}}, {{1}}, {{2}}, {{out}}, {{first}}, {{end}}, {{scratch}}, {{state}});"
    padded = rows + -rows % 8
    return Step(node, node.inputs, code, BY_ROW, 4 * padded, 2 * padded * (channels + -channels % 3))


def _combine(node: Node, op: ops.Add | ops.Multiply, source: CSource) -> Step:
    accesses, row_step, channel_step = broadcast(node)
    source.use("aar_rowwise")
    sizes = f"{node.tensor.channels}, {row_step}, {channel_step}"
    return Step(
        node, node.inputs, f"aar_{type(op).__name__.lower()}({{0}}, {{1}}, {{out}}, {{rows}}, {sizes});", accesses
    )


def _rowwise(node: Node, op: Op, source: CSource) -> Step:
    match op:
        case ops.Activation(function="relu"):
            name, constants = "relu", [literal(float(op.ceiling or np.inf))]
        case ops.Activation():
            name, constants = op.function, []
        case ops.LayerNorm():
            name = "layer_norm"
            constants = [source.array("norm", np.stack([op.gain, op.bias], axis=1)), literal(float(op.epsilon))]
        case ops.UnitNorm():
            name, constants = "unit_norm", [literal(float(op.epsilon))]
        case _:
            name, constants = "softmax", []
    source.use("aar_rowwise")
    arguments = ", ".join(["{0}, {out}, {rows}", str(node.tensor.channels), *constants])
    return Step(node, node.inputs, f"aar_{name}({arguments});", BY_ROW)


_RULES: dict[type[Op], Callable[[Node, Any, CSource], Step]] = {
    **imported.RULES,
    ops.Activation: _rowwise,
    ops.Add: _combine,
    ops.Attention: _attention,
    ops.AttentionPool: _attention_pool,
    ops.AveragePool: _pool,
    ops.Concat: _concat,
    ops.Convert: _convert,
    ops.GravitySplit: gravity.split,
    ops.LayerNorm: _rowwise,
    ops.MaxPool: _pool,
    ops.Mean: _mean,
    ops.Multiply: _combine,
    ops.Pearson: _pearson,
    ops.Softmax: _rowwise,
    ops.Transpose: _transpose,
    ops.UnitNorm: _rowwise,
}
