"""What a model costs on the emulated boards."""

import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from aar.arrays import Array
from aar.graph.model import Model
from aar.hardware.boards import board_with
from aar.hardware.targets import DEFAULT_CORE
from aar_export.export import write_export
from aar_export.stored import Export, Kernels
from aar_host.bench import bench

M4 = board_with(DEFAULT_CORE).name
WINDOWS = 5


@dataclass(frozen=True)
class Cost:
    instructions: int
    cycles: int  # estimated; 0 on a core whose timings Arm does not publish
    flash: int
    ram: int


def measure(export: Export, board: str = M4) -> Cost:
    result = bench(export, board)
    if result.mismatches:
        sys.exit(f"{export.folder} differs from the reference on {board}")
    figures = result.instructions.median, result.cycles.median, result.flash_bytes.model, result.ram_bytes.model
    return Cost(*(figure or 0 for figure in figures))


def cost_of(model: Model, windows: Array, kernels: Kernels = "tuned", core: str = DEFAULT_CORE) -> Cost:
    """Exported for `core`, and run on it."""
    with tempfile.TemporaryDirectory() as folder:
        export = write_export(model, Path(folder, "export"), windows[:: -(-len(windows) // WINDOWS)], kernels, core)
        return measure(export, board_with(core).name)


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Markdown, with thousands separated."""
    lines = [columns, ["---", *["--:"] * (len(columns) - 1)], *rows]
    return "\n".join(f"| {' | '.join(f'{x:,}' if isinstance(x, int) else str(x) for x in line)} |" for line in lines)
