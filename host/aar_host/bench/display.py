"""Results, laid out for a person."""

from collections import defaultdict

from rich.console import RenderableType
from rich.table import Table

from aar.io.command import new_table
from aar_host.bench.results import BenchResult, Cost, Count, LayerCost
from aar_host.collar.display import battery_tables
from aar_host.emulators import UNICORN


def bench_tables(result: BenchResult) -> list[RenderableType]:
    where = f"{result.board} ({result.core}, {'emulated' if result.emulated else 'hardware'})"
    origin = ("seeded random " if result.imported else "synthetic ") * result.synthetic + "held-out " * result.held_out
    rule = f"with the vector within {result.tolerance}" if result.tolerance else "byte for byte"
    shown: list[RenderableType] = [
        f"{where}: {result.mismatches:,} mismatches in {result.windows:,} {origin}windows, compared {rule}",
        *(f"  window {mismatch.window}: wrong {', '.join(mismatch.parts)}" for mismatch in result.first_mismatches),
    ]
    if result.decisions:
        shown.append(f"That covers {result.decisions:,} decisions of aar_step, and its state after each window.")
    shown += _provenance(result)
    if result.tolerance and result.label_agreement is not None:
        shown.append(f"The label is the reference's in {result.label_agreement:.1%} of windows.")
    if result.retries and not result.emulated:
        shown.append(f"{result.retries:,} requests were sent again.")
    shown += [_cost_table(result), _memory_table(result), _payload_table(result)]
    if result.flash_bytes.model is None:
        shown.append("The device holds another build of this model, so figures that need its ELF file are left out.")
    if result.battery:
        shown += battery_tables(result.battery)
    if result.profile:
        shown += _profile_tables(result.profile)
    return shown


def _provenance(result: BenchResult) -> list[str]:
    lines = [f"Compiled by {result.compiler}."] if result.compiler else []
    if result.emulator == UNICORN:
        lines.append("Unicorn ran the model's code from the ELF file, not the board's start-up or drivers.")
    elif result.emulator:
        lines.append(f"{result.emulator} ran the whole firmware, from reset.")
    if result.tuned_for not in (None, result.core):
        lines.append(f"It is tuned for {result.tuned_for}; aar-export --core {result.core} may be faster.")
    return lines


def _cost_table(result: BenchResult) -> Table:
    table = new_table("Median step" if result.state_bytes else "Median window", "Full answer", "Label only")
    calls: list[Cost] = [result, result.label_only]
    table.add_row(_sourced("Instructions", result.instructions), *(_number(c.instructions.median) for c in calls))
    if result.cycles.median is not None:
        table.add_row(_sourced("Cycles", result.cycles), *(_number(call.cycles.median) for call in calls))
        latency = _sourced(f"ms at {result.clock_hz / 1e6:g} MHz", result.cycles)
        table.add_row(latency, *(_number(call.latency_ms, ".2f") for call in calls))
    return table


def _memory_table(result: BenchResult) -> Table:
    table = new_table("Bytes", "Model", "Whole firmware")
    for name, size in (
        ("Flash", result.flash_bytes),
        ("RAM, with state and stack" if result.state_bytes else "RAM, with stack", result.ram_bytes),
    ):
        table.add_row(name, _number(size.model), _number(size.total))
    return table


def _payload_table(result: BenchResult) -> Table:
    table = new_table("Payload", "Raw window", "Features", "Label")
    payload = result.payload_bytes
    table.add_row("Bytes", *map(_number, (payload.window, payload.features, payload.label)))
    return table


def _profile_tables(layers: list[LayerCost]) -> list[Table]:
    """Each layer in its turn, and then the kernels, the costliest first."""
    figures = ("Instructions", "Share", "Per MAC", "Est. cycles")
    by_layer, by_kernel = new_table("Layer", *figures), new_table("Kernel", *figures)
    groups = defaultdict(list)
    for layer in layers:
        by_layer.add_row(layer.name, *_profile_cells([layer]))
        groups[layer.kernel].append(layer)
    for kernel in sorted(groups, key=lambda kernel: -sum(layer.share for layer in groups[kernel])):
        by_kernel.add_row(kernel, *_profile_cells(groups[kernel]))
    return [by_layer, by_kernel]


def _profile_cells(layers: list[LayerCost]) -> list[str]:
    instructions, macs = sum(layer.instructions for layer in layers), sum(layer.macs for layer in layers)
    return [
        _number(instructions),
        f"{sum(layer.share for layer in layers):.1%}",
        _number(instructions / macs if macs else None, ".2f"),
        _number(sum(layer.cycles or 0 for layer in layers) or None),
    ]


def _sourced(name: str, count: Count) -> str:
    return f"{name} ({count.source})" if count.source else name


def _number(value: float | None, style: str = "") -> str:
    return "-" if value is None else f"{value:,{style}}"
