"""Emulated boards, each behind a pyserial URL."""

from contextlib import AbstractContextManager
from pathlib import Path

from aar.hardware.boards import Board
from aar_host.emulators.qemu import run_qemu
from aar_host.emulators.renode import run_renode


def emulate(board: Board, elf: Path) -> AbstractContextManager[str]:
    """Run `elf` for the length of a `with` block, which gets the URL of the board's UART."""
    return run_qemu(board, elf) if board.emulator == "QEMU" else run_renode(board, elf)
