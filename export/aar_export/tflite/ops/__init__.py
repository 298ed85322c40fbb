"""Each operator in those that TFLite Micro has, in a file for each family of `aar.graph.ops`."""

from aar_export.tflite.ops import (
    attention,
    bands,
    conv,
    gather,
    gravity,
    layout,
    planar,
    pooling,
    rectifiers,
    recurrent,
    rowwise,
)

_FAMILIES = (attention, bands, conv, gather, gravity, layout, planar, pooling, rectifiers, recurrent, rowwise)
RULES = {op: rule for family in _FAMILIES for op, rule in family.RULES.items()}
