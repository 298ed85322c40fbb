"""The programs that aar-edge runs: what each adds, and how to install it on this system."""

import platform
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from aar.errors import ToolError


@dataclass(frozen=True)
class Program:
    name: str
    adds: str
    linux: str  # for Debian and Ubuntu
    macos: str
    windows: str

    @property
    def install(self) -> str:
        return {"Darwin": self.macos, "Windows": self.windows}.get(platform.system(), self.linux)

    def find(self) -> Path:
        if not (found := shutil.which(self.name)):
            raise self.missing()
        return Path(found)

    def missing(self) -> ToolError:
        return ToolError(f"{self.name} is not installed; to get it: {self.install}")


ZIG = Program("zig", "Compiles firmware, and predict's C", *["pip install ziglang"] * 3)
ARM_GCC = Program(
    "arm-none-eabi-gcc",
    "Compiles firmware in place of Zig, and the projects of aar-firmware new",
    "sudo apt-get install gcc-arm-none-eabi libnewlib-arm-none-eabi",
    "brew install --cask gcc-arm-embedded",
    "install the Arm GNU Toolchain from developer.arm.com, and add its bin folder to PATH",
)
CMAKE = Program("cmake", "Builds the projects of aar-firmware new", *["pip install cmake"] * 3)
QEMU = Program(
    "qemu-system-arm",
    "Boots the emulated boards, counts every window's instructions, and runs the Cortex-M55",
    "sudo apt-get install qemu-system-arm",
    "brew install qemu",
    "install QEMU from qemu.org/download, and add its folder to PATH",
)
RENODE = Program(
    "renode",
    "Boots the real boards' firmware with its drivers, and runs aar-host replay",
    f'micromamba create -y -p "{Path(sys.prefix, "renode")}" -c conda-forge renode-cli',
    *["install Renode from renode.io, and put renode on PATH"] * 2,
)
