"""Arithmetic that the C kernels repeat bit for bit."""

import numpy as np

from aar.arrays import Array

LOG2_E = np.float32(np.log2(np.e))

# Taylor's series of 2^f; on [-1/2, 1/2] it is within 4e-6.
EXP2_TERMS = np.array([0.0013333558, 0.009618129, 0.05550411, 0.2402265, 0.6931472, 1.0], np.float32)


def exp2(x: Array) -> Array:
    """2^x in float32, with x held to [-100, 100]."""
    x = np.clip(x, np.float32(-100), np.float32(100))
    whole = np.rint(x)
    fraction = x - whole
    power = EXP2_TERMS[0]
    for term in EXP2_TERMS[1:]:
        power = power * fraction + term
    result: Array = np.ldexp(power, whole.astype(np.int32))
    return result


def ordered_sum(x: Array, axis: int) -> Array:
    """Sum from first to last as a C loop does (`np.sum` adds in pairs). The axis stays, with length 1."""
    terms = np.moveaxis(x, axis, 0)
    total = np.zeros_like(terms[0])
    for term in terms:
        total += term
    return np.expand_dims(total, axis)


def fixed_point(real: Array) -> tuple[Array, Array]:
    """Split positive factors into Q31 multipliers and left shifts, as TFLite's QuantizeMultiplier does."""
    fraction, shift = np.frexp(real.astype(np.float64))
    multiplier = np.floor(fraction * 2**31 + 0.5).astype(np.int64)
    carry = multiplier == 2**31
    multiplier, shift = multiplier >> carry, shift + carry
    vanishes = shift < -31
    return np.where(vanishes, 0, multiplier).astype(np.int32), np.where(vanishes, 0, shift).astype(np.int32)


def requantise(sums: Array, multiplier: Array, shift: Array) -> Array:
    """TFLite Micro's MultiplyByQuantizedMultiplier: round half up at bit 31, then shift, half away from zero."""
    right = np.maximum(-shift, 0).astype(np.int64)
    product: Array = sums.astype(np.int64)
    product *= multiplier.astype(np.int64) << np.maximum(shift, 0)
    product += 1 << 30
    product >>= 31
    product -= (product < 0) & (right > 0)
    product += (1 << right) >> 1
    product >>= right
    return product


def round_to(x: Array, dtype: str, zero_point: int = 0) -> Array:
    """Round half to even, add the zero point and saturate."""
    limits = np.iinfo(dtype)
    rounded: Array = np.clip(np.rint(x) + zero_point, limits.min, limits.max).astype(dtype)
    return rounded
