"""The split along and across gravity, in C."""

import numpy as np

from aar.graph.core import Node
from aar.graph.ops.gravity import NOISE_FLOOR, SWAY_FLOOR, GravitySplit
from aar_export.c.source import CSource
from aar_export.c.steps import BY_ROW, END, FIRST, OUT, STATE, In, Rules, Step, call


def _split(node: Node, op: GravitySplit, source: CSource) -> Step:
    """Its input is the window, which is whole in memory, so the first tile can take the means."""
    source.use("aar_gravity")
    params = source.struct(
        "aar_gravity_params",
        "gravity",
        axes=np.array(op.axes, np.int8),
        sensors=len(op.axes) // 3,
        rows=node.source.rows,
        channels=node.source.channels,
        lag=op.lag,
        noise_floor=NOISE_FLOOR,
        sway_floor=SWAY_FLOOR,
    )
    calls = call("aar_gravity_split", params, In(0), OUT, FIRST, END, STATE)
    return Step(node, calls, BY_ROW, state_bytes=4 * (3 + len(op.axes)))


RULES: Rules = {GravitySplit: _split}
