"""Prints a plan as the body of aar_run."""

import numpy as np

from aar.arrays import Array
from aar.graph import ops
from aar.graph.core import Input, Node
from aar_export.c.arena import Buffer
from aar_export.c.loops import Loop
from aar_export.c.plan import Plan
from aar_export.c.source import CSource, c_type, literal
from aar_export.c.steps import Argument, In, Out, Rows, Slot, Step


class Calls:
    """A number that changes from pass to pass is a column of its loop's table."""

    def __init__(self, plan: Plan, source: CSource) -> None:
        self._plan, self._source = plan, source
        self.steps = [step for loop in plan.loops for step in loop.steps]
        self._layers = {step: index for index, step in enumerate(self.steps)}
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
        lines = []
        for call in step.calls:
            arguments = (self._argument(loop, step, argument, call.per_row) for argument in call.arguments)
            lines.append("failed |= " * call.can_fail + self._source.call(call.function, *arguments) + ";")
        return [f"LAYER({self._layers[step]});", *self._slide(step.node, loop.firsts(step)), *lines]

    def _argument(self, loop: Loop, step: Step, argument: Argument, per_row: int) -> str:
        first, end = loop.firsts(step), loop.ends[step]
        match argument:
            case In(index):
                row = self._first_read(loop, step, index) if index in step.accesses else None
                return self.tensor(step.inputs[index], row)
            case Out(channel):
                pointer = self.tensor(step.node, None if step.reduces else first)
                return pointer if channel is None else f"{pointer} + {channel}"
            case Rows(times):
                return self._number((end - first) * per_row) + ("" if times is None else f" * {times}")
            case Slot.SCRATCH | Slot.STATE:
                return self.memory((self._plan.state if argument is Slot.STATE else self._plan.scratch)[step])
            case Slot():
                return self._number((first if argument is Slot.FIRST else end) * per_row)
        return argument if isinstance(argument, str) else literal(argument)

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
        return [self._source.call("aar_copy", start, f"{start} + {dropped} * {node.tensor.channels}", size) + ";"]

    def _number(self, values: Array) -> str:
        if (values == values[0]).all():
            return str(values[0])
        return f"tile[{self._columns.setdefault(tuple(values), len(self._columns))}]"

    def _for(self) -> str:
        table = np.array(list(self._columns)).T
        table = table.astype(np.min_scalar_type(table.max()))
        name, element = self._source.array("tiles", table), c_type(table.dtype.name)
        return f"for (const {element} *tile = {name}; tile != {name} + {table.size}; tile += {table.shape[1]}) {{"
