"""The split along and across gravity, in C."""

import numpy as np

from aar.graph.core import Node
from aar.graph.ops.gravity import NOISE_FLOOR, SWAY_FLOOR, GravitySplit
from aar_export.c.source import CSource
from aar_export.c.steps import BY_ROW, Step


def split(node: Node, op: GravitySplit, source: CSource) -> Step:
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
    code = f"aar_gravity_split({params}, {{0}}, {{out}}, {{first}}, {{end}}, {{state}});"
    return Step(node, node.inputs, code, BY_ROW, state_bytes=4 * (3 + len(op.axes)))
