"""What a collar sends: the layout of an uplink, its encoder and decoder, and the same decoder for a LoRaWAN server.

An uplink is a row of unsigned fields, each with its highest bit first. docs/uplinks.md has the tables.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeAlias

import jinja2
import numpy as np

from aar.arrays import Array
from aar.errors import DataError
from aar.graph.decisions import FLAGS
from aar.graph.model import Model

VERSION = 2
HEADER_FIELDS = {"version": 3, "kind": 2, "tag": 7, "boot": 8, "sequence": 20}
SEQUENCE_BITS = {1: 12, 2: HEADER_FIELDS["sequence"]}  # by version
MAX_BYTES = 242  # that LoRaWAN carries at its fastest
FORMATTER = "formatter.js"

# A window's outcome is its label, LOST, or LOST minus its flag. A label field holds the outcome's lowest bits.
LOST = -1

_HEADER_BITS = sum(HEADER_FIELDS.values())
_FIRST_WIDTHS = tuple(HEADER_FIELDS.values())[:-1]  # the same in every version
_WIDTH_BITS, _FLAG_BITS, _LENGTH_BITS = 4, 2, 8
_MIN_COUNT_BITS = 3  # so that a period is never as short as the padding of the last byte


class UplinkKind(IntEnum):
    BUDGET = 0
    LABELS = 1
    VECTOR = 2


_KINDS = tuple(UplinkKind)
_Header: TypeAlias = tuple[bytes, int, UplinkKind, int, int]  # the first five fields of a Period


class Period(NamedTuple):
    """What an uplink says of one period. `counts` has the windows of each behaviour; none if the model has no head."""

    payload: bytes  # the uplink of this period alone, as the collar's log holds it
    version: int
    kind: UplinkKind
    boot: int  # another at each start
    sequence: int  # from 0 at each start
    windows: int  # lost and flagged ones included
    lost: int
    counts: tuple[int, ...]
    flagged: int = 0
    flag: int = 0  # the commonest, as an index into FLAGS
    outcomes: tuple[int, ...] = ()  # where each window has its own
    vector: Array | None = None  # as the model stores it


@dataclass(frozen=True)
class UplinkLayout:
    """The widths of the fields, which follow from the model."""

    model: Model

    def __post_init__(self) -> None:
        self.model.require_counts()

    @cached_property
    def tag(self) -> int:
        """Tells most other models' uplinks from this one's."""
        return int(self.model.hash, 16) % (1 << HEADER_FIELDS["tag"])

    @cached_property
    def budget_fields(self) -> int:
        """The flagged windows, each behaviour's, and where behaviours overlap, the classified ones."""
        return 1 + len(self.model.classes) + self.model.multi_label

    @cached_property
    def label_bits(self) -> int:
        """Enough for the labels, and above them for the outcomes that are not labels."""
        classes = len(self.model.classes)
        return max(classes, 2) + 1 if self.model.multi_label else (classes + len(FLAGS) - 1).bit_length()

    @cached_property
    def first_count_bits(self) -> int:
        """In version 1, where up to 8 counts share 56 bits."""
        return min(16, 56 // self.budget_fields) if self.budget_fields <= 8 else 12

    @cached_property
    def first_label_bits(self) -> int:
        """In version 1, which has no flags."""
        classes = len(self.model.classes)
        return classes + 1 if self.model.multi_label else classes.bit_length()

    @staticmethod
    def count_bits(windows: int) -> int:
        return max(_MIN_COUNT_BITS, windows.bit_length())

    @staticmethod
    def max_windows(kind: UplinkKind) -> int:
        """Of a period."""
        return (1 << {UplinkKind.BUDGET: 15, UplinkKind.LABELS: _LENGTH_BITS, UplinkKind.VECTOR: 1}[kind]) - 1

    def size(self, kind: UplinkKind, windows: int, periods: int = 1) -> int:
        """Bytes of an uplink whose periods have that many `windows`. Only a budget can hold several."""
        vector, width = self.model.graph.output.tensor, self.count_bits(windows)
        bits = {
            UplinkKind.BUDGET: _WIDTH_BITS + width + periods * (_FLAG_BITS + self.budget_fields * width),
            UplinkKind.LABELS: _LENGTH_BITS + windows * self.label_bits,
            UplinkKind.VECTOR: self._vector_label_bits + 8 * vector.rows * vector.row_bytes,
        }
        return -(-(_HEADER_BITS + bits[kind]) // 8)

    def count(self, outcomes: Iterable[int]) -> tuple[int, ...]:
        """The windows of each behaviour."""
        seen = Counter(outcome for outcome in outcomes if outcome >= 0)
        indices = range(len(self.model.classes) if self.model.head else 0)
        if self.model.multi_label:
            return tuple(sum(times for mask, times in seen.items() if mask >> index & 1) for index in indices)
        return tuple(seen[index] for index in indices)

    def encode(
        self, kind: UplinkKind, boot: int, sequence: int, periods: Sequence[Sequence[int]], vector: Array | None = None
    ) -> bytes:
        """The reference of c/collar/uplink.c. `periods` has each one's outcomes, from period `sequence` backwards."""
        outcomes, width = periods[0], self.count_bits(len(periods[0]))
        fields = list(zip((VERSION, kind, self.tag, boot, sequence), HEADER_FIELDS.values(), strict=True))
        if kind is UplinkKind.BUDGET:
            fields += [(width, _WIDTH_BITS), (len(outcomes), width)]
            for period in periods:
                flag, flagged = _flags(period)
                classified = [sum(outcome >= 0 for outcome in period)] * self.model.multi_label
                fields += [(flag, _FLAG_BITS), *((n, width) for n in (flagged, *self.count(period), *classified))]
        elif kind is UplinkKind.LABELS:
            fields += [(len(outcomes), _LENGTH_BITS), *((outcome, self.label_bits) for outcome in outcomes)]
        elif outcomes[0] != LOST:
            assert vector is not None
            return pack([*fields, (outcomes[0], self._vector_label_bits)]) + vector.astype(self._element).tobytes()
        return pack(fields)

    def decode(self, payload: bytes) -> list[Period]:
        """The periods of an uplink of any version, oldest first."""
        fields = _Fields(payload)
        version, code, tag, boot = fields.take_each(_FIRST_WIDTHS)
        if version not in SEQUENCE_BITS or code >= len(_KINDS):
            raise DataError(f"not an uplink of version 1 or {VERSION}")
        if tag != self.tag:
            raise DataError("sent by a collar with another model")
        kind = _KINDS[code]
        header = payload, version, kind, boot, fields.take(SEQUENCE_BITS[version])
        if kind is UplinkKind.BUDGET:
            periods = [self._first_budget(fields, header)] if version == 1 else self._budgets(fields, header)
        else:
            periods = [self._labels(fields, header) if kind is UplinkKind.LABELS else self._vector(fields, header)]
        if fields.left >= 8:
            raise DataError("the wrong length for an uplink of this model")
        if not periods[0].windows:
            raise DataError("an uplink of no windows")
        return periods

    @cached_property
    def _vector_label_bits(self) -> int:
        return -(-self.label_bits // 8) * 8 if self.model.head else 0

    @cached_property
    def _element(self) -> "np.dtype[np.generic]":
        return np.dtype(self.model.graph.output.tensor.dtype).newbyteorder("<")

    def _counts(self, fields: "_Fields", width: int) -> tuple[int, tuple[int, ...], int]:
        """The first count, each behaviour's, and the classified windows."""
        first, *counts = fields.take_each([width] * self.budget_fields)
        classified = counts.pop() if self.model.multi_label else sum(counts)
        return first, tuple(counts), classified

    def _first_budget(self, fields: "_Fields", header: _Header) -> Period:
        lost, counts, classified = self._counts(fields, self.first_count_bits)
        return Period(*header, lost + classified, lost, counts)

    def _budgets(self, fields: "_Fields", header: _Header) -> list[Period]:
        _, version, kind, boot, latest = header
        width = fields.take(_WIDTH_BITS)
        windows, bits = fields.take(width), _FLAG_BITS + self.budget_fields * width
        if width != self.count_bits(windows):
            raise DataError("counts that do not fit their period")
        periods: list[Period] = []
        while not periods or fields.left >= bits:
            sequence, body = (latest - len(periods)) % (1 << SEQUENCE_BITS[VERSION]), fields.peek(bits)
            flag = fields.take(_FLAG_BITS)
            flagged, counts, classified = self._counts(fields, width)
            if (lost := windows - flagged - classified) < 0:
                raise DataError("counts that do not fit their period")
            start = zip((version, kind, self.tag, boot, sequence), HEADER_FIELDS.values(), strict=True)
            alone = pack([*start, (width, _WIDTH_BITS), (windows, width), (body, bits)])
            periods.append(Period(alone, version, kind, boot, sequence, windows, lost, counts, flagged, flag))
        return periods[::-1]

    def _labels(self, fields: "_Fields", header: _Header) -> Period:
        version = header[1]
        width = self.first_label_bits if version == 1 else self.label_bits
        codes = fields.take_each([width] * fields.take(_LENGTH_BITS))
        return self._of_outcomes(header, [self._outcome(code, width, version) for code in codes])

    def _vector(self, fields: "_Fields", header: _Header) -> Period:
        """Version 1 has no label field, and judged each window alone."""
        if not fields.left:
            return self._of_outcomes(header, [LOST])
        tensor, head = self.model.graph.output.tensor, self.model.head
        width = 0 if header[1] == 1 else self._vector_label_bits
        code, size = fields.take(width), tensor.rows * tensor.row_bytes
        vector = np.frombuffer(fields.take(8 * size).to_bytes(size, "big"), self._element)
        alone = int(head.decide(vector[None])[1][0]) if head and not width else 0
        return self._of_outcomes(header, [self._outcome(code, width, VERSION) if width else alone], vector)

    def _outcome(self, code: int, width: int, version: int) -> int:
        classes = len(self.model.classes)
        if code >= (1 << width) - (1 if version == 1 else len(FLAGS)):
            return code - (1 << width)
        if code >= (1 << classes if self.model.multi_label else classes):
            raise DataError("a label that this model does not have")
        return code

    def _of_outcomes(self, header: _Header, outcomes: list[int], vector: Array | None = None) -> Period:
        flag, flagged = _flags(outcomes)
        counted = len(outcomes), outcomes.count(LOST), self.count(outcomes)
        return Period(*header, *counted, flagged, flag, tuple(outcomes), vector)


def pack(fields: Iterable[tuple[int, int]]) -> bytes:
    """Each field is a value and its width."""
    bits = length = 0
    for value, width in fields:
        bits, length = bits << width | value & (1 << width) - 1, length + width
    return (bits << -length % 8).to_bytes(-(-length // 8), "big")


def _flags(outcomes: Sequence[int]) -> tuple[int, int]:
    """The commonest flag, and the flagged windows."""
    times = [outcomes.count(LOST - flag) for flag in range(1, len(FLAGS))]
    return times.index(max(times)) + 1 if any(times) else 0, sum(times)


class _Fields:
    def __init__(self, payload: bytes) -> None:
        self._bits, self.left = int.from_bytes(payload, "big"), 8 * len(payload)

    def peek(self, width: int) -> int:
        if width > self.left:
            raise DataError("too short for an uplink of this model")
        return self._bits >> self.left - width & (1 << width) - 1

    def take(self, width: int) -> int:
        value = self.peek(width)
        self.left -= width
        return value

    def take_each(self, widths: Sequence[int]) -> list[int]:
        left = sum(widths)
        bits = self.take(left)
        return [bits >> (left := left - width) & (1 << width) - 1 for width in widths]


def write_formatter(model: Model, folder: Path) -> Path:
    """Write the uplink formatter that The Things Stack and ChirpStack take, in ECMAScript 5.1."""
    layout, vector = UplinkLayout(model), model.graph.output.tensor
    facts = {
        "tag": layout.tag,
        "behaviours": model.classes,
        "hasHead": model.head is not None,
        "multiLabel": model.multi_label,
        "flags": FLAGS,
        "windowSeconds": model.shape.seconds,
        "sequenceBits": SEQUENCE_BITS,
        "labelBits": {1: layout.first_label_bits, VERSION: layout.label_bits},
        "firstCountBits": layout.first_count_bits,
        "vector": {"length": vector.size, "type": vector.dtype, "scale": vector.scale, "zero": vector.zero_point},
    }
    template = Path(__file__).with_name(f"{FORMATTER}.j2").read_text(encoding="utf-8")
    path = folder / FORMATTER
    text = jinja2.Template(template, keep_trailing_newline=True).render(facts=facts)
    path.write_text(text, encoding="utf-8", newline="\n")
    return path
