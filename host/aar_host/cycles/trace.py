"""Runs `aar_run` in Unicorn, and counts how often each block of code follows each other."""

from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import TypeAlias

from unicorn import arm_const as arm
from unicorn import unicorn_const as uc
from unicorn.unicorn_py3.unicorn import Uc, UcError

from aar.arrays import Array
from aar.errors import ToolError
from aar.hardware.boards import Board
from aar_firmware.image import Image
from aar_host.cycles.timings import Instruction, cycles_after, decode

_CPUS = {
    "cortex-m0plus": arm.UC_CPU_ARM_CORTEX_M0,
    "cortex-m4": arm.UC_CPU_ARM_CORTEX_M4,
    "cortex-m7": arm.UC_CPU_ARM_CORTEX_M7,
    "cortex-m33": arm.UC_CPU_ARM_CORTEX_M33,
}
_CALLER = 0x3000_0000  # free on every board: the return address, then the window and the answer
_CALLER_BYTES = 4 << 20
_OUTSIDE_LAYERS = -1

_Block: TypeAlias = tuple[int, int]  # address and size
_Edges: TypeAlias = Counter[tuple[_Block | None, _Block]]


@dataclass(frozen=True)
class TracedCost:
    instructions: int
    cycles: int | None  # estimated; None where Arm publishes no timings


def can_trace(board: Board) -> bool:
    return board.target.cpu in _CPUS


class Tracer:
    """Prices calls of the model in `image`."""

    def __init__(self, image: Image, board: Board) -> None:
        self._image, self._board = image, board
        self._decoded = cache(self._decode)
        self._core = core = Uc(uc.UC_ARCH_ARM, uc.UC_MODE_THUMB)
        core.ctl_set_cpu_model(_CPUS[str(board.target.cpu)])
        for region in (board.flash, board.ram):
            core.mem_map(region.start, region.size)
        core.mem_map(_CALLER, _CALLER_BYTES)
        for address, contents in image.sections:
            core.mem_write(address, contents)

    def cost(self, window: Array, label_only: bool = False) -> TracedCost:
        return self._price(self._run(window, label_only)[_OUTSIDE_LAYERS])

    def layer_costs(self, window: Array) -> dict[int, TracedCost]:
        """By the index of the layer, for an image that was built with AAR_PROFILE."""
        layers = self._run(window, label_only=False)
        return {layer: self._price(edges) for layer, edges in layers.items() if layer != _OUTSIDE_LAYERS}

    def _run(self, window: Array, label_only: bool) -> dict[int, _Edges]:
        core, symbols = self._core, self._image.symbols
        marker = symbols.get("aar_profile", -1) & ~1
        edges: _Edges = Counter()
        layers = {_OUTSIDE_LAYERS: edges}
        previous: _Block | None = None

        def on_block(_core: Uc, address: int, size: int, _data: None) -> None:
            nonlocal edges, previous
            if address == marker:
                layer = core.reg_read(arm.UC_ARM_REG_R0)
                edges = layers.setdefault(layer - (layer >> 31 << 32), Counter())
            block = address, size
            edges[previous, block] += 1
            previous = block

        core.mem_write(_CALLER + 8, window.tobytes())
        core.reg_write(arm.UC_ARM_REG_R0, _CALLER + 8)
        core.reg_write(arm.UC_ARM_REG_R1, 0 if label_only else _CALLER + _CALLER_BYTES // 2)
        core.reg_write(arm.UC_ARM_REG_SP, symbols["stack_top"])
        core.reg_write(arm.UC_ARM_REG_LR, _CALLER | 1)
        hook = core.hook_add(uc.UC_HOOK_BLOCK, on_block)
        try:
            core.emu_start(symbols["aar_run"] | 1, _CALLER)
        except UcError as error:
            raise ToolError(f"Unicorn stopped at 0x{core.reg_read(arm.UC_ARM_REG_PC):08x}: {error}") from error
        finally:
            core.hook_del(hook)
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
        code = decode(bytes(self._core.mem_read(address, size)), address)
        if sum(instruction.size for instruction in code) != size:
            raise ToolError(f"capstone cannot decode the code at 0x{address:08x}")
        return code
