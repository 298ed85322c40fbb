"""The ways of summing a convolution or dense layer, by instruction set. See docs/maintainers/convolutions.md."""

from aar.hardware.targets import Target
from aar_export.c.instruction_sets import dsp, generic, helium
from aar_export.c.instruction_sets.method import DenseMethod, Method
from aar_export.c.rescale import IntegerConv

_SETS = {"generic": generic, "dsp": dsp, "helium": helium}


def cheapest(layer: IntegerConv, target: Target) -> Method:
    """Of the target's kernels that accept the layer, the one that takes least time over all its rows."""
    methods: list[Method] = [
        lay_out(layer) for accepts, lay_out in _SETS[target.instruction_set].KERNELS if accepts(layer)
    ]
    rows = layer.node.tensor.rows
    return min(methods, key=lambda method: method.cycles * -(-(rows + method.carries * layer.pool) // method.steps))


def dense_method(layer: IntegerConv, target: Target) -> DenseMethod:
    method: DenseMethod = _SETS[target.instruction_set].dense(layer)
    return method
