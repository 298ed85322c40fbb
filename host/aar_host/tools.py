"""What builds and runs a board's firmware on this computer."""

from dataclasses import dataclass

from aar.hardware.boards import find_board
from aar_firmware.toolchain import find_toolchain
from aar_host.emulators import EMULATORS


@dataclass(frozen=True)
class Tools:
    compiler: str
    emulator: str


def find_tools(board: str) -> Tools:
    """Quick, so that a long job can name what is missing before it starts."""
    emulator = find_board(board).emulator
    EMULATORS[emulator].find()
    return Tools(find_toolchain().version, emulator)
