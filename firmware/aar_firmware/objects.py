"""Compiles C files, or takes their objects from the cache."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from aar_firmware.cache import Cache, key_of, user_cache
from aar_firmware.toolchain import Toolchain


@dataclass(frozen=True)
class Unit:
    """A C file and its flags. Paths are relative, so that equal files in two projects share an object."""

    source: str
    flags: tuple[str, ...]  # for the compiler
    preprocessor_flags: tuple[str, ...]


def compile_units(toolchain: Toolchain, units: Sequence[Unit], folder: Path) -> list[str]:
    """Compile into `folder`/objects, and return the objects' paths from `folder`."""
    cache = user_cache()
    (folder / "objects").mkdir(exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        compiled = list(pool.map(lambda unit: _compile(toolchain, unit, folder, cache), units))
    cache.prune()
    return compiled


def _compile(toolchain: Toolchain, unit: Unit, folder: Path, cache: Cache) -> str:
    text = toolchain.run([*unit.flags, *unit.preprocessor_flags, "-E", "-fno-working-directory", unit.source], folder)
    key = key_of(toolchain.version, unit.flags, text)
    target = f"objects/{Path(unit.source).stem}-{key[:8]}.o"
    if compiled := cache.recall(key):
        (folder / target).write_bytes(compiled)
    else:
        neutral = f"-fdebug-prefix-map={folder.resolve()}=."
        toolchain.run([*unit.flags, neutral, "-x", "cpp-output", "-c", "-", "-o", target], folder, text)
        cache.keep(key, (folder / target).read_bytes())
    return target
