"""A kernel call as the planner sees it: what it reads and writes, and how it can be cut into tiles of rows."""

from dataclasses import dataclass, field

from aar.graph.core import Node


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
    """`code` is C with these gaps: {0}, {1}, ... and {out} for tensors; {first}, {end} and {rows}; {scratch}, {state}.

    An input with an `Access` points at the first row that the tile reads, and {out} at the first that it writes.
    Scratch memory lasts for one call, and state for all tiles.
    """

    node: Node
    inputs: tuple[Node, ...]
    code: str
    accesses: dict[int, Access] = field(default_factory=dict)  # by input; with none the step is never tiled
    scratch_bytes: int = 0
    state_bytes: int = 0
    block: int = 1  # a tile ends at a multiple of this, less `warm_up`
    warm_up: int = 0
    reduces: bool = False  # its rows are those of its input, and its output is complete only after the last
    fused: tuple[Node, ...] = ()  # earlier nodes that it computes on the way
    method: str = ""  # the kernel to report, if not the function that it calls

    @property
    def rows(self) -> int:
        return (self.inputs[0] if self.reduces else self.node).tensor.rows

    @property
    def kernel(self) -> str:
        return self.method or self.code.split("(")[0].split()[-1]

    def whole_blocks(self, end: int) -> int:
        """The first end of a block from `end` on."""
        return -(-(end + self.warm_up) // self.block) * self.block - self.warm_up
