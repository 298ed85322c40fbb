"""Frozen dataclasses that are stored as JSON, with their arrays in a safetensors file beside it."""

import dataclasses
from typing import Any, ClassVar, dataclass_transform

import numpy as np

from aar.arrays import Array
from aar.errors import StoreError


@dataclass_transform(frozen_default=True, eq_default=False)
class Record:
    """Subclasses become frozen dataclasses. Fields are JSON scalars, arrays, records or tuples of these."""

    kinds: ClassVar[dict[str, type["Record"]]] = {}

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, eq=False)(cls)
        Record.kinds[cls.__name__] = cls


def encode(value: Any, arrays: dict[str, Array]) -> Any:
    """Return `value` as JSON data, moving its arrays into `arrays`."""
    if isinstance(value, Record):
        # Defaults are left out, so that a new field with a default changes no stored model's hash.
        stated = {
            k: v for k, v in vars(value).items() if not is_default(v, getattr(type(value), k, dataclasses.MISSING))
        }
        return {"kind": type(value).__name__, "fields": {k: encode(v, arrays) for k, v in stated.items()}}
    if isinstance(value, np.ndarray):
        key = str(len(arrays))
        arrays[key] = np.ascontiguousarray(value)
        return {"array": key}
    if isinstance(value, tuple | list):
        return [encode(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def is_default(value: Any, default: Any) -> bool:
    return not isinstance(value, np.ndarray) and bool(value == default)


def decode(value: Any, arrays: dict[str, Array]) -> Any:
    """The inverse of `encode`."""
    if isinstance(value, list):
        return tuple(decode(item, arrays) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays[value["array"]]
    kind, fields = Record.kinds.get(value["kind"]), value["fields"]
    if kind is None or fields.keys() - vars(kind)["__dataclass_fields__"].keys():
        raise StoreError(f"the model holds a {value['kind']} that this aar-edge does not know; upgrade it")
    return kind(**{k: decode(v, arrays) for k, v in fields.items()})
