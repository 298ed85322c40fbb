"""Instructions and cycles: from the device's counter where it can tell, and otherwise from Unicorn."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np

from aar.arrays import Array
from aar.hardware.boards import Board
from aar_export.stored import Export
from aar_firmware.build import build_profiled
from aar_host.bench.device import Counter
from aar_host.bench.results import Cost, Count, LayerCost
from aar_host.cycles.trace import TracedCost, Tracer


def median_window(ticks: Array) -> int:
    return int(np.argsort(ticks, kind="stable")[(len(ticks) - 1) // 2])


def is_silicon(board: Board, counter: Counter) -> bool:
    return board.probe_target is not None and counter.counts_cycles


def measure_cost(board: Board, counter: Counter, ticks: Array, trace: Callable[[int], TracedCost] | None) -> Cost:
    """`trace` prices the call of an index, and is None when the code on the device is unknown. It gets the median."""
    instructions = cycles = Count(median=None, source=None)
    if board.emulator == "QEMU" and counter.counts_instructions:  # Renode's counter moves in coarse steps
        instructions = _spread(counter.instructions(ticks), "emulated")
    if trace and (board.target.timings or instructions.median is None):
        cost = trace(median_window(ticks))
        if instructions.median is None:
            instructions = Count(median=cost.instructions, source="emulated")
        if cost.cycles is not None:
            cycles = Count(median=cost.cycles, source="estimated")
    if is_silicon(board, counter):
        cycles = _spread(counter.cycles(ticks), "measured")
    latency_ms = None if cycles.median is None else round(1000 * cycles.median / board.clock_hz, 3)
    return Cost(instructions=instructions, cycles=cycles, latency_ms=latency_ms)


def layer_profile(export: Export, board: Board, window: Array) -> list[LayerCost]:
    with tempfile.TemporaryDirectory() as scratch:
        costs = Tracer(build_profiled(export, board.name, Path(scratch)), board).layer_costs(window)
    total = sum(cost.instructions for cost in costs.values())
    return [
        LayerCost(
            **layer.model_dump(),
            instructions=cost.instructions,
            share=cost.instructions / total,
            instructions_per_mac=cost.instructions / layer.macs if layer.macs else None,
            cycles=cost.cycles,
        )
        for index, layer in enumerate(export.library.layers)
        if (cost := costs.get(index))
    ]


def _spread(counts: Array, source: Literal["measured", "emulated"]) -> Count:
    return Count(median=int(counts[median_window(counts)]), min=int(counts.min()), max=int(counts.max()), source=source)
