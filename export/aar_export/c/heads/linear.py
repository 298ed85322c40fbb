"""The constants of kernels/aar_linear.c."""

from aar.graph.heads import Linear
from aar_export.c.ops.recurrent import dense_layer, whole_words
from aar_export.c.source import CSource, HeadCall


def lower_linear(head: Linear, source: CSource) -> HeadCall:
    dense, dense_bytes = dense_layer(head.node, source)
    offset = whole_words(2 * head.score_count)
    source.use("aar_linear")
    params = source.struct("aar_linear_params", "linear", dense=dense, classes=head.score_count, dense_offset=offset)
    return HeadCall("aar_linear", params, offset + dense_bytes)
