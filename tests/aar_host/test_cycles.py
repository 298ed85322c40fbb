"""The cycle estimate against the tables and the worked examples of the Cortex-M4 Technical Reference Manual."""

import numpy as np
import pytest

from aar.hardware.boards import BOARDS
from aar_firmware.image import Image
from aar_firmware.toolchain import find_toolchain
from aar_host.cycles.timings import REFILL
from aar_host.cycles.trace import Tracer

BOARD = BOARDS["mps2-an386"]
RETURN = 1  # its refill is the caller's

CASES = {
    "smlal r2, r3, r0, r1; mla r2, r0, r1, r2; smlad r2, r0, r1, r2": 3,
    "ldr r2, [r0]": 2,
    "ldr r2, [r0]; ldr r3, [r1]": 3,
    "ldr r2, [r0]; ldrb r3, [r1]; ldrsh r2, [r1, #4]": 4,
    "ldr r2, [r0]; adds r3, #1; ldr r3, [r1]": 5,
    "ldr r2, [r0]; str r2, [r1, #20]": 3,
    "str r0, [r1]; ldr r2, [r1]; ldr r3, [r2]": 1 + 2 + 2,  # a loaded address ends the pipelining
    "movs r2, #0; nop; str r3, [r1, r2]": 1 + 1 + 2,
    "adds r0, #4; ldr r2, [r0]": 1 + 3,
    "ldr r2, [r0], #4; ldr r3, [r0], #4": 3,
    "ldrd r2, r3, [r0]; ldr r2, [r0]": 3 + 2,
    "ldm r0, {r1, r2, r3}": 4,
    "ldmia r0!, {r1, r2, r3, r12}": 5,
    "push {r4, r5, r6}; pop {r4, r5, r6}": 8,
    "vpush {d8, d9}; vpop {d8, d9}": 10,
    "vldmia r0!, {s0, s1, s2}; vldr s0, [r0]; vstr d0, [r1]": 4 + 2 + 3,
    "vadd.f32 s0, s1, s2; vadd.f32 s3, s1, s2": 2,
    "vadd.f32 s0, s1, s2; vmul.f32 s3, s0, s2": 3,
    "vmul.f32 s0, s1, s2; vfma.f32 s0, s3, s4": 4,
    "vdiv.f32 s0, s1, s2; vsqrt.f32 s3, s4": 28,
    "vmov s0, r0; vmov.f32 s1, s2": 3,
    "cmp r0, #0; it ne; movne r2, #1": 2,
    "cmp.w r0, #0; ite ne; movne r2, #1; moveq r2, #2": 4,
    "movs r2, #10; 1: subs r2, #1; bne 1b": 1 + 10 * 2 + 9 * REFILL,
    "push {lr}; bl 1f; b 2f; 1: bx lr; 2: pop {lr}": 2 + 3 * (1 + REFILL) + 2,
    ".rept 700; ldr r2, [r0]; .endr": 701,  # across Unicorn's blocks
}


@pytest.mark.parametrize(("code", "cycles"), CASES.items())
def test_cycles(tmp_path, code, cycles):
    source = f".syntax unified; .global aar_run; .thumb_func; aar_run: {code}; bx lr\n"
    toolchain = find_toolchain()
    toolchain.run([*BOARD.target.flags, "-x", "assembler", "-c", "-", "-o", "code.o"], tmp_path, source.encode())
    options = ["--entry=aar_run", "-Ttext=0x100", "--defsym=stack_top=0x20001000", "--output=code.elf"]
    toolchain.link(BOARD.target, ["code.o"], options, tmp_path)
    tracer = Tracer(Image((tmp_path / "code.elf").read_bytes()), BOARD)
    assert tracer.cost(np.zeros(8, np.int16)).cycles == cycles + RETURN
