"""What builds and runs a board's firmware on this computer."""

from dataclasses import dataclass

from aar.hardware.boards import find_board
from aar_firmware.toolchain import find_toolchain
from aar_host.emulators import choose_emulator


@dataclass(frozen=True)
class Tools:
    compiler: str
    emulator: str  # QEMU, Renode or Unicorn


def find_tools(board: str) -> Tools:
    """Quick, so that a long job can name what is missing before it starts."""
    return Tools(find_toolchain().version, choose_emulator(find_board(board)))
