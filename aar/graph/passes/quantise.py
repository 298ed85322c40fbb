"""Quantises a float graph: tries a few ranges, and keeps the one whose output stays closest."""

from dataclasses import replace
from typing import Literal

import numpy as np

from aar.arrays import Array
from aar.graph.core import Graph, Tensor
from aar.graph.passes.calibrate import calibrate
from aar.graph.passes.integer import convert_to, to_integers

# Rare violent windows are clipped if that keeps more of the quiet ones.
_QUANTILES = (1.0, 0.98, 0.9)
# Mean error of the output, as a share of its usual variation, past which int8 activations are given up for int16.
TOLERANCE = 0.03
_TRIAL_WINDOWS = 256


def quantise(graph: Graph, windows: Array, output: Literal["int8", "float32"]) -> Graph:
    """The quantised form of `graph`, calibrated on int16 `windows` of the training animals."""
    calibration = calibrate(graph, windows)
    step = -(-len(windows) // _TRIAL_WINDOWS)
    # Not the standard deviation: a few violent windows would make that so large that losing the quiet ones looks cheap.
    variation = np.subtract(*np.quantile(calibration.outputs, [0.84, 0.16], axis=0)).mean() / 2 + 1e-12

    def error(candidate: Graph) -> float:
        return float(np.abs(candidate.run(windows[::step]) - calibration.outputs[::step]).mean() / variation)

    best = to_integers(graph, calibration, _QUANTILES[0])
    if any(node.tensor.dtype == "int8" for node in best.nodes):
        least = error(best)
        for quantile in _QUANTILES[1:]:
            candidate = to_integers(graph, calibration, quantile)
            if (loss := error(candidate)) >= least:
                break
            best, least = candidate, loss
        if least > TOLERANCE and error(wide := to_integers(graph, calibration, None)) < least / 2:
            best = wide
    return on_grid(best, _int8_grid(best.output.tensor, calibration.outputs)) if output == "int8" else best


def on_grid(graph: Graph, tensor: Tensor) -> Graph:
    """`graph` with its output rounded to `tensor`, so that a head fitted on such vectors can read it."""
    return graph if tensor.is_float else Graph(convert_to(graph.output, tensor))


def _int8_grid(like: Tensor, outputs: Array) -> Tensor:
    low, high = np.quantile(outputs, [0.0005, 0.9995])
    low, high = min(low, 0.0), max(high, 0.0)
    scale = float(np.float32((high - low) / 255)) or 1.0
    return replace(like, dtype="int8", scale=scale, zero_point=round(-128 - low / scale))
