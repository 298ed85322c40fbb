"""Operators that summarise rows."""

from aar.graph import ops
from aar.graph.core import Node
from aar.graph.ops.pooling import Pool
from aar_export.c.source import CSource, suffix
from aar_export.c.steps import BY_ROW, END, FIRST, OUT, SCRATCH, Access, In, Rules, Step, call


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
    function = f"aar_{'max' if isinstance(pool, ops.MaxPool) else 'average'}_pool_{suffix(node.tensor)}"
    accesses = {0: Access(pool.stride, pool.padding[0], pool.size)}
    return Step(node, call(function, params, In(0), OUT, FIRST, END), accesses)


def _mean(node: Node, mean: ops.Mean, source: CSource) -> Step:
    x = node.source
    source.use("aar_pool")
    params = source.struct(
        "aar_mean_params", "mean", factor=mean.factor(node), rows=x.rows, channels=x.channels, zero_point=x.zero_point
    )
    return Step(node, call(f"aar_mean_{suffix(x)}", params, In(0), OUT, FIRST, END), BY_ROW, reduces=True)


def _pearson(node: Node, _: ops.Pearson, source: CSource) -> Step:
    x = node.source
    source.use("aar_pearson")
    return Step(node, call("aar_pearson", In(0), OUT, x.rows, x.channels, SCRATCH), scratch_bytes=8 * x.channels)


RULES: Rules = {ops.AveragePool: _pool, ops.MaxPool: _pool, ops.Mean: _mean, ops.Pearson: _pearson}
