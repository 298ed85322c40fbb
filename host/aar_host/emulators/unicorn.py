"""A firmware's code in Unicorn, inside this process. There is a processor and memory, and no peripheral."""

import struct
import threading

from unicorn import arm_const as arm
from unicorn import unicorn_const as uc
from unicorn.unicorn_py3.unicorn import Uc, UcError

from aar.errors import DeviceError
from aar.hardware.boards import Board
from aar_firmware.image import Image
from aar_host.link import PATIENCE_S
from aar_host.link.frames import Frame, FrameKind

_CPUS = {
    "cortex-m0plus": arm.UC_CPU_ARM_CORTEX_M0,
    "cortex-m4": arm.UC_CPU_ARM_CORTEX_M4,
    "cortex-m7": arm.UC_CPU_ARM_CORTEX_M7,
    "cortex-m33": arm.UC_CPU_ARM_CORTEX_M33,
}
_ARGUMENTS = (arm.UC_ARM_REG_R0, arm.UC_ARM_REG_R1, arm.UC_ARM_REG_R2, arm.UC_ARM_REG_R3)
_CALLER = 0x3000_0000  # free on every board: the address that a call returns to, and then its buffers
_BUFFER_BYTES = 2 << 20
_BUFFERS = 3
_CALL_PATIENCE_S = 600.0  # with a hook on each block, a large model takes many seconds
_RETURN_ZERO = bytes.fromhex("0020 7047")  # movs r0, #0; bx lr
_C_FRAME = struct.Struct("<BxxxIII")  # frame.h's: kind, sequence, the body's address and its length


def has_cpu(board: Board) -> bool:
    """Unicorn has no Cortex-M55."""
    return board.target.cpu in _CPUS


class Processor:
    """Holds `image` as it is when main starts. It stops on reaching any function of `stops`."""

    def __init__(self, image: Image, board: Board, stops: tuple[str, ...] = ()) -> None:
        self.image = image
        self.unicorn = unicorn = Uc(uc.UC_ARCH_ARM, uc.UC_MODE_THUMB)  # UC_MODE_MCLASS would force an M33
        unicorn.ctl_set_cpu_model(_CPUS[str(board.target.cpu)])
        unicorn.mem_map(board.flash.start, board.flash.size, uc.UC_PROT_READ | uc.UC_PROT_EXEC)
        unicorn.mem_map(board.ram.start, board.ram.size)
        unicorn.mem_map(_CALLER, (1 + _BUFFERS) * _BUFFER_BYTES)
        for address, contents in image.sections:
            unicorn.mem_write(address, contents)
        self._stops = [_CALLER, *(image.address(name) for name in stops)]
        unicorn.ctl_exits_enabled(True)
        unicorn.ctl_set_exits(self._stops)

    @property
    def arguments(self) -> list[int]:
        return [self.unicorn.reg_read(register) for register in _ARGUMENTS]

    def buffer(self, index: int, contents: bytes = b"") -> int:
        """The address of one of the caller's buffers, which now starts with `contents`."""
        address = _CALLER + (1 + index) * _BUFFER_BYTES
        self.unicorn.mem_write(address, contents)
        return address

    def read(self, address: int, count: int) -> bytes:
        return bytes(self.unicorn.mem_read(address, count)) if count else b""

    def call(self, function: int, *arguments: int) -> int:
        """Run the function at this address on an empty stack, and return its int32_t."""
        for register, value in zip(_ARGUMENTS, arguments, strict=False):
            self.unicorn.reg_write(register, value)
        self.unicorn.reg_write(arm.UC_ARM_REG_SP, self.image.symbols["stack_top"])
        self.unicorn.reg_write(arm.UC_ARM_REG_LR, _CALLER | 1)
        self._run(function, _CALL_PATIENCE_S)
        return signed(self.arguments[0])

    def resume(self, result: int, patience_s: float | None = None) -> None:
        """Return `result` from the function that it stopped at, and run to the next stop."""
        self.unicorn.reg_write(arm.UC_ARM_REG_R0, result)
        self._run(self.unicorn.reg_read(arm.UC_ARM_REG_LR), patience_s)

    def _run(self, address: int, patience_s: float | None) -> None:
        watchdog = threading.Timer(patience_s or 0, self.unicorn.emu_stop)  # Unicorn's own timeout keeps a core busy
        if patience_s:
            watchdog.start()
        try:
            self.unicorn.emu_start(address | 1, 0)
        except UcError as error:
            overflowed = self.unicorn.reg_read(arm.UC_ARM_REG_SP) < self.image.symbols.get("stack_bottom", 0) + 64
            cause = "its stack overflowed" if overflowed else error
            raise DeviceError(f"the device had a hard fault: {cause}, {self._place()}") from error
        finally:
            watchdog.cancel()
        if self.unicorn.reg_read(arm.UC_ARM_REG_PC) not in self._stops:
            raise DeviceError(f"the device did not answer in {patience_s:.0f} s, and was {self._place()}")

    def _place(self) -> str:
        pc = self.unicorn.reg_read(arm.UC_ARM_REG_PC)
        return f"near pc 0x{pc:08x}, in {self.image.function_at(pc) or 'no function'}"


class InProcessLink:
    """The bench application from its main, with no start-up code or driver.

    It is stopped where it would parse a byte, handed a whole request, and stopped where it would send the reply.
    """

    retries = 0

    def __init__(self, image: Image, board: Board) -> None:
        self._processor = processor = Processor(image, board, stops=("frame_parse", "frame_send"))
        self._sequence = 0
        for driver in ("board_read", "board_ticks"):
            processor.unicorn.mem_write(image.address(driver), _RETURN_ZERO)
        processor.call(image.address("main"))

    def request(self, kind: FrameKind, body: bytes = b"", patience_s: float = PATIENCE_S) -> Frame:
        processor = self._processor
        self._sequence += 1
        _parser, _byte, found, _ = processor.arguments
        processor.unicorn.mem_write(found, _C_FRAME.pack(kind, self._sequence, processor.buffer(0, body), len(body)))
        processor.resume(True, None if kind is FrameKind.LOAD else patience_s)  # a load is quicker than a watchdog
        reply_kind, sequence, address, length = processor.arguments
        reply = Frame(reply_kind, sequence, processor.read(address, length))
        processor.resume(0)
        return reply


def signed(register: int) -> int:
    return register - (register >> 31 << 32)
