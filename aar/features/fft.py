"""The magnitudes of a real signal's DFT, by the mixed-radix FFT that the device runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import count

import numpy as np

from aar.arrays import Array

# Complex values are float32 arrays whose first axis holds the real and the imaginary part: NumPy's own complex
# product may fuse its multiplications and additions.
_SIN_60, _COS_72, _SIN_72, _COS_144, _SIN_144 = np.array(
    [0.8660254, 0.309017, 0.95105654, -0.809017, 0.58778524], np.float32
)


@dataclass(frozen=True)
class FftPlan:
    """A real DFT of 2 * `bins` points, as a complex one of `bins` points and a pass that untangles it."""

    bins: int
    radices: tuple[int, ...]  # of each pass, first to last
    twiddles: tuple[Array, ...]  # of each pass, [2, span, radix - 1]
    untangle: Array  # [2, bins // 2]

    @property
    def order(self) -> Array:
        """The pair of samples that each place starts with, when the passes work in place."""
        order = np.zeros(1, np.uint16)
        for radix in self.radices:
            order = np.concatenate([order * radix + branch for branch in range(radix)])
        return order


@cache
def plan(steps: int) -> FftPlan:
    """For `steps` samples padded with zeros to the next even length that has no prime factor above 5."""
    bins, radices = next((bins, found) for bins in count((steps + 1) // 2) if (found := _radices(bins)))
    twiddles, span = [], 1
    for radix in radices:
        twiddles.append(_roots(np.outer(np.arange(span), np.arange(1, radix)) / (span * radix)))
        span *= radix
    return FftPlan(bins, radices, tuple(twiddles), _roots(np.arange(1, bins // 2 + 1) / (2 * bins)))


def magnitudes(centred: Array) -> Array:
    """[n, steps] float32 signals of mean 0 to [n, bins + 1]. Bin 0 is exactly 0."""
    steps = centred.shape[1]
    fft = plan(steps)
    padded = np.zeros((2 * fft.bins, len(centred)), np.float32)
    padded[:steps] = centred.T
    z = _transform(padded.reshape(fft.bins, 2, -1).swapaxes(0, 1), fft, len(fft.radices))
    k = np.arange(1, fft.bins // 2 + 1)
    low, high = z[:, k], z[:, fft.bins - k]
    even = np.stack([low[0] + high[0], low[1] - high[1]])
    odd = _times(np.stack([low[1] + high[1], high[0] - low[0]]), fft.untangle[..., None])
    result = np.zeros((fft.bins + 1, len(centred)), np.float32)
    for where, twice in (k, even + odd), (fft.bins - k, even - odd):
        result[where] = 0.5 * np.sqrt(twice[0] * twice[0] + twice[1] * twice[1])
    result[-1] = np.abs(z[0, 0] - z[1, 0])
    return np.ascontiguousarray(result.T)


def _radices(length: int) -> tuple[int, ...]:
    found = []
    for radix in _BUTTERFLIES:
        while length % radix == 0:
            found.append(radix)
            length //= radix
    return tuple(found) if length == 1 else ()


def _roots(turns: Array) -> Array:
    return np.stack([np.cos(2 * np.pi * turns), -np.sin(2 * np.pi * turns)]).astype(np.float32)


def _transform(z: Array, fft: FftPlan, passes: int) -> Array:
    """Decimation in time of [2, length, n]."""
    if not passes:
        return z
    radix, twiddles = fft.radices[passes - 1], fft.twiddles[passes - 1]
    span = z.shape[1] // radix
    parts = _transform(z.reshape(2, span, -1), fft, passes - 1).reshape(2, span, radix, -1)
    turned = [_times(parts[:, :, branch], twiddles[:, :, branch - 1, None]) for branch in range(1, radix)]
    return np.concatenate(_BUTTERFLIES[radix](parts[:, :, 0], *turned), axis=1)


def _times(z: Array, w: Array) -> Array:
    return np.stack([z[0] * w[0] - z[1] * w[1], z[0] * w[1] + z[1] * w[0]])


def _mirror(centre: Array, offset: Array) -> tuple[Array, Array]:
    """`centre` - i `offset`, and `centre` + i `offset`."""
    turned = np.stack([offset[1], -offset[0]])
    return centre + turned, centre - turned


def _butterfly_2(a: Array, b: Array) -> tuple[Array, ...]:
    return a + b, a - b


def _butterfly_3(a: Array, b: Array, c: Array) -> tuple[Array, ...]:
    both = b + c
    return a + both, *_mirror(a - 0.5 * both, _SIN_60 * (b - c))


def _butterfly_4(a: Array, b: Array, c: Array, d: Array) -> tuple[Array, ...]:
    even, odd = a + c, b + d
    first, third = _mirror(a - c, b - d)
    return even + odd, first, even - odd, third


def _butterfly_5(a: Array, b: Array, c: Array, d: Array, e: Array) -> tuple[Array, ...]:
    outer, inner, outer_gap, inner_gap = b + e, c + d, b - e, c - d
    first, fourth = _mirror(a + _COS_72 * outer + _COS_144 * inner, _SIN_72 * outer_gap + _SIN_144 * inner_gap)
    second, third = _mirror(a + _COS_144 * outer + _COS_72 * inner, _SIN_144 * outer_gap - _SIN_72 * inner_gap)
    return a + outer + inner, first, second, third, fourth


_BUTTERFLIES: dict[int, Callable[..., tuple[Array, ...]]] = {
    5: _butterfly_5,
    4: _butterfly_4,
    3: _butterfly_3,
    2: _butterfly_2,
}
