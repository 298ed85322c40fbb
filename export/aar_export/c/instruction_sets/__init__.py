"""The ways of summing an integer convolution, by instruction set. docs/maintainers/convolutions.md explains them."""

from aar.hardware.targets import Target
from aar_export.c.instruction_sets import dsp, generic
from aar_export.c.instruction_sets.method import Method
from aar_export.c.rescale import IntegerConv

_KERNELS = dict.fromkeys(("generic", "dsp", "helium"), dsp.KERNELS + generic.KERNELS)


def cheapest(layer: IntegerConv, target: Target) -> Method:
    """Of the target's kernels that accept the layer, the one that takes least time over all its rows."""
    methods = [lay_out(layer) for accepts, lay_out in _KERNELS[target.instruction_set] if accepts(layer)]
    rows = layer.node.tensor.rows
    return min(methods, key=lambda method: method.cycles * -(-(rows + method.carries * layer.pool) // method.steps))
