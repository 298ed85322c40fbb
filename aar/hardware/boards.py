"""The boards. Each is an entry here and one C file in aar_firmware/c/boards."""

from dataclasses import dataclass
from typing import Literal

from aar.errors import AarError
from aar.hardware.targets import TARGETS, Target, find_target

KB = 1024
BAUD = 115_200
STACK_BYTES = 16 * KB


@dataclass(frozen=True)
class Region:
    start: int
    size: int


@dataclass(frozen=True)
class Board:
    """A board with a `probe_target` is real, and runs in Renode. The others exist only in QEMU."""

    name: str
    core: str
    clock_hz: int
    flash: Region
    ram: Region
    sources: tuple[str, ...]  # in aar_firmware/c/boards
    probe_target: str | None = None  # pyOCD's name for the chip
    apps: tuple[str, ...] = ("bench",)
    definitions: tuple[str, ...] = ()  # macros, where boards share their sources

    @property
    def emulator(self) -> Literal["QEMU", "Renode"]:
        return "Renode" if self.probe_target else "QEMU"

    @property
    def target(self) -> Target:
        return TARGETS[self.core]

    def summary(self) -> dict[str, object]:
        facts = ("name", "core", "clock_hz", "emulator", "probe_target", "apps")
        return {name: getattr(self, name) for name in facts} | {
            "flash_bytes": self.flash.size,
            "ram_bytes": self.ram.size,
        }


_MPS2_MEMORY = Region(0, 4096 * KB), Region(0x2000_0000, 4096 * KB)
_MPS2 = ("UART=0x40004000", "UART_RX_IRQ=0", "FPGAIO=0x40028000")
_STM32_FLASH = Region(0x0800_0000, 2048 * KB)

BOARDS = {
    board.name: board
    for board in (
        Board("mps2-an386", "cortex-m4", 25_000_000, *_MPS2_MEMORY, ("mps2.c",), definitions=_MPS2),
        Board("mps2-an386-nofpu", "cortex-m4-nofpu", 25_000_000, *_MPS2_MEMORY, ("mps2.c",), definitions=_MPS2),
        Board("mps2-an500", "cortex-m7", 25_000_000, *_MPS2_MEMORY, ("mps2.c",), definitions=_MPS2),
        # These two start in the secure state, which sees memory and peripherals 0x1000_0000 higher.
        Board(
            "mps2-an505",
            "cortex-m33",
            20_000_000,
            Region(0x1000_0000, 4096 * KB),
            Region(0x3800_0000, 4096 * KB),
            ("mps2.c",),
            definitions=("UART=0x50200000", "UART_RX_IRQ=32", "FPGAIO=0x50302000"),
        ),
        Board(
            "mps3-an547",
            "cortex-m55",
            32_000_000,
            Region(0x1100_0000, 2048 * KB),
            Region(0x3100_0000, 4096 * KB),
            ("mps2.c",),
            definitions=("UART=0x59303000", "UART_RX_IRQ=33", "FPGAIO=0x59302000"),
        ),
        # QEMU's micro:bit with more memory. Its Cortex-M0 has the same instructions as an M0+.
        Board("qemu-m0plus", "cortex-m0plus", 16_000_000, *_MPS2_MEMORY, ("nrf51.c",)),
        Board(
            "nrf52840dk",
            "cortex-m4",
            64_000_000,
            Region(0, 1024 * KB),
            Region(0x2000_0000, 256 * KB),
            ("nrf52840.c", "nrf52840.h"),
            probe_target="nrf52840",
            apps=("bench", "collar", "logger"),
        ),
        Board(
            "nucleo-f429zi",
            "cortex-m4",
            168_000_000,
            _STM32_FLASH,
            Region(0x2000_0000, 192 * KB),
            ("stm32f429.c", "nucleo144.h"),
            probe_target="stm32f429xi",
        ),
        Board(
            "nucleo-h743zi",
            "cortex-m7",
            400_000_000,
            _STM32_FLASH,
            Region(0x2400_0000, 512 * KB),  # AXI SRAM
            ("stm32h743.c", "nucleo144.h"),
            probe_target="stm32h743xx",
        ),
    )
}


def find_board(name: str) -> Board:
    if name not in BOARDS:
        raise AarError(f"there is no board named {name!r}; choose from {', '.join(BOARDS)}")
    return BOARDS[name]


def board_with(core: str) -> Board:
    """The emulated board that has this core."""
    target = find_target(core)
    emulated = {board.core: board for board in BOARDS.values() if not board.probe_target}
    if target.name not in emulated:
        raise AarError(f"no board has a {core} core; choose from {', '.join(emulated)}")
    return emulated[core]
