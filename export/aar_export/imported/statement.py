"""What the user states about an imported model's input. It becomes the first layers, so that a device takes counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Literal

import numpy as np

from aar.arrays import Array
from aar.errors import ModelError
from aar.graph import build
from aar.graph.core import Graph, Tensor
from aar.graph.frontend import layers
from aar.graph.frontend.view import View
from aar.graph.passes.integer import convert_to
from aar.graph.passes.simplify import simplify
from aar.sensor import ACCELEROMETER, GYROSCOPE, WindowShape

# How many of each make 1 g, and 1 degree a second.
ACCELERATION_UNITS = {"g": 1.0, "mg": 1000.0, "m/s2": 9.80665}
ROTATION_UNITS = {"deg/s": 1.0, "mdeg/s": 1000.0, "rad/s": np.pi / 180}
_SPELLINGS = {"m/s^2": "m/s2", "m/s²": "m/s2", "dps": "deg/s", "°/s": "deg/s", "mdps": "mdeg/s"}


@dataclass(frozen=True)
class Statement:
    """The model reads (sample in `units` - mean) / scale."""

    rate_hz: float
    channels: tuple[str, ...]  # in the model's order; "-ay" is ay with its sign changed
    units: tuple[str, ...]  # one for each sensor
    mean: tuple[float, ...] = (0.0,)  # one number, one for each channel, or one for each value of the input
    scale: tuple[float, ...] = (1.0,)
    layout: Literal["step", "axis"] | None = None  # ax ay az ax ay az ..., or ax ax ... ay ay ...; None: by the shape

    def __post_init__(self) -> None:
        if not 0 < self.rate_hz < np.inf:
            raise ModelError("--rate must be above 0 Hz")
        if not self._names or len(set(self._names) & {*ACCELEROMETER, *GYROSCOPE}) < len(self._names):
            raise ModelError(f"--channels takes each of {', '.join(ACCELEROMETER + GYROSCOPE)} at most once")
        if not (np.isfinite([*self.mean, *self.scale]).all() and all(self.scale)):
            raise ModelError("--mean and --scale must be finite, and --scale must not be 0")
        self._per_count()

    @property
    def _names(self) -> list[str]:
        return [name.removeprefix("-") for name in self.channels]

    def window_shape(self, shape: Sequence[int]) -> WindowShape:
        """For a model with an input of this `shape`. The window has its channels in the usual order."""
        steps, spare = divmod(prod(shape), len(self.channels))
        if spare:
            raise ModelError(f"the model's input, {list(shape[1:])}, cannot hold {len(self.channels)} channels")
        return WindowShape(
            self.rate_hz, steps, tuple(name for name in ACCELEROMETER + GYROSCOPE if name in self._names)
        )

    def input(self, shape: Sequence[int], like: Tensor) -> View:
        """The model's input, computed from the window, with the format of `like`."""
        window = self.window_shape(shape)
        counts = View.of(build.window(window.steps, len(window.channels)), (window.steps, -1))
        x = layers.multiply(counts[:, list(map(window.channels.index, self._names))], self._per_count())
        x = x if self._by_step(shape) else x.transpose(1, 0)
        mean, scale = (self._laid_out(values, x.shape, self._by_step(shape)) for values in (self.mean, self.scale))
        x = layers.divide(layers.subtract(x, mean), scale)
        node = simplify(Graph(x.node)).output
        if not like.is_float:
            node = convert_to(node, Tensor(node.tensor.rows, node.tensor.channels, "int8", like.scale, like.zero_point))
        return View(node, x.places).reshape(*shape)

    def real_inputs(self, shape: Sequence[int], windows: Array) -> Array:
        """[n, values of the model's input]"""
        return Graph(self.input(shape, Tensor(1, 1)).matrix(1)).run(windows)

    def counts(self, shape: Sequence[int], inputs: Array) -> Array:
        """The windows that give these real inputs, not yet rounded: [n, steps, channels]."""
        window = self.window_shape(shape)
        size = window.steps, len(window.channels)
        at_zero, at_top = self.real_inputs(shape, np.array([np.zeros(size), np.full(size, 2**14)], np.int16))
        values = (inputs.reshape(len(inputs), -1) - at_zero) / (at_top - at_zero) * 2**14
        values = values.reshape(-1, *size) if self._by_step(shape) else values.reshape(-1, *size[::-1]).swapaxes(1, 2)
        return np.asarray(values[:, :, list(map(self._names.index, window.channels))])

    def _per_count(self) -> Array:
        """Each channel's value for one count."""
        units = [_SPELLINGS.get(unit.lower(), unit.lower()) for unit in self.units]
        if unknown := [unit for unit in units if unit not in ACCELERATION_UNITS | ROTATION_UNITS]:
            raise ModelError(f"--units takes {', '.join(ACCELERATION_UNITS | ROTATION_UNITS)}, not {unknown[0]!r}")
        factors = []
        for name, counts in zip(self.channels, WindowShape(1, 1, tuple(self._names)).counts_per_unit, strict=True):
            known = ACCELERATION_UNITS if name.removeprefix("-") in ACCELEROMETER else ROTATION_UNITS
            if len(stated := {unit for unit in units if unit in known}) != 1:
                raise ModelError(f"--units must name one unit for {name.removeprefix('-')}: {' or '.join(known)}")
            factors.append(known[stated.pop()] / counts * (-1 if name.startswith("-") else 1))
        return np.array(factors)

    def _by_step(self, shape: Sequence[int]) -> bool:
        lengths, count = [length for length in shape if length > 1], len(self.channels)
        if count == 1:
            return True
        possible = ["step", "axis"]
        if len(lengths) > 1:
            possible = [name for name, end in (("step", -1), ("axis", 0)) if lengths[end] == count]
        if not possible:
            raise ModelError(
                f"the model's input, {list(shape[1:])}, has no first or last dimension of {count} channels"
            )
        if self.layout is None and len(possible) > 1:
            raise ModelError("say how the input is ordered: --layout step (x y z x y z ...) or axis (x x ... y y ...)")
        if self.layout not in (None, *possible):
            raise ModelError(f"the model's input, {list(shape[1:])}, is ordered by {possible[0]}; leave --layout out")
        return (self.layout or possible[0]) == "step"

    def _laid_out(self, values: tuple[float, ...], shape: tuple[int, ...], by_step: bool) -> Array:
        if len(values) not in (1, len(self.channels), prod(shape)):
            raise ModelError(
                f"--mean and --scale take 1 number, {len(self.channels)} or {prod(shape)}, and one has {len(values)}"
            )
        return np.reshape(values, shape if len(values) == prod(shape) else (1, -1) if by_step else (-1, 1))
