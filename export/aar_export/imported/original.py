"""A network in another tool's format, as each importer presents it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import prod

from aar.arrays import Array
from aar.graph.core import Tensor
from aar.graph.frontend.names import Names
from aar.graph.frontend.obstacles import Obstacles
from aar.graph.frontend.view import View

MAX_BYTES = 64 << 20  # of its file


@dataclass(frozen=True)
class Original:
    shape: tuple[int, ...]  # of its input, with a batch of 1
    translate: Callable[
        [View, Names, Obstacles], View | None
    ]  # from its input to its output; None only after obstacles
    runtime: str
    run: Callable[[Array], Array]  # in that runtime, from real inputs to real outputs, [n, values]
    input_format: Tensor = field(default_factory=lambda: Tensor(1, 1))
    int8_file: bytes | None = None  # if it is quantised already, and so has TFLite Micro's bytes to match
    notes: list[str] = field(default_factory=list)
    refused: list[tuple[str, str]] = field(default_factory=list)  # obstacles that are known before translation

    @property
    def input(self) -> Tensor:
        """The first long dimension gives the rows, unless it is the last."""
        rows = next((length for length in self.shape[:-1] if length > 1), 1)
        return replace(self.input_format, rows=rows, channels=prod(self.shape) // rows)
