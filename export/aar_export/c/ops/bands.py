"""The statistics of bands, in C."""

import numpy as np

from aar.graph.core import Node
from aar.graph.ops.bands import BandStatistics
from aar_export.c.source import CSource
from aar_export.c.steps import OUT, SCRATCH, In, Rules, Step, call

_MARGIN = 8  # AAR_ROWS_MARGIN


def _bands(node: Node, op: BandStatistics, source: CSource) -> Step:
    source.use("aar_bands")
    params = source.struct(
        "aar_bands_params",
        "bands",
        axes=np.array(op.axes, np.int8),
        lags=np.array(op.lags, np.int16),
        sensors=len(op.axes) // 3,
        channels=node.source.channels,
        pool=op.pool,
        rows=op.rows(node),
        octaves=op.octaves,
        lag_count=len(op.lags),
        posture=op.posture,
    )
    return Step(
        node, call("aar_bands", params, In(0), OUT, SCRATCH), scratch_bytes=2 * (8 * op.rows(node) + 11 * _MARGIN)
    )


RULES: Rules = {BandStatistics: _bands}
