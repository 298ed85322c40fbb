"""Groups steps into loops over tiles of rows, so that a tensor between them is never stored whole."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aar.arrays import Array
from aar.graph.core import Node
from aar_export.c.steps import Access, Step


@dataclass(frozen=True, eq=False)
class Loop:
    """Steps in order. Only the last one's output outlives the loop."""

    steps: tuple[Step, ...]
    tile: int  # rows, of the step that has most

    @cached_property
    def ends(self) -> dict[Step, Array]:
        """The rows that each step has done after each pass.

        The last step starts late, so that those before it get ahead a tile at a time and not in one large first tile.
        """
        last = self.steps[-1]
        if len(self.steps) == 1:
            return {last: np.array([last.rows])}
        tile = max(1, self.tile * last.rows // max(step.rows for step in self.steps))
        goal = 0
        while any(self._needed(goal).values()):
            goal -= tile
        passes = [self._needed(goal + tile)]
        while passes[-1][last] < last.rows:
            goal += tile
            if (needed := self._needed(goal + tile)) != passes[-1]:
                passes.append(needed)
        return {step: np.array([done[step] for done in passes]) for step in self.steps}

    @property
    def passes(self) -> int:
        return len(self.ends[self.steps[-1]])

    def firsts(self, step: Step) -> Array:
        return np.concatenate([[0], self.ends[step][:-1]]).astype(int)

    def reads_from(self, step: Step, index: int) -> Array:
        """The first row of an input that the step reads in each pass."""
        access = step.accesses[index]
        rows: Array = np.maximum(self.firsts(step) * access.stride - access.padding, 0)
        return rows

    def oldest_needed(self, node: Node) -> Array:
        """For each pass, the first row of `node` that it or a later one reads."""
        readers = [self.reads_from(step, i) for step in self.steps for i in step.accesses if step.inputs[i] is node]
        rows: Array = np.min(readers, axis=0)
        return rows

    def _needed(self, goal: int) -> dict[Step, int]:
        wanted = {self.steps[-1].node: goal}
        done = {}
        for step in reversed(self.steps):
            end = step.whole_blocks(min(wanted[step.node], step.rows))
            done[step] = max(0, min(end, step.rows))
            for index, access in step.accesses.items():
                source = step.inputs[index]
                wanted[source] = max(wanted.get(source, access.stop(end)), access.stop(end))
        # A step that works row for row takes all that has been made for it, so that no rows are left to move.
        made: dict[Node, int] = {}
        for step in self.steps:
            if step.block == 1 and set(step.accesses.values()) == {Access()}:
                done[step] = min((made[source] for source in step.inputs if source in made), default=done[step])
            made[step.node] = done[step]
        return done


def group(steps: list[Step], storage: dict[Node, Node], output: Node, tile: int, backwards: bool) -> list[Loop]:
    """Loops in an order in which they can run. `storage` gives the node whose memory a reshape shares."""
    readers: dict[Node, list[tuple[Step, int]]] = {step.node: [] for step in steps}
    last_of: dict[Step, Step] = {}
    for step in steps:
        for index, source in enumerate(step.inputs):
            readers.setdefault(storage[source], []).append((step, index))
    for step in reversed(steps):
        uses = readers[step.node]
        loops = {last_of[reader] for reader, _ in uses}
        by_rows = all(index in reader.accesses and reader.inputs[index] is step.node for reader, index in uses)
        joins = by_rows and len(loops) == 1 and _streams(step, tile) and step.node is not storage[output]
        last_of[step] = loops.pop() if joins else step
    loops_by_output = {
        last.node: Loop(tuple(step for step in steps if last_of[step] is last), tile) for last in last_of.values()
    }
    return _ordered(loops_by_output, storage, output, backwards)


def _streams(step: Step, tile: int) -> bool:
    """A step that needs a long input whole ends its loop, so that the input can be freed."""
    whole = [source for index, source in enumerate(step.inputs) if index not in step.accesses]
    long_enough = step.rows > tile // 4
    return bool(step.accesses) and not step.reduces and long_enough and all(n.tensor.rows == 1 for n in whole)


def _ordered(loops: dict[Node, Loop], storage: dict[Node, Node], output: Node, backwards: bool) -> list[Loop]:
    """Depth first, so that a loop runs just before the first that needs it. `backwards` takes the last input first."""
    ordered: dict[Loop, None] = {}
    path = [loops[storage[output]]] if storage[output] in loops else []
    while path:
        sources = [loops.get(storage[source]) for step in path[-1].steps for source in step.inputs]
        if backwards:
            sources.reverse()
        if needed := next((loop for loop in sources if loop and loop is not path[-1] and loop not in ordered), None):
            path.append(needed)
        else:
            ordered[path.pop()] = None
    return list(ordered)
