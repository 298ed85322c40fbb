"""A kernel call as the planner sees it: what it reads and writes, and how it can be cut into tiles of rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, TypeAlias

from aar.graph.core import Node, Op
from aar_export.c.source import CSource


@dataclass(frozen=True)
class In:
    """A pointer to an input: to the first row that the tile reads, if the input has an `Access`."""

    index: int


@dataclass(frozen=True)
class Out:
    """A pointer to the first row that the tile writes, or to one of that row's channels."""

    channel: int | None = None


@dataclass(frozen=True)
class Rows:
    """The rows of the tile, or a multiple of them."""

    times: int | None = None


# FIRST and END bound the tile's rows. SCRATCH is memory that lasts for one call, and STATE for all of a window's tiles.
Slot = Enum("Slot", "FIRST END SCRATCH STATE")
FIRST, END, SCRATCH, STATE = Slot
OUT, ROWS = Out(), Rows()
# A string is C, such as a constant's name.
Argument: TypeAlias = In | Out | Rows | Slot | str | int | float


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple[Argument, ...]
    can_fail: bool = False  # it returns nonzero if it does
    per_row: int = 1  # of the kernel's rows in each of the tile's; FIRST, END and ROWS count in the kernel's


def call(function: str, *arguments: Argument, can_fail: bool = False) -> list[Call]:
    """The calls of a step that makes one."""
    return [Call(function, arguments, can_fail)]


@dataclass(frozen=True)
class Access:
    """Row r of a step reads `receptive_field` input rows from r * stride - padding on."""

    stride: int = 1
    padding: int = 0
    receptive_field: int = 1

    def stop(self, end: int) -> int:
        """The input rows needed for `end` rows."""
        return (end - 1) * self.stride - self.padding + self.receptive_field


BY_ROW = {0: Access()}


def broadcast(node: Node) -> tuple[dict[int, Access], int, int]:
    """How an operator reads its two inputs, and how far the second moves on for each row and for each channel."""
    other = node.inputs[1].tensor
    by_row = other.rows == node.tensor.rows
    accesses = dict.fromkeys(range(1 + by_row), Access())
    return accesses, other.channels * by_row, int(other.channels == node.tensor.channels)


@dataclass(frozen=True, eq=False)
class Step:
    """The calls that compute a tile of `node`."""

    node: Node
    calls: list[Call]
    accesses: dict[int, Access] = field(default_factory=dict)  # by input; with none the step is never tiled
    scratch_bytes: int = 0
    state_bytes: int = 0
    block: int = 1  # a tile ends at a multiple of this, less `warm_up`
    warm_up: int = 0
    reduces: bool = False  # its rows are those of its input, and its output is complete only after the last
    fused: tuple[Node, ...] = ()  # earlier nodes that it computes on the way
    method: str = ""  # the kernel to report, if not the function that it calls

    @property
    def inputs(self) -> tuple[Node, ...]:
        return (*self.fused, self.node)[0].inputs

    @property
    def rows(self) -> int:
        return (self.inputs[0] if self.reduces else self.node).tensor.rows

    @property
    def kernel(self) -> str:
        return self.method or self.calls[0].function

    def whole_blocks(self, end: int) -> int:
        """The first end of a block from `end` on."""
        return -(-(end + self.warm_up) // self.block) * self.block - self.warm_up


Rules: TypeAlias = dict[type[Op], Callable[[Node, Any, CSource], Step]]
