"""The MPS2 boards, in QEMU."""

import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aar.errors import DeviceError, ToolError
from aar.hardware.boards import Board
from aar_host.emulators.process import tethered

_PROGRAM = "qemu-system-arm"


def find_qemu() -> Path:
    if not (found := shutil.which(_PROGRAM)):
        raise ToolError(f"{_PROGRAM} is not installed; run: sudo apt-get install qemu-system-arm")
    return Path(found)


@contextmanager
def run_qemu(board: Board, elf: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener, tempfile.TemporaryDirectory() as scratch:
        url = f"socket://127.0.0.1:{listener.getsockname()[1]}"
        shutil.copyfile(elf, Path(scratch, "firmware.elf"))
        log = Path(scratch, "log")
        command, sockets = _command(board, listener.fileno()), [listener.fileno()]
        with (
            log.open("wb") as output,
            tethered(command, cwd=scratch, pass_fds=sockets, stdin=subprocess.DEVNULL, stderr=output) as qemu,
        ):
            listener.close()  # QEMU has its own copy, so a connection fails once QEMU has gone
            try:
                yield url
            except DeviceError as error:
                if qemu.poll() is not None:
                    raise ToolError(f"QEMU stopped: {log.read_text(errors='replace')[-1000:].strip()}") from error
                raise


def _command(board: Board, listener: int) -> list[str]:
    return [
        *(str(find_qemu()), "-M", board.name, "-kernel", "firmware.elf", "-display", "none", "-monitor", "none"),
        *("-nic", "none", "-icount", "shift=7"),  # virtual time follows instructions
        # The multiplexer is here for its receive buffer. No byte has the value of its escape character.
        *("-chardev", f"socket,id=uart,fd={listener},server=on,wait=off,nodelay=on,mux=on", "-echr", "256"),
        *("-serial", "chardev:uart"),
    ]
