"""Prints a plan as the body of aar_run."""

import numpy as np

from aar.arrays import Array
from aar.graph import ops
from aar.graph.core import Input, Node
from aar_export.c.arena import Buffer
from aar_export.c.loops import Loop
from aar_export.c.plan import Plan
from aar_export.c.source import CSource, c_type
from aar_export.c.steps import Step


class Calls:
    """A number that changes from pass to pass is a column of its loop's table."""

    def __init__(self, plan: Plan, source: CSource) -> None:
        self._plan, self._source = plan, source
        self.steps = [step for loop in plan.loops for step in loop.steps]
        self._columns: dict[tuple[int, ...], int] = {}

    def lines(self) -> list[str]:
        lines = []
        for loop in self._plan.loops:
            self._columns = {}
            body = [line for step in loop.steps for line in self._step(loop, step)]
            lines += [self._for(), *(f"    {line}" for line in body), "}"] if self._columns else body
        return lines

    def tensor(self, node: Node, row: Array | None = None) -> str:
        """A pointer to a row of `node`, or to its start."""
        stored = self._plan.storage[node]
        if isinstance(stored.op, Input):
            base = "window"
        elif isinstance(stored.op, ops.Constant):
            base = self._source.array("constant", stored.op.values)
        else:
            base = f"AT({c_type(node.tensor.dtype)}, {self._plan.tensors[stored].offset})"
        if row is None or not (row := row - self._plan.held_from.get(node, 0)).any():
            return base
        return f"{base} + {self._number(row)} * {node.tensor.channels}".removesuffix(" * 1")

    @staticmethod
    def memory(buffer: Buffer) -> str:
        return f"AT(void, {buffer.offset})" if buffer.size else "NULL"

    def _step(self, loop: Loop, step: Step) -> list[str]:
        first, end = loop.firsts(step), loop.ends[step]
        numbers = {"first": first, "end": end, "rows": end - first}
        inputs = [
            self.tensor(source, self._first_read(loop, step, i) if i in step.accesses else None)
            for i, source in enumerate(step.inputs)
        ]
        code = step.code.format(
            *inputs,
            out=self.tensor(step.node, None if step.reduces else first),
            scratch=self.memory(self._plan.scratch[step]),
            state=self.memory(self._plan.state[step]),
            **{key: self._number(values) for key, values in numbers.items() if f"{{{key}}}" in step.code},
        )
        return [f"LAYER({self.steps.index(step)});", *self._slide(step.node, first), *code.splitlines()]

    @staticmethod
    def _first_read(loop: Loop, step: Step, index: int) -> Array:
        """A step that has finished, or reads only padding, still gets a pointer into its input."""
        made = [loop.ends[other] for other in loop.steps if other.node is step.inputs[index]]
        return np.minimum(loop.reads_from(step, index), made[0] if made else step.inputs[index].tensor.rows)

    def _slide(self, node: Node, first: Array) -> list[str]:
        """Move the rows that are still needed to the start of their buffer."""
        held = self._plan.held_from.get(node)
        if held is None or not (kept := first - held).any():
            return []
        self._source.use("aar_copy")
        start = self.tensor(node)
        dropped = self._number(np.diff(held, prepend=0))
        size = f"{self._number(kept)} * {node.tensor.row_bytes}"
        return [f"aar_copy({start}, {start} + {dropped} * {node.tensor.channels}, {size});"]

    def _number(self, values: Array) -> str:
        if (values == values[0]).all():
            return str(values[0])
        return f"tile[{self._columns.setdefault(tuple(values), len(self._columns))}]"

    def _for(self) -> str:
        table = np.array(list(self._columns)).T
        table = table.astype(np.min_scalar_type(table.max()))
        name, element = self._source.array("tiles", table), c_type(table.dtype.name)
        return f"for (const {element} *tile = {name}; tile != {name} + {table.size}; tile += {table.shape[1]}) {{"
