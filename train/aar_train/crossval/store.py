"""Finished fits, each under a key of all that it depends on."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, reduce
from importlib.metadata import distributions
from importlib.resources import files
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import safetensors.numpy

from aar.arrays import Array
from aar.io.files import atomic_file

Result: TypeAlias = dict[str, Any]  # of arrays, and of results in turn

_SOURCES = (".py", ".c", ".h", ".j2", ".json")
_LIBRARIES = ("numpy", "scipy", "torch", "scikit-learn", "lightgbm", "catboost", "tsfel", "tsfresh")


@dataclass(frozen=True)
class Store:
    """A folder with a file for each result."""

    folder: Path

    def read(self, key: str) -> Result | None:
        """None if the fit is still to do, or its file is damaged."""
        try:
            arrays = safetensors.numpy.load((self.folder / f"{key}.safetensors").read_bytes())
        except (FileNotFoundError, safetensors.SafetensorError):
            return None
        result: Result = {}
        for path, array in arrays.items():
            *parents, name = path.split("/")
            reduce(lambda part, parent: part.setdefault(parent, {}), parents, result)[name] = array
        return result

    def keep(self, key: str, result: Result) -> None:
        with atomic_file(self.folder / f"{key}.safetensors") as scratch:
            scratch.write_bytes(safetensors.numpy.save(dict(_flattened(result))))


def _flattened(result: Result, parents: str = "") -> Iterator[tuple[str, Array]]:
    for name, value in result.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{parents}{name}/")
        elif value is not None:
            yield parents + name, np.asarray(value, order="C")


def key_of(facts: object, arrays: Iterable[Array] = ()) -> str:
    """`facts` is anything whose repr says all about it."""
    digest = hashlib.sha256(repr(facts).encode())
    for array in arrays:
        digest.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()[:32]


@cache
def code_key(packages: tuple[str, ...]) -> str:
    """Changes with any source file of these packages, kernels included, and with the libraries that fits use."""
    paths = chain.from_iterable(Path(str(files(package))).rglob("*") for package in packages)
    sources = sorted(path.read_text(encoding="utf-8") for path in paths if path.suffix in _SOURCES)
    return key_of((sources, [found.version for name in _LIBRARIES for found in distributions(name=name)]))
