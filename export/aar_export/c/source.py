"""Collects the constants of the generated C file, and the kernel files that it needs."""

from collections import Counter
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from aar.arrays import Array
from aar.graph.core import Tensor
from aar.hardware.targets import DEFAULT_CORE, TARGETS, Target

# A string is C, as it stands: never users' text. An array becomes a pointer, and a dict a nested struct.
Field: TypeAlias = "int | float | np.generic | str | Array | dict[str, Field] | None"


def c_type(dtype: str) -> str:
    return "float" if dtype == "float32" else f"{dtype}_t"


def suffix(tensor: Tensor) -> str:
    """How the name of a kernel for this type ends."""
    return {"int8": "s8", "int16": "s16", "float32": "f32"}[tensor.dtype]


def literal(value: int | float | np.generic) -> str:
    """A number as C. NumPy prints the fewest digits that give a float32 back exactly."""
    if not isinstance(value, float | np.floating):
        return str(int(value))
    if np.isfinite(value):
        return f"{np.float32(value)!s}f"
    return "NAN" if np.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"


def string(text: str) -> str:
    """Any text as a UTF-8 literal that can end no string or comment and holds no trigraph."""
    return '"' + "".join(chr(b) if chr(b) in _PLAIN else f"\\{b:03o}" for b in text.encode()) + '"'


_PLAIN = frozenset(map(chr, range(32, 127))) - set('"\\?*')


@dataclass(frozen=True)
class HeadCall:
    """`int32_t function(const params *, const vector *, score *scores, void *scratch)`, which returns the label.

    Scratch is aligned to 8 bytes. With `scores` NULL only the label is wanted, and it may stop early.
    """

    function: str
    params: str
    scratch_bytes: int = 0


class CSource:
    """Equal constants are stored once."""

    def __init__(self, target: Target = TARGETS[DEFAULT_CORE]) -> None:
        self.target = target
        self.functions: set[str] = set()
        self.calls = 0
        self.kernels: set[str] = set()
        self.files: dict[str, str] = {}  # further generated files of c/, by name
        self.definitions: list[str] = []
        self.constant_bytes = 0
        self._names: dict[object, str] = {}
        self._counts: Counter[str] = Counter()

    def use(self, *stems: str) -> None:
        """Ship `stem`.h and `stem`.c from the kernels folder, with the kernel files that they include."""
        self.kernels.update(stems)

    def function(self, name: str) -> str:
        """Count a kernel's code in the flash, and return its name for a constant that points to it."""
        self.functions.add(name)
        return name

    def call(self, function: str, *arguments: str) -> str:
        self.calls += 1
        return f"{self.function(function)}({', '.join(arguments)})"

    def array(self, name: str, values: Array) -> str:
        """Define a flat, word-aligned constant array and return its name; an empty one is NULL."""
        if not values.size:
            return "NULL"
        key = (values.dtype, values.tobytes())
        if key not in self._names:
            self._names[key] = name = self._unique(name)
            floats = values.dtype.kind == "f"
            items = list(map(literal, values.ravel()) if floats else map(str, values.ravel().tolist()))
            width = 16 if values.itemsize < 4 else 8
            body = "".join(f"\n    {', '.join(items[i : i + width])}," for i in range(0, len(items), width))
            element = c_type(values.dtype.name)
            self.definitions.append(f"static const _Alignas(4) {element} {name}[{values.size}] = {{{body}\n}};")
            self.constant_bytes += -(-values.nbytes // 4) * 4
        return self._names[key]

    def struct(self, struct_type: str, name: str, /, **fields: Field) -> str:
        """Define a constant struct and return a pointer to it."""
        body = self._field(name, fields)
        key = (struct_type, body)
        if key not in self._names:
            self._names[key] = name = self._unique(name)
            self.definitions.append(f"static const {struct_type} {name} = {body};")
            self.constant_bytes += 4 * body.count("=")
        return f"&{self._names[key]}"

    def _field(self, name: str, value: Field) -> str:
        if isinstance(value, dict):
            return "{" + ", ".join(f".{k} = {self._field(f'{name}_{k}', v)}" for k, v in value.items()) + "}"
        if isinstance(value, np.ndarray):
            return self.array(name, value)
        if value is None:
            return "NULL"
        return value if isinstance(value, str) else literal(value)

    def _unique(self, name: str) -> str:
        self._counts[name] += 1
        return f"{name}_{self._counts[name]}"
