"""Runs the model in Unicorn, and counts how often each block of code follows each other."""

from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import TypeAlias

from unicorn import unicorn_const as uc

from aar.arrays import Array
from aar.errors import ToolError
from aar.hardware.boards import Board
from aar_firmware.image import Image
from aar_host.cycles.timings import Instruction, cycles_after, decode
from aar_host.emulators.unicorn import Processor, signed

_OUTSIDE_LAYERS = -1

_Block: TypeAlias = tuple[int, int]  # address and size
_Edges: TypeAlias = Counter[tuple[_Block | None, _Block]]


@dataclass(frozen=True)
class TracedCost:
    instructions: int
    cycles: int | None  # estimated; None where Arm publishes no timings


class Tracer:
    """Prices calls of the model in `image`."""

    def __init__(self, image: Image, board: Board) -> None:
        self._image, self._board = image, board
        self._decoded = cache(self._decode)
        self._processor = Processor(image, board)

    def cost(self, window: Array, label_only: bool = False) -> TracedCost:
        """Of the image's entry, which is aar_run."""
        return self._price(self._run(window, label_only)[_OUTSIDE_LAYERS])

    def step_cost(self, step: str, state: bytes, window: Array, label_only: bool = False) -> TracedCost:
        """Of the aar_step whose symbol is `step`, from this `state`."""
        return self._price(self._run(window, label_only, (self._image.symbols[step], state))[_OUTSIDE_LAYERS])

    def layer_costs(self, window: Array) -> dict[int, TracedCost]:
        """By the index of the layer, for an image that was built with AAR_PROFILE."""
        layers = self._run(window, label_only=False)
        return {layer: self._price(edges) for layer, edges in layers.items() if layer != _OUTSIDE_LAYERS}

    def _run(self, window: Array, label_only: bool, step: tuple[int, bytes] | None = None) -> dict[int, _Edges]:
        processor = self._processor
        marker = self._image.symbols.get("aar_profile", -1) & ~1
        edges: _Edges = Counter()
        layers = {_OUTSIDE_LAYERS: edges}
        previous: _Block | None = None

        def on_block(_unicorn: object, address: int, size: int, _data: None) -> None:
            nonlocal edges, previous
            if address == marker:
                edges = layers.setdefault(signed(processor.arguments[0]), Counter())
            block = address, size
            edges[previous, block] += 1
            previous = block

        arguments = processor.buffer(0, window.tobytes()), 0 if label_only else processor.buffer(1)
        hook = processor.unicorn.hook_add(uc.UC_HOOK_BLOCK, on_block)
        try:
            if step:
                processor.call(step[0], processor.buffer(2, step[1]), *arguments)
            else:
                processor.call(self._image.entry, *arguments)
        finally:
            processor.unicorn.hook_del(hook)
        return layers

    def _price(self, edges: _Edges) -> TracedCost:
        instructions = sum(count * len(self._decoded(block)) for (_, block), count in edges.items())
        if self._board.target.timings is None:
            return TracedCost(instructions, None)
        return TracedCost(instructions, sum(count * self._cycles(*edge) for edge, count in edges.items()))

    def _cycles(self, before: _Block | None, block: _Block) -> int:
        """Of `block`, with the refill after a branch into it."""
        last = self._decoded(before)[-1] if before else None
        branched = before is not None and sum(before) != block[0]
        refill = last.refill if last and branched else 0
        code = self._decoded(block)
        first = cycles_after(None if branched else last, code[0])
        return refill + first + sum(cycles_after(previous, this) for previous, this in pairwise(code))

    def _decode(self, block: _Block) -> list[Instruction]:
        address, size = block
        code = decode(self._processor.read(address, size), address)
        if sum(instruction.size for instruction in code) != size:
            raise ToolError(f"capstone cannot decode the code at 0x{address:08x}")
        return code
