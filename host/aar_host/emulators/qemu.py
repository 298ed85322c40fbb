"""The boards that exist only in QEMU."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aar.hardware.boards import Board
from aar_firmware.programs import QEMU
from aar_host.emulators.process import serving


@contextmanager
def run_qemu(board: Board, elf: Path) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copyfile(elf, Path(scratch, "firmware.elf"))
        command = [
            *(str(QEMU.find()), *_machine(board), "-display", "none", "-monitor", "none", "-nic", "none"),
            *("-icount", "shift=7"),  # virtual time follows instructions
            # The multiplexer is here for its receive buffer. No byte has the value of its escape character.
            *("-chardev", "socket,id=uart,host=127.0.0.1,port=0,server=on,wait=on,nodelay=on,mux=on", "-echr", "256"),
            *("-serial", "chardev:uart"),
        ]
        with serving("QEMU", command, Path(scratch), _port) as url:
            yield url


def _port(printed: str) -> str | None:
    """QEMU names the port that it chose as it waits for a connection."""
    found = re.search(r"127\.0\.0\.1:(\d+)\D", printed)
    return found[1] if found else None


def _machine(board: Board) -> list[str]:
    match board.name:
        case "qemu-m0plus":
            sizes = (f"nrf51-soc.flash-size={board.flash.size}", f"nrf51-soc.sram-size={board.ram.size}")
            return ["-M", "microbit", "-global", sizes[0], "-global", sizes[1], "-kernel", "firmware.elf"]
        case "mps3-an547":  # it boots from 512 KB at address 0, so the loader starts it in a larger memory
            return ["-M", board.name, "-device", "loader,file=firmware.elf,cpu-num=0"]
        case name:  # firmware with no FPU leaves it off, so that an instruction for it faults
            return ["-M", name.removesuffix("-nofpu"), "-kernel", "firmware.elf"]
