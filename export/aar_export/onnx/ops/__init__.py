"""Each operator in ONNX, in a file for each family of `aar.graph.ops`."""

from aar_export.onnx.ops import (
    attention,
    bands,
    conv,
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

_FAMILIES = (
    attention,
    bands,
    conv,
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
RULES = {op: rule for family in _FAMILIES for op, rule in family.RULES.items()}
