"""Each operator in ONNX, in a file for each family of `aar.graph.ops`."""

from aar_export.onnx.ops import attention, bands, conv, gravity, imported, layout, pooling, recurrent, rowwise

_FAMILIES = (attention, bands, conv, gravity, imported, layout, pooling, recurrent, rowwise)
RULES = {op: rule for family in _FAMILIES for op, rule in family.RULES.items()}
