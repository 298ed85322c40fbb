"""An emulator's process, which cannot outlive this one."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from aar.errors import DeviceError, ToolError

_KEEPER = Path(__file__).with_name("keeper.py")
_START_S = 180


@contextmanager
def serving(
    name: str,
    command: Sequence[str],
    folder: Path,
    port: Callable[[str], str | None],
    environment: Mapping[str, str] | None = None,
    error_text: str | None = None,
) -> Iterator[str]:
    """Run `command` in `folder`, and yield the URL of its UART.

    `port` takes the output so far, and gives the loopback port once there is one. `error_text` in the output means a
    failure, for a program that does not exit on one. The keeper's input is a pipe from this process, so the
    emulator ends even if this process is killed.
    """
    log = folder / "log"

    def failed() -> bool:
        return keeper.poll() is not None or (error_text is not None and error_text in printed())

    def printed() -> str:
        return log.read_text(errors="replace")

    with (
        log.open("wb") as output,
        subprocess.Popen(
            [sys.executable, "-P", str(_KEEPER), *command],
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
        ) as keeper,
    ):
        deadline = time.monotonic() + _START_S
        while not (found := port(printed())):
            if failed() or time.monotonic() > deadline:
                raise ToolError(f"{name} did not start: {printed()[-1500:].strip()}")
            time.sleep(0.01)
        try:
            yield f"socket://127.0.0.1:{int(found)}"
        except DeviceError as error:
            if failed():
                raise ToolError(f"{name} stopped: {printed()[-1500:].strip()}") from error
            raise
