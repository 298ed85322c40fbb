"""The compiler and linker that make firmware."""

import functools
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from aar.errors import ToolError

_GCC = "arm-none-eabi-gcc"
_INSTALL = "sudo apt-get install gcc-arm-none-eabi libnewlib-arm-none-eabi"


@dataclass(frozen=True)
class Toolchain:
    """A compiler driver that takes GCC's options."""

    command: tuple[str, ...]

    @property
    def version(self) -> str:
        return _version(self)

    def run(self, arguments: Sequence[str], folder: Path, given: bytes = b"") -> bytes:
        done = subprocess.run([*self.command, *arguments], cwd=folder, input=given, capture_output=True, check=False)
        if done.returncode:
            raise ToolError(f"{self.command[0]} failed:\n{done.stderr.decode(errors='replace')[-3000:].strip()}")
        return done.stdout


def find_toolchain() -> Toolchain:
    if not shutil.which(_GCC):
        raise ToolError(f"{_GCC} is not installed; run: {_INSTALL}")
    return Toolchain((_GCC,))


@functools.cache
def _version(toolchain: Toolchain) -> str:
    return toolchain.run(["--version"], Path()).decode().splitlines()[0]
