"""Decides the order of the calls, their tiles, and where every tensor lies."""

from dataclasses import dataclass, field, replace

import numpy as np

from aar.arrays import Array
from aar.graph import ops
from aar.graph.core import Graph, Input, Node
from aar_export.c.arena import Buffer, place
from aar_export.c.loops import Loop, group
from aar_export.c.steps import Step

# A larger tile saves a little time, so it is taken if it costs only a little memory.
# The last is no tiling at all: a short, deep network can need more for its layers' overlaps than for whole tensors.
_TILES = (24, 12, 6, 1 << 24)
_SLACK_BYTES, _SLACK_SHARE = 1024, 1.05


@dataclass
class Plan:
    """A tensor inside a loop has a sliding buffer: in each pass it holds the rows from `held_from` on."""

    loops: list[Loop]
    storage: dict[Node, Node]
    head_scratch: Buffer
    tensors: dict[Node, Buffer] = field(default_factory=dict)
    held_from: dict[Node, Array] = field(default_factory=dict)
    scratch: dict[Step, Buffer] = field(default_factory=dict)
    state: dict[Step, Buffer] = field(default_factory=dict)
    arena_bytes: int = 0


def with_window_converted_for_each_reader(graph: Graph) -> Graph:
    """A large converted window that several branches share would have to be stored. Converting it again is cheap."""

    def copy(source: Node) -> Node:
        converts_window = isinstance(source.op, ops.Convert) and isinstance(source.inputs[0].op, Input)
        return (
            replace(source)
            if converts_window and source.tensor.rows * source.tensor.row_bytes > _SLACK_BYTES
            else source
        )

    return graph.rewrite(lambda node, inputs: replace(node, inputs=tuple(map(copy, inputs))))


def make_plan(graph: Graph, steps: list[Step], head_scratch_bytes: int, max_bytes: int | None = None) -> Plan:
    """The plan with the largest tile whose arena is near the smallest, and within `max_bytes` if any is."""

    def smaller(tile: int) -> Plan:
        """A branch's result waits in memory through the later branches, so their order matters."""
        both = (_with_tile(graph, steps, head_scratch_bytes, tile, backwards) for backwards in (False, True))
        return min(both, key=lambda plan: plan.arena_bytes)

    plans = [smaller(tile) for tile in _TILES]
    least = min(plan.arena_bytes for plan in plans)
    allowed = least * _SLACK_SHARE + _SLACK_BYTES
    allowed = allowed if max_bytes is None else max(least, min(allowed, max_bytes))
    return next(plan for plan in plans if plan.arena_bytes <= allowed)


def _with_tile(graph: Graph, steps: list[Step], head_scratch_bytes: int, tile: int, backwards: bool) -> Plan:
    storage: dict[Node, Node] = {}
    for node in graph.nodes:
        storage[node] = storage[node.inputs[0]] if isinstance(node.op, ops.Reshape) else node
    finish = len(steps)
    plan = Plan(
        group(steps, storage, graph.output, tile, backwards), storage, Buffer(head_scratch_bytes, finish, finish)
    )
    last_reader = {storage[n]: loop for loop in plan.loops for step in loop.steps for n in step.inputs}
    last_reader.pop(storage[graph.output], None)
    start = 0
    for loop in plan.loops:
        _add_loop(plan, loop, start, [node for node, reader in last_reader.items() if reader is loop])
        start += len(loop.steps)
    if output := plan.tensors.get(storage[graph.output]):
        output.keep(finish, finish)
    buffers = dict.fromkeys([*plan.tensors.values(), *plan.scratch.values(), *plan.state.values(), plan.head_scratch])
    plan.arena_bytes = place([buffer for buffer in buffers if buffer.size])
    return plan


def _add_loop(plan: Plan, loop: Loop, start: int, dying: list[Node]) -> None:
    stop = start + len(loop.steps) - 1
    inner = {step.node for step in loop.steps[:-1]}
    for call, step in enumerate(loop.steps, start):
        throughout = (start, stop) if loop.passes > 1 else (call, call)
        plan.scratch[step] = Buffer(step.scratch_bytes, call, call)
        plan.state[step] = Buffer(step.state_bytes, *throughout)
        for source in step.inputs:
            if buffer := plan.tensors.get(plan.storage[source]):
                buffer.keep(*((call, call) if source in inner else throughout))
        tensor = step.node.tensor
        if step.node in inner:
            held = plan.held_from[step.node] = np.minimum(loop.oldest_needed(step.node), loop.firsts(step))
            carries = (held < loop.firsts(step)).any()
            size = int((loop.ends[step] - held).max()) * tensor.row_bytes
            plan.tensors[step.node] = Buffer(size, *(throughout if carries else (call, call)))
        else:
            stored = (n for n in dying if n in plan.tensors and n not in inner)
            reused = (plan.tensors[n] for n in stored if _overwrites(plan, loop, n))
            plan.tensors[step.node] = next(reused, Buffer(tensor.rows * tensor.row_bytes, *throughout))


def _overwrites(plan: Plan, loop: Loop, node: Node) -> bool:
    """Whether the loop's output can replace `node` as it goes: it writes only rows that nothing will read again."""
    last = loop.steps[-1]
    same_size = (node.tensor.rows, node.tensor.row_bytes) == (last.node.tensor.rows, last.node.tensor.row_bytes)
    reads = [(step, i) for step in loop.steps for i, source in enumerate(step.inputs) if plan.storage[source] is node]
    by_rows = all(step is not last and i in step.accesses and step.inputs[i] is node for step, i in reads)
    return same_size and by_rows and bool((loop.ends[last][:-1] <= loop.oldest_needed(node)[1:]).all())
