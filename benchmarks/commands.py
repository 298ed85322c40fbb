"""How long a user waits for each command."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from costs import table

PROGRAMS = ("aar-data", "aar-train", "aar-export", "aar-firmware", "aar-host", "aar-deploy")
BUILD = "aar-firmware build --model b --board mps2-an386"
# A command, a remark, and its limit in seconds.
CASES = (
    *((f"{program} --help", "", 0.5) for program in PROGRAMS),
    ("aar-export --model b --int8", "", 15),
    (BUILD, ", first", 20),
    (BUILD, ", unchanged", 1),
    ("aar-host bench --model b --board mps2-an386 --windows 200", "", 30),
)


def wait_for(command: str, folder: str) -> str:
    """Run it in `folder`, which also holds its compiler cache, and return what it printed."""
    program, *arguments = command.split()
    environment = os.environ | {"XDG_CACHE_HOME": folder}
    words = [Path(sys.executable).with_name(program), *arguments]
    done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return done.stdout


def commands_table(run: Path, failures: list[str]) -> str:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(run, Path(folder, "runs", "b"))
        for command, remark, limit in CASES:
            started = time.perf_counter()
            wait_for(command, folder)
            seconds = time.perf_counter() - started
            rows.append([f"`{command}`{remark}", f"{seconds:.2f}", limit])
            if seconds > limit:
                failures.append(f"{command}{remark} takes {seconds:.2f} s")
    return table(("Command", "Seconds", "Limit"), rows)
