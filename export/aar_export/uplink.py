"""What a collar sends: the layout of an uplink, its decoder, and the same decoder for a LoRaWAN server.

An uplink is a row of unsigned fields, each with its highest bit first. docs/collar.md has the tables.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from pathlib import Path

import jinja2
import numpy as np

from aar.arrays import Array
from aar.errors import DataError
from aar.graph.model import Model

VERSION = 1
HEADER_FIELDS = {"version": 3, "kind": 2, "tag": 7, "boot": 8, "sequence": 12}
HEADER_BYTES = sum(HEADER_FIELDS.values()) // 8
SEQUENCES = 1 << HEADER_FIELDS["sequence"]
SMALLEST_LIMIT = 11  # bytes that LoRaWAN carries in every region and at every data rate
LARGEST_LIMIT = 242  # and at its fastest
FORMATTER = "formatter.js"

_ROOM_BITS = 8 * (SMALLEST_LIMIT - HEADER_BYTES)


class UplinkKind(IntEnum):
    BUDGET = 0
    LABELS = 1
    VECTOR = 2


@dataclass(frozen=True)
class Uplink:
    """One period. `counts` has the windows of each behaviour; it is empty if the model has no head."""

    kind: UplinkKind
    boot: int  # another at each start
    sequence: int  # from 0 at each start, and again after 4,095
    windows: int  # lost ones included
    lost: int
    counts: tuple[int, ...]
    labels: tuple[int | None, ...] = ()  # where each window has its own; None is lost
    vector: Array | None = None  # as the model stores it


@dataclass(frozen=True)
class UplinkLayout:
    """The widths of the fields, which follow from the model alone."""

    model: Model

    def __post_init__(self) -> None:
        self.model.require_counts()

    @cached_property
    def tag(self) -> int:
        """Tells most other models' uplinks from this one's."""
        return int(self.model.hash, 16) % (1 << HEADER_FIELDS["tag"])

    @cached_property
    def budget_fields(self) -> int:
        """The lost windows, each behaviour's, and where behaviours overlap, the classified ones."""
        return 1 + len(self.model.classes) + self.model.multi_label

    @cached_property
    def count_bits(self) -> int:
        return min(16, _ROOM_BITS // self.budget_fields) if self.budget_fields <= 8 else 12

    @cached_property
    def label_bits(self) -> int:
        """All ones is a lost window."""
        classes = len(self.model.classes)
        return classes + 1 if self.model.multi_label else classes.bit_length()

    def size(self, kind: UplinkKind, windows: int) -> int:
        """Bytes of an uplink for a period of `windows`."""
        vector = self.model.graph.output.tensor
        bits = {
            UplinkKind.BUDGET: self.budget_fields * self.count_bits,
            UplinkKind.LABELS: 8 + windows * self.label_bits,
            UplinkKind.VECTOR: 8 * vector.rows * vector.row_bytes,
        }
        return HEADER_BYTES + -(-bits[kind] // 8)

    def most_windows(self, kind: UplinkKind, limit: int = LARGEST_LIMIT) -> int:
        """The longest period. Only labels need more bytes for a longer one, up to `limit`."""
        labels = min(255, 8 * (limit - HEADER_BYTES - 1) // max(self.label_bits, 1))
        return {UplinkKind.BUDGET: (1 << self.count_bits) - 1, UplinkKind.LABELS: labels, UplinkKind.VECTOR: 1}[kind]

    def count(self, labels: Iterable[int | None]) -> tuple[int, ...]:
        """The windows of each behaviour."""
        seen = Counter(label for label in labels if label is not None)
        indices = range(len(self.model.classes))
        if self.model.multi_label:
            return tuple(sum(times for mask, times in seen.items() if mask >> index & 1) for index in indices)
        return tuple(seen[index] for index in indices)

    def decode(self, payload: bytes) -> Uplink:
        fields = _Fields(payload)
        version, code, tag, boot, sequence = map(fields.take, HEADER_FIELDS.values())
        if version != VERSION or code >= len(UplinkKind):
            raise DataError(f"not an uplink of version {VERSION}")
        if tag != self.tag:
            raise DataError("sent by a collar with another model")
        kind = UplinkKind(code)
        read = {UplinkKind.BUDGET: self._budget, UplinkKind.LABELS: self._labels, UplinkKind.VECTOR: self._vector}[kind]
        uplink = read(fields, boot, sequence)
        lost_vector = kind is UplinkKind.VECTOR and uplink.lost
        if not lost_vector and len(payload) != self.size(kind, uplink.windows):
            raise DataError("the wrong length for an uplink of this model")
        if not uplink.windows:
            raise DataError("an uplink of no windows")
        return uplink

    def _budget(self, fields: "_Fields", boot: int, sequence: int) -> Uplink:
        lost, *counts = (fields.take(self.count_bits) for _ in range(self.budget_fields))
        classified = counts.pop() if self.model.multi_label else sum(counts)
        return Uplink(UplinkKind.BUDGET, boot, sequence, lost + classified, lost, tuple(counts))

    def _labels(self, fields: "_Fields", boot: int, sequence: int) -> Uplink:
        classes = len(self.model.classes)
        codes = [fields.take(self.label_bits) for _ in range(fields.take(8))]
        labels = tuple(None if code == (1 << self.label_bits) - 1 else code for code in codes)
        if any(label and label >= (1 << classes if self.model.multi_label else classes) for label in labels):
            raise DataError("a label that this model does not have")
        return Uplink(UplinkKind.LABELS, boot, sequence, len(labels), labels.count(None), self.count(labels), labels)

    def _vector(self, fields: "_Fields", boot: int, sequence: int) -> Uplink:
        tensor, head, body = self.model.graph.output.tensor, self.model.head, fields.payload[HEADER_BYTES:]
        if len(body) != tensor.rows * tensor.row_bytes:
            return Uplink(UplinkKind.VECTOR, boot, sequence, 1, int(not body), self.count([]) if head else (), (None,))
        vector = np.frombuffer(body, np.dtype(tensor.dtype).newbyteorder("<"))
        labels = tuple(head.decide(vector[None])[1].tolist()) if head else ()
        return Uplink(UplinkKind.VECTOR, boot, sequence, 1, 0, self.count(labels) if head else (), labels, vector)


class _Fields:
    def __init__(self, payload: bytes) -> None:
        self.payload = payload
        self._bits, self._left = int.from_bytes(payload, "big"), 8 * len(payload)

    def take(self, width: int) -> int:
        self._left -= width
        if self._left < 0:
            raise DataError("too short for an uplink of this model")
        return self._bits >> self._left & (1 << width) - 1


def write_formatter(model: Model, folder: Path) -> Path:
    """Write the uplink formatter that The Things Stack and ChirpStack take, in ECMAScript 5.1."""
    layout, vector = UplinkLayout(model), model.graph.output.tensor
    facts = {
        "version": VERSION,
        "header": list(HEADER_FIELDS.values()),
        "tag": layout.tag,
        "behaviours": model.classes,
        "multiLabel": model.multi_label,
        "windowSeconds": model.shape.seconds,
        "countBits": layout.count_bits,
        "labelBits": layout.label_bits,
        "vector": {"length": vector.size, "type": vector.dtype, "scale": vector.scale, "zero": vector.zero_point},
    }
    template = Path(__file__).with_name(f"{FORMATTER}.j2").read_text(encoding="utf-8")
    path = folder / FORMATTER
    path.write_text(jinja2.Template(template, keep_trailing_newline=True).render(facts=facts), encoding="utf-8")
    return path
