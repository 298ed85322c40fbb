"""Cycles of Cortex-M4 instructions, with memory of no wait states.

From the Cortex-M4 Technical Reference Manual (Arm DDI 0439D): tables 3-1, 3-2 and 7-1, and section 3.3.2.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

import capstone
from capstone import arm

REFILL = 2  # the manual gives 1 to 3
_DIVIDE = 7  # 2 to 12, by the operands


class InstructionKind(Enum):
    INTEGER = auto()
    LOAD = auto()
    STORE = auto()
    TRANSFER = auto()  # several words, or the FPU's: these pipeline with nothing
    FLOAT = auto()
    FLOAT_MAC = auto()
    IF_THEN = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Instruction:
    kind: InstructionKind
    cycles: int  # with no help or hindrance from its neighbours
    size: int
    refill: int  # added if it branches
    addresses: frozenset[str]  # registers that form its address
    sources: frozenset[str]
    results: frozenset[str]


# The first pattern that matches an instruction's name gives its kind and cycles; None is 1 + the words it moves.
_TIMINGS: tuple[tuple[str, InstructionKind, int | None], ...] = (
    ("(ld|st)rd|v(ld|st)r|v?(ldm|stm|push|pop).*", InstructionKind.TRANSFER, None),
    ("ldr.*", InstructionKind.LOAD, 2),
    ("str.*", InstructionKind.STORE, 2),
    ("tb[bh]", InstructionKind.TRANSFER, 3),
    ("[su]div", InstructionKind.INTEGER, _DIVIDE),
    ("vdiv|vsqrt", InstructionKind.FLOAT, 14),
    ("v(n?ml|fn?m)[as]", InstructionKind.FLOAT_MAC, 3),
    ("vadd|vsub|vn?mul|vcvt.*", InstructionKind.FLOAT, 1),
    ("it", InstructionKind.IF_THEN, 1),
    ("v.*|bl?x?|cbn?z|cm[pn]|tst|teq|nop|hint", InstructionKind.OTHER, 1),
    (".*", InstructionKind.INTEGER, 1),
)


def decode(code: bytes, address: int) -> list[Instruction]:
    disassembler = capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_V8)
    disassembler.detail = True
    return [_instruction(found) for found in disassembler.disasm(code, address)]


def cycles_after(previous: Instruction | None, this: Instruction) -> int:
    """The cycles of `this` when it directly follows `previous`; None is a taken branch."""
    if previous is None:
        return this.cycles
    waits_for_address = bool(previous.results & this.addresses)
    if (
        previous.kind is InstructionKind.LOAD
        and this.kind in (InstructionKind.LOAD, InstructionKind.STORE)
        and not waits_for_address
    ):
        return 1
    if previous.kind is InstructionKind.INTEGER and waits_for_address:
        return this.cycles + 1
    if previous.kind in (InstructionKind.FLOAT, InstructionKind.FLOAT_MAC) and previous.results & this.sources:
        return this.cycles + 1
    if this.kind is InstructionKind.IF_THEN and previous.size == 2:
        return 0
    return this.cycles


@cache
def _timing(name: str) -> tuple[InstructionKind, int | None]:
    return next((kind, cycles) for pattern, kind, cycles in _TIMINGS if re.fullmatch(pattern, name))


def _instruction(found: capstone.CsInsn) -> Instruction:
    name = found.insn_name()
    kind, cycles = _timing(name)
    registers = [found.reg_name(operand.reg) for operand in found.operands if operand.type == arm.ARM_OP_REG]
    memory = [operand.mem for operand in found.operands if operand.type == arm.ARM_OP_MEM]
    addresses = {found.reg_name(part) for place in memory for part in (place.base, place.index) if part}
    if re.match("v?(ldm|stm)", name):
        addresses.add(registers.pop(0))
    if cycles is None:
        cycles = 1 + sum(2 if register.startswith("d") else 1 for register in registers)
    elif kind is InstructionKind.STORE and not memory[0].index:
        cycles = 1
    elif name == "vmov" and any(not re.fullmatch(r"[sd]\d+", register) for register in registers):
        cycles = 2  # to or from the core's registers
    results = registers[: 2 if re.fullmatch("[su]m(ull|lal.*|lsld.*|aal)", name) else 1]
    # A multiply-accumulate reads its addend, which is also its result, a cycle late.
    sources = (
        registers[1:]
        if kind in (InstructionKind.FLOAT, InstructionKind.FLOAT_MAC) or name in ("vmov", "vabs", "vneg")
        else registers
    )
    refill = 3 if kind is InstructionKind.LOAD or name.startswith("tb") else REFILL
    return Instruction(kind, cycles, found.size, refill, frozenset(addresses), frozenset(sources), frozenset(results))
