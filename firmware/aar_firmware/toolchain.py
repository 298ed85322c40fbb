"""The compilers that make firmware: Arm's GCC where it is installed, and otherwise the Clang in Zig's wheel."""

import functools
import importlib.util
import os
import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from aar.errors import ToolError
from aar.hardware.targets import Target
from aar_firmware.application import C_FOLDER
from aar_firmware.cache import key_of, user_cache
from aar_firmware.programs import ARM_GCC, ZIG


@dataclass(frozen=True)
class Toolchain(ABC):
    program: Path

    @property
    @abstractmethod
    def version(self) -> str: ...

    @abstractmethod
    def run(self, arguments: Sequence[str], folder: Path, given: bytes = b"") -> bytes:
        """Run the compiler, with GCC's options, and return what it printed."""

    @abstractmethod
    def link(self, target: Target, objects: Sequence[str], options: Sequence[str], folder: Path) -> None:
        """Link with GNU ld's options, and with the routines that compiled C calls, such as memcpy."""


class Gcc(Toolchain):
    @property
    def version(self) -> str:
        return _printed(self.program, "--version").splitlines()[0]

    def run(self, arguments: Sequence[str], folder: Path, given: bytes = b"") -> bytes:
        return run_program([str(self.program), *arguments], folder, given)

    def link(self, target: Target, objects: Sequence[str], options: Sequence[str], folder: Path) -> None:
        self.run([*target.flags, "-nostartfiles", *(f"-Wl,{option}" for option in options), *objects, "-lm"], folder)


class Zig(Toolchain):
    """Its Clang and LLD, called directly: `zig cc` would put options of its own in place of ours."""

    @property
    def version(self) -> str:
        clang = _printed(self.program, "clang", "--version").splitlines()[0]
        return f"{clang} (Zig {_printed(self.program, 'version')})"

    def run(self, arguments: Sequence[str], folder: Path, given: bytes = b"") -> bytes:
        headers = (f"-isystem{path}" for path in (self._lib / "include", C_FOLDER / "libc"))
        options = ["--target=arm-none-eabi", "-nostdinc", *headers, "-fomit-frame-pointer", "-Qunused-arguments"]
        return run_program([str(self.program), "clang", *options, *arguments], folder, given)

    def link(self, target: Target, objects: Sequence[str], options: Sequence[str], folder: Path) -> None:
        runtime = folder / "runtime.a"
        self.write_runtime(target, runtime)
        run_program([str(self.program), "ld.lld", *options, *objects, runtime.name], folder)
        runtime.unlink()

    @property
    def _lib(self) -> Path:
        return self.program.parent / "lib"

    def write_runtime(self, target: Target, path: Path) -> None:
        """It takes seconds to compile, so it is cached, and every core with an M4's instructions shares the M4's."""
        cpu = "cortex_m0plus" if target.instruction_set == "generic" else "cortex_m4"
        cpu += "+vfp4d16sp" if target.fpu else ""
        options = ["-target", f"thumb-freestanding-{'eabihf' if target.fpu else 'eabi'}", "-mcpu", cpu]
        options += ["-OReleaseFast", "-ffunction-sections", "-fdata-sections", "-fstrip", "-fno-builtin"]
        cache, key = user_cache(), key_of(self.version, options)
        if compiled := cache.recall(key):
            path.write_bytes(compiled)
            return
        source = str(self._lib / "compiler_rt.zig")
        run_program(
            [str(self.program), "build-lib", *options, "-fno-compiler-rt", source, f"-femit-bin={path.name}"],
            path.parent,
        )
        cache.keep(key, path.read_bytes())


def find_toolchain() -> Toolchain:
    """$AAR_COMPILER, gcc or zig, overrides the choice."""
    chosen = os.environ.get("AAR_COMPILER")
    if chosen not in (None, "", "gcc", "zig"):
        raise ToolError(f"AAR_COMPILER is {chosen!r}; set it to gcc or zig")
    if chosen == "gcc":
        return find_gcc()
    if not chosen:
        with suppress(ToolError):
            return find_gcc()
    return Zig(find_zig())


def find_gcc() -> Gcc:
    program = ARM_GCC.find()
    if not Path(_printed(program, "-print-file-name=libm.a")).is_absolute():
        raise ToolError(f"{program} has no C library (newlib); to get one: {ARM_GCC.install}")
    return Gcc(program)


def find_zig() -> Path:
    package = importlib.util.find_spec("ziglang")
    if not package or not package.origin or not (found := shutil.which("zig", path=Path(package.origin).parent)):
        raise ZIG.missing()
    return Path(found)


def run_program(command: Sequence[str], folder: Path, given: bytes = b"") -> bytes:
    done = subprocess.run(command, cwd=folder, input=given, capture_output=True, check=False)
    if done.returncode:
        raise ToolError(f"{Path(command[0]).stem} failed:\n{done.stderr.decode(errors='replace')[-3000:].strip()}")
    return done.stdout


@functools.cache
def _printed(program: Path, *arguments: str) -> str:
    return run_program([str(program), *arguments], Path()).decode(errors="replace").strip()
