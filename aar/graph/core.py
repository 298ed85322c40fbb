"""Tensors, operators and the graph that joins them."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from aar.arrays import Array
from aar.io.record import Record

DType: TypeAlias = Literal["float32", "int16", "int8"]

# Elements of the largest tensor in one batch of the reference: small enough to stay in the processor's cache.
_BATCH_ELEMENTS = 1 << 17


class Tensor(Record):
    """`rows` time steps of `channels` values; a vector is one row. An integer q means (q - zero_point) * scale."""

    rows: int
    channels: int
    dtype: DType = "float32"
    scale: float = 1.0  # always a float32 value, as TFLite stores it
    zero_point: int = 0  # always 0 for int16

    @property
    def size(self) -> int:
        return self.rows * self.channels

    @property
    def row_bytes(self) -> int:
        return self.channels * np.dtype(self.dtype).itemsize

    @property
    def is_float(self) -> bool:
        return self.dtype == "float32"

    def real(self, values: Array) -> Array:
        """The numbers that `values` stand for."""
        return (values.astype(np.float32) - np.float32(self.zero_point)) * np.float32(self.scale)


class Op(Record):
    """An operator's constants, its exact arithmetic, its output's shape and how it is quantised."""

    exact: ClassVar[bool] = True  # False where a device's result is close to the reference's, not equal
    reads_counts: ClassVar[bool] = False  # whether a float graph gives it the int16 window as it is
    takes_input_scale: ClassVar[bool] = False  # whether it has `with_input_scale`

    def output_shape(self, *inputs: Tensor) -> tuple[int, int]:
        """Rows and channels."""
        raise NotImplementedError

    def run(self, node: "Node", *inputs: Array) -> Array:
        """Map [batch, rows, channels] inputs to the node's output. A constant's batch is 1."""
        raise NotImplementedError

    def macs(self, node: "Node") -> int:
        """Multiply-accumulates for one window."""
        return 0

    def needs_integers(self, node: "Node", quantiser: "Quantiser") -> bool:
        """Whether a float input must be rounded to int16 for it."""
        return False

    def quantised(self, node: "Node", quantiser: "Quantiser", *inputs: "Scaled") -> "Scaled | None":
        """The float `node` on `inputs` of one integer type. With None it reads them as float32."""
        return None

    def input_range(self, node: "Node", source: "Node", quantiser: "Quantiser") -> "Range | None":
        """The range that it requires of its input `source`, if any."""
        return None

    def with_input_scale(self, channel_scale: Array) -> Self:
        """The float operator that gives the same output when its input is divided by `channel_scale`."""
        raise NotImplementedError

    def patches(self, x: Array) -> Array | None:
        """What each output row multiplies by weights, [batch, rows, taps, channels], for calibration to sample."""
        return None


class SameShape(Op):
    """An operator whose output has the shape of its first input."""

    def output_shape(self, *inputs: Tensor) -> tuple[int, int]:
        return inputs[0].rows, inputs[0].channels


class Input(Op):
    """The window."""


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """One use of an operator, and the tensor that it makes."""

    op: Op
    inputs: tuple["Node", ...]
    tensor: Tensor
    name: str

    @property
    def source(self) -> Tensor:
        """The first input's tensor."""
        return self.inputs[0].tensor

    def on(self, *inputs: "Node") -> "Node":
        """The same operator and shape on other inputs, with the type, scale and zero point of the last."""
        tensor = replace(inputs[-1].tensor, rows=self.tensor.rows, channels=self.tensor.channels)
        return replace(self, inputs=inputs, tensor=tensor)


class Scaled(NamedTuple):
    """A quantised node. The float graph's value is its real value times `channel_scale`, which its users fold in.

    So each channel has its own range, while tensors of a type share one scale as TFLite wants.
    """

    node: Node
    channel_scale: Array  # float64 [channels]

    @classmethod
    def plain(cls, node: Node) -> "Scaled":
        return cls(node, np.ones(node.tensor.channels))


class Range(NamedTuple):
    """How a float tensor is to be stored."""

    tensor: Tensor
    channel_scale: Array
    limit: int  # the largest stored magnitude


class Quantiser(Protocol):
    """What an operator may ask of the float graph while it is quantised."""

    users: dict[Node, tuple[Node, ...]]
    over_time: dict[Node, bool]  # whether a node's rows still follow the window's steps
    peaks: dict[Node, Array]  # the largest magnitude in each calibration window: [windows, channels]
    patches: dict[Node, Array]  # a sample of what a node's weights multiply: [n, taps, channels]
    quantile: float | None  # of the peaks that an int8 range holds; None: use int16
    signed_range: Callable[[Tensor, Array], Range]  # from its peaks, for a tensor that may be negative


@dataclass(frozen=True, eq=False)
class Graph:
    """All that `output` depends on."""

    output: Node

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """Depth first, so that one branch ends before the next begins."""
        ordered: dict[Node, None] = {}
        path = [self.output]
        while path:
            if source := next((source for source in path[-1].inputs if source not in ordered), None):
                path.append(source)
            else:
                ordered[path.pop()] = None
        return tuple(ordered)

    @cached_property
    def input(self) -> Node:
        return next(node for node in self.nodes if isinstance(node.op, Input))

    @cached_property
    def users(self) -> dict[Node, tuple[Node, ...]]:
        found: dict[Node, dict[Node, None]] = {node: {} for node in self.nodes}
        for node in self.nodes:
            for source in node.inputs:
                found[source][node] = None
        return {node: tuple(users) for node, users in found.items()}

    @property
    def macs(self) -> int:
        return sum(node.op.macs(node) for node in self.nodes)

    def rewrite(self, rule: Callable[[Node, tuple[Node, ...]], Node]) -> "Graph":
        """Rebuild the graph: `rule(old node, its rebuilt inputs)` gives each node's replacement."""
        rebuilt: dict[Node, Node] = {}
        for node in self.nodes:
            rebuilt[node] = rule(node, tuple(rebuilt[source] for source in node.inputs))
        return Graph(rebuilt[self.output])

    def values(self, windows: Array) -> Iterator[tuple[Node, Array]]:
        """Yield each node with its value, for one batch of `windows` after another."""
        batch = max(1, _BATCH_ELEMENTS // max(node.tensor.size for node in self.nodes))
        reads = Counter(source for node in self.nodes for source in node.inputs)
        for first in range(0, len(windows), batch):
            live: dict[Node, Array] = {}
            unread = reads.copy()
            for node in self.nodes:
                if node is self.input:
                    live[node] = np.asarray(windows[first : first + batch])
                else:
                    live[node] = node.op.run(node, *(live[source] for source in node.inputs))
                yield node, live[node]
                for source in node.inputs:
                    unread[source] -= 1
                    if not unread[source]:
                        del live[source]

    def run(self, windows: Array) -> Array:
        """The output for each of `windows`, flattened: [n, output size] in the output's own type."""
        size = self.output.tensor.size
        outputs = [value.reshape(-1, size) for node, value in self.values(windows) if node is self.output]
        return np.concatenate([np.empty((0, size), self.output.tensor.dtype), *outputs])
