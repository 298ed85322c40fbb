"""A script that runs a command, and kills it and all that it started as soon as this script's input closes."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import psutil


def _kill_when_input_closes(child: psutil.Process, killing: threading.Lock) -> None:
    os.read(sys.stdin.fileno(), 1)
    with killing, suppress(psutil.NoSuchProcess):
        family = [child, *child.children(recursive=True)]
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def main() -> None:
    signal.signal(signal.SIGINT, lambda *_: None)  # after Ctrl-C, the parent closes our input
    child, killing = psutil.Popen(sys.argv[1:], stdin=subprocess.PIPE), threading.Lock()
    threading.Thread(target=_kill_when_input_closes, args=(child, killing), daemon=True).start()
    status = child.wait()
    with killing:
        sys.exit(status)


if __name__ == "__main__":
    main()
