"""A model's C library, made for the generic core, compiled for this PC and loaded."""

import ctypes
import os
import platform
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from aar.errors import ToolError
from aar.graph.model import Model
from aar.hardware.targets import TARGETS
from aar.io.files import atomic_file, locked_folder, write_files
from aar_export.c.library import Options, generate
from aar_firmware.application import C_FOLDER
from aar_firmware.cache import Cache, key_of
from aar_firmware.toolchain import find_zig, run_program

_FLAGS = ["-std=c11", "-O2", "-w", "-fPIC", "-shared"]
_CALLER = Path(__file__).with_name("native.c")


def load_compiled(model: Model, cache: Path) -> tuple[ctypes.CDLL, int]:
    """The library with native.c's functions, and its arena's size. `cache` spares compiling the same sources again."""
    library, files = generate(model, Options(target=TARGETS["generic"]))
    files[_CALLER.name] = _CALLER.read_bytes()
    includes = (f"-I{name}" for name in library.include_dirs)
    arguments = [*_FLAGS, *library.compile_flags, *includes, *library.sources, _CALLER.name, "-o", "model.dll"]
    key, kept = key_of(platform.system(), platform.machine(), arguments, files), Cache(cache / "libraries")
    if not (compiled := kept.recall(key)):
        with TemporaryDirectory() as scratch:
            write_files(files, Path(scratch))
            run_program([*_compiler(), *arguments], Path(scratch))
            compiled = Path(scratch, "model.dll").read_bytes()
        kept.keep(key, compiled)
        kept.prune()
    # Windows cannot delete a library that is loaded, so this copy stays, and is only ever replaced if it is damaged.
    path = (cache / "loaded" / f"{key_of(compiled)}.dll").absolute()  # the temporary folder may not allow code
    with locked_folder(path.parent):
        if not path.is_file() or path.read_bytes() != compiled:
            with atomic_file(path) as scratch_file:
                scratch_file.write_bytes(compiled)
        loaded = ctypes.CDLL(str(path))
        Cache(path.parent).prune()
    return loaded, library.arena_bytes


def _compiler() -> list[str]:
    """$CC, or else Linux's own, or else Zig. The cc of macOS may be a stub that asks to install Xcode."""
    if chosen := os.environ.get("CC", "").strip():
        command = [chosen] if shutil.which(chosen) else chosen.split()
        if not shutil.which(command[0]):
            raise ToolError(f"the C compiler {command[0]}, which CC names, is not installed; unset CC to use Zig's")
        return command
    if platform.system() == "Linux" and shutil.which("cc"):
        return ["cc"]
    # Zig would take minutes to compile a C library for Windows, and the model needs none. macOS always links its own.
    bare = ["-nostdlib", "-rtlib=compiler-rt", "-DNO_C_LIBRARY", f"-isystem{C_FOLDER / 'libc'}"]
    portable = ["-mcpu=baseline", "-s"]  # a cache may be shared between computers
    return [str(find_zig()), "cc", *portable, *([] if platform.system() == "Darwin" else bare)]
