"""Rounds weights to int8 so that a layer's output, not each weight, changes least: the method called GPTQ."""

import numpy as np

from aar.arrays import Array
from aar.graph.core import Tensor

# The kernels double a sum before scaling it, and rounding needs some room.
_LARGEST_SUM = 0.9 * 2**30
_MAX_FED_BACK = 1024


def quantise_weights(
    filters: Array, bias: Array, patches: Array, source: Tensor, result: Tensor
) -> tuple[Array, Array, Array]:
    """Int8 weights, an int32 bias and each filter's scale, such that no input can overflow a sum.

    `filters` are [filters, taps, input channels / groups], and `patches` real inputs, [n, taps, input channels].
    """
    weights, groups = filters.reshape(len(filters), -1).astype(np.float64), patches.shape[2] // filters.shape[2]
    largest_input = 2**15 if source.dtype == "int16" else 2**8
    largest_sum = np.abs(weights).sum(axis=1) * largest_input + np.abs(bias) / source.scale
    # A filter with next to no weights must not need a longer shift than the fast kernels have.
    floor = np.maximum(largest_sum / _LARGEST_SUM, result.scale / source.scale * 2.0**-22)
    scale = np.maximum(np.abs(weights).max(axis=1) / 127, floor).astype(np.float32)
    steps = weights / scale[:, None]
    if groups == 1:
        columns = patches.reshape(len(patches), -1).astype(np.float64)
        rounded = _round_with_feedback(steps, columns) if steps.shape[1] <= _MAX_FED_BACK else np.rint(steps)
        drift = (steps - rounded) @ columns.mean(axis=0)
    else:
        rounded = np.rint(steps)
        drift = ((steps - rounded) * patches.mean(axis=0).T.repeat(len(steps) // groups, axis=0)).sum(axis=1)
    bias = np.rint((bias / scale + drift) / source.scale).astype(np.int32)
    return rounded.astype(np.int8).reshape(filters.shape), bias, scale


def _round_with_feedback(steps: Array, columns: Array) -> Array:
    """Round one weight at a time, and let the weights not yet rounded make up for its error on these inputs.

    Gravity makes neighbouring samples nearly equal, so this keeps each filter's sum, and a filter that looks for faint
    motion does not start to see posture.
    """
    covariance = np.atleast_2d(np.cov(columns, rowvar=False, ddof=0))
    covariance += np.eye(len(covariance)) * (0.01 * np.diag(covariance).mean() + 1e-12)
    feedback = np.linalg.cholesky(np.linalg.inv(covariance), upper=True)
    rounded = steps.copy()
    for i, row in enumerate(feedback):
        wanted = rounded[:, i].copy()
        rounded[:, i] = np.clip(np.rint(wanted), -127, 127)
        rounded[:, i + 1 :] -= np.outer((wanted - rounded[:, i]) / row[i], row[i + 1 :])
    return rounded
