"""Which kernel computes each operator. A rule defines the kernel's constants and returns the step that calls it."""

from aar.errors import ModelError
from aar.graph import ops
from aar.graph.core import Graph, Input
from aar_export.c import cmsis
from aar_export.c.description import Kernels
from aar_export.c.ops import (
    attention,
    bands,
    conv,
    features,
    fused_lstm,
    gather,
    gravity,
    imported,
    layout,
    planar,
    pooling,
    rectifiers,
    recurrent,
    rowwise,
)
from aar_export.c.source import CSource
from aar_export.c.steps import Rules, Step

_FAMILIES = (
    attention,
    bands,
    conv,
    features,
    fused_lstm,
    gather,
    gravity,
    imported,
    layout,
    planar,
    pooling,
    rectifiers,
    recurrent,
    rowwise,
)
RULES: Rules = {op: rule for family in _FAMILIES for op, rule in family.RULES.items()}


def lower(graph: Graph, kernels: Kernels, source: CSource) -> list[Step]:
    """The steps of a quantised graph, in its order."""
    steps: list[Step] = []
    for node in graph.nodes:
        if isinstance(node.op, Input | ops.Constant | ops.Reshape) or (steps and steps[-1].node is node):
            continue
        if kernels == "cmsis-nn" and cmsis.has_kernel(node):
            steps.append(cmsis.layer(node, source))
        elif kernels == "tuned" and (fused := conv.with_pooling(node, graph.users[node], source)):
            steps.append(fused)
        elif rule := RULES.get(type(node.op)):
            steps.append(rule(node, node.op, source))
        else:
            raise ModelError(f"there is no C kernel for layer {node.name}, a {type(node.op).__name__}")
    return steps
