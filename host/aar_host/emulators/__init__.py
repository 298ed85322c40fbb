"""Emulated boards, each behind a pyserial URL."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from aar.hardware.boards import Board
from aar_host.emulators.qemu import find_qemu, run_qemu
from aar_host.emulators.renode import find_renode, run_renode


@dataclass(frozen=True)
class Emulator:
    find: Callable[[], Path]  # its program, or a ToolError that says how to install it
    run: Callable[[Board, Path], AbstractContextManager[str]]


EMULATORS = {"QEMU": Emulator(find_qemu, run_qemu), "Renode": Emulator(find_renode, run_renode)}


def emulate(board: Board, elf: Path) -> AbstractContextManager[str]:
    """Run `elf` for the length of a `with` block, which gets the URL of the board's UART."""
    return EMULATORS[board.emulator].run(board, elf)
