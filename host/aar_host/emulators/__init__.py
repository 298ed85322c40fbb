"""Emulated boards. QEMU and Renode boot the whole firmware; Unicorn, which is always installed, runs only its code."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from aar.errors import ToolError
from aar.hardware.boards import Board
from aar_firmware.build import Firmware
from aar_firmware.programs import QEMU
from aar_host.emulators.qemu import run_qemu
from aar_host.emulators.renode import find_renode, run_renode
from aar_host.emulators.unicorn import InProcessLink, has_cpu
from aar_host.link import Requests, open_link

UNICORN = "Unicorn"


@dataclass(frozen=True)
class _Emulator:
    find: Callable[[], Path]  # its program, or a ToolError that says how to install it
    run: Callable[[Board, Path], AbstractContextManager[str]]


_WHOLE_BOARD = {"QEMU": _Emulator(QEMU.find, run_qemu), "Renode": _Emulator(find_renode, run_renode)}


def choose_emulator(board: Board, in_process: bool = False) -> str:
    """The board's own if it is installed, and otherwise Unicorn. `in_process` prefers Unicorn."""
    if in_process and has_cpu(board):
        return UNICORN
    try:
        _WHOLE_BOARD[board.emulator].find()
    except ToolError as error:
        if has_cpu(board):
            return UNICORN
        raise ToolError(f"only {board.emulator} runs a {board.core}, and {error}") from error
    return board.emulator


def emulate(board: Board, elf: Path) -> AbstractContextManager[str]:
    """Boot `elf` for the length of a `with` block, which gets the pyserial URL of the board's UART."""
    return _WHOLE_BOARD[board.emulator].run(board, elf)


@contextmanager
def emulated_link(firmware: Firmware, emulator: str) -> Iterator[Requests]:
    """A link to a build of the bench application."""
    if emulator == UNICORN:
        yield InProcessLink(firmware.image, firmware.board)
        return
    with emulate(firmware.board, firmware.elf) as url, open_link(url) as link:
        yield link
