"""A recording's file as each animal's rows, a bounded number at a time."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from operator import or_

import numpy as np
import polars as pl

from aar.arrays import Array
from aar.clocks import Clock
from aar.dataset.audit import Audit
from aar.dataset.cleaning.animals import NAMED_BY_FILE
from aar.dataset.cleaning.pairing import INCOMPLETE
from aar.dataset.description import Description
from aar.dataset.labels import MAX_LABELS, UNLABELLED, state_of_cells
from aar.dataset.names import Spellings, clean_name, name_key
from aar.dataset.reading.bursts import Bursts, unpack_bursts
from aar.dataset.reading.cells import Cells, is_number
from aar.dataset.reading.columns import find_layout
from aar.dataset.reading.contents import could_name, refuse_unnamed_animals
from aar.dataset.reading.headings import VAGUE_LABEL_NAMES, named
from aar.dataset.reading.readings import in_standard_units
from aar.dataset.reading.stamps import Stamps
from aar.dataset.reading.tables import LINE, open_source
from aar.dataset.recording import Rows, State, changes
from aar.dataset.sources import Source
from aar.errors import DataError

MAX_ANIMALS = 10_000
MAX_HELD_ROWS = 2_500_000


def read_rows(source: Source, description: Description, animals: Spellings, audit: Audit) -> Iterator[Rows]:
    """Each animal's rows in one piece, or in several when the file is too long to hold. A missing reading is NaN."""
    held: dict[str, list[Rows]] = {}
    reader = _RowReader(source, description, animals, audit)
    for block in reader.blocks():
        for rows in block:
            held.setdefault(rows.animal, []).append(rows)
        if sum(len(rows) for parts in held.values() for rows in parts) > MAX_HELD_ROWS:
            yield from _release(held, {rows.animal for rows in block})
    if not reader.rows_read:
        audit.note("No samples in", source.name)
    if source.gyroscope and not reader.timed:
        reader.refuse_other_rate(_RowReader(source.gyroscope, description, animals, Audit()))
    for animal in list(held):
        yield _joined(held.pop(animal))


def first_time(source: Source, description: Description) -> tuple[float, Clock]:
    """When the file starts, or zero if its first rows do not tell."""
    with suppress(DataError):
        return _RowReader(source, description, Spellings(Audit()), Audit()).first_time()
    return 0.0, Clock.ELAPSED


def _release(held: dict[str, list[Rows]], current: set[str]) -> Iterator[Rows]:
    """Give up the animals that the file has moved on from, or else everything up to each one's last bout."""
    if finished := [animal for animal in held if animal not in current]:
        yield from (_joined(held.pop(animal)) for animal in finished)
        return
    for animal in list(held):
        rows = _joined(held.pop(animal))
        last_bout = int(np.flatnonzero(changes(rows.state))[-1])
        if last_bout > len(rows) // 2:
            held[animal] = [rows.take(np.arange(last_bout, len(rows)))]
            rows = rows.take(slice(last_bout))
        yield rows


def _joined(parts: list[Rows]) -> Rows:
    time, values, state = zip(*((part.time, part.values, part.state) for part in parts), strict=True)
    return replace(parts[-1], time=np.concatenate(time), values=np.concatenate(values), state=np.concatenate(state))


class _RowReader:
    def __init__(self, source: Source, description: Description, animals: Spellings, audit: Audit) -> None:
        self._source, self._description, self._animals, self._audit = source, description, animals, audit
        self._table = unpack_bursts(open_source(source, description), source.name)
        self._head = self._table.head
        self._layout = layout = find_layout(self._head, source, description.columns)
        self._labels = [] if description.annotations else layout.labels
        self._stamps = Stamps(layout, self._head, description.time, source.name)
        self.timed = self._stamps.timed
        self._states: dict[State, int] = {}
        self.rows_read: Counter[str] = Counter()  # by animal
        nameless = self.timed and "animal" not in layout.roles and "animal" not in source.fields
        self._may_name_animals = [index for index in layout.unused if nameless and could_name(layout.columns[index])]
        if isinstance(self._table, Bursts) and None in (description.units.zero, description.units.counts_per_g):
            raise DataError(
                f"{source.name} holds raw counts. From the tag's calibration, state under [units] in a dataset.toml "
                "what it reads at 0 g (zero) and how many counts make 1 g (counts_per_g), as one number or three."
            )

    def blocks(self) -> Iterator[list[Rows]]:
        layout, file = self._layout, self._source.name
        self._remark()
        texts = [*layout.roles.values(), *self._labels, *self._may_name_animals]
        types: dict[int, pl.DataType] = dict.fromkeys(texts, pl.String())
        types |= {layout.roles[channel]: pl.Float32() for channel in layout.channels}
        time = layout.roles.get("time")
        if time is not None and is_number("".join(layout.columns[time][:1])) and not self._description.time.format:
            types[time] = pl.Float64()
        on_cut = partial(self._audit.drop, "a half-written last row", 1, file)
        for frame in self._table.blocks(layout.first, len(layout.names), types, on_cut):
            yield self._split(frame)

    def first_time(self) -> tuple[float, Clock]:
        if not self.timed:
            return self._stamps.start, self._stamps.clock
        row, roles = self._head[self._layout.first], self._layout.roles
        frame = pl.DataFrame({str(index): ["".join(row[index : index + 1])] for index in roles.values()} | {LINE: [0]})
        return float(np.nan_to_num(self._stamps.read(partial(self._cells, frame))[0])), self._stamps.clock

    def _remark(self) -> None:
        layout, file = self._layout, self._source.name
        for remark in self._table.remarks:
            self._audit.note(remark, file)
        if layout.header is None and layout.unused and not self._description.columns.ax:
            self._audit.note(
                "Unnamed columns after the accelerometer's were not read; see [columns]. They are in", file
            )
        if not (layout.labels or self._description.annotations or "label" in self._source.fields):
            vague = (layout.names[index] for index in named(layout.names, [VAGUE_LABEL_NAMES]))
            self._audit.note("Columns of numbers or flags are labels only if `label` under [columns] says so", *vague)

    def refuse_other_rate(self, other: "_RowReader") -> None:
        """Files without times are laid side by side row by row, so they must be about as long."""
        own, others = self.rows_read.total(), sum(len(rows) for block in other.blocks() for rows in block)
        if not other.timed and abs(own - others) > 0.02 * own:
            raise DataError(
                f"{self._source.name} has {own:,} samples and {other._source.name} has {others:,}. "
                "Without a time column in each, they can only be joined if they have the same rate and length."
            )

    def _cells(self, frame: pl.DataFrame, index: int) -> Cells:
        return Cells(frame[str(index)], frame[LINE], self._source.name, self._layout.names[index])

    def _split(self, frame: pl.DataFrame) -> list[Rows]:
        frame, values = self._readings(frame)
        if frame.is_empty():
            return []
        time = self._stamps.read(partial(self._cells, frame)) if self.timed else np.zeros(len(frame))
        refuse_unnamed_animals(time, [self._cells(frame, index) for index in self._may_name_animals])
        state = self._state(frame)
        block = Rows(
            file=self._source.name,
            animal="",
            clock=self._stamps.clock,
            channels=self._layout.channels,
            time=time,
            values=values,
            state=state,
            states=tuple(self._states),
            multi_label=len(self._labels) > 1,
        )
        parts = (self._usable(replace(block.take(rows), animal=animal)) for animal, rows in self._by_animal(frame))
        return [part for part in parts if len(part)]

    def _readings(self, frame: pl.DataFrame) -> tuple[pl.DataFrame, Array]:
        """The rows that are samples, if only incomplete ones, and their readings in g and degrees a second."""
        columns = [self._cells(frame, self._layout.roles[channel]) for channel in self._layout.channels]
        numbers, others = zip(*(cells.numbers() for cells in columns), strict=True)
        values = np.empty((len(frame), len(columns)), np.float32, order="F")
        for index, cells in enumerate(columns):
            values[:, index] = numbers[index].cast(pl.Float32).to_numpy()
            cells.refuse_grouping_points(values[:, index])
        written = [self._layout.units[self._layout.roles[channel]] for channel in self._layout.channels]
        in_standard_units(values, self._layout.channels, written, self._description.units)
        if not any(column.has_nulls() for column in numbers):
            return frame, values
        some_number = reduce(or_, (column.is_not_null() for column in numbers))
        words = reduce(or_, others)
        for cells, other in zip(columns, others, strict=True):
            cells.refuse(other & some_number, "is not a number.")
        # A sample whose readings are all missing still takes its time. A title, a header or a blank row does not.
        filled = (
            frame.drop(LINE).select(pl.sum_horizontal(pl.all().cast(pl.String).str.strip_chars() != "")).to_series()
        )
        samples = some_number | (~words & (filled >= 2))
        self._audit.drop("rows that hold no readings", int((~samples & (filled > 0)).sum()), self._source.name)
        return frame.filter(samples), values[samples.to_numpy()]

    def _state(self, frame: pl.DataFrame) -> Array:
        """Each row's index into the file's states."""
        index: Array = np.zeros(len(frame), np.int32)
        combinations: list[tuple[str, ...]] = [()]
        for column in self._labels:
            within, names = self._cells(frame, column).distinct(MAX_LABELS)
            index = index * len(names) + within
            used = np.flatnonzero(np.bincount(index))
            combinations = [(*combinations[code // len(names)], names[code % len(names)]) for code in used]
            index = np.searchsorted(used, index)
            if len(combinations) > MAX_LABELS:
                raise DataError(f"{self._source.name} has more than {MAX_LABELS:,} combinations of labels.")
        titles = [self._layout.names[column] for column in self._labels]
        from_path = (clean_name(self._source.fields.get("label", UNLABELLED[0])),)
        states = [state_of_cells(cells or from_path, titles) for cells in combinations]
        return np.asarray(np.array([self._states.setdefault(s, len(self._states)) for s in states], np.int32)[index])

    def _by_animal(self, frame: pl.DataFrame) -> Iterator[tuple[str, Array | slice]]:
        if "animal" not in self._layout.roles:
            fields = self._source.fields
            name = fields.get("animal") or fields.get("stem") or self._source.stem
            if "animal" not in fields:
                self._audit.note(NAMED_BY_FILE, name)
            yield self._named(clean_name(name) or name), slice(None)
            return
        index, written = self._cells(frame, self._layout.roles["animal"]).distinct(MAX_ANIMALS)
        names, merged = np.unique(list(map(self._named, written)), return_inverse=True)
        index = merged[index]
        order = np.argsort(index, kind="stable")
        parts = np.split(order, np.cumsum(np.bincount(index))[:-1])
        for name, rows in sorted(zip(names.tolist(), parts, strict=True), key=lambda part: part[1][0]):
            yield name, slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows

    def _named(self, name: str) -> str:
        return self._animals.usual(name and self._description.animal_prefix + name)

    def _usable(self, rows: Rows) -> Rows:
        description = self._description
        if not rows.animal:
            self._audit.drop("rows without an animal", len(rows), rows.file)
            return rows.take(slice(0))
        if name_key(rows.animal) in map(name_key, description.exclude_animals):
            self._audit.drop("excluded animals", len(rows), rows.file)
            return rows.take(slice(0))
        if not self.timed:
            rows = replace(rows, time=self._stamps.of_rows(self.rows_read[rows.animal] + np.arange(len(rows))))
        self.rows_read[rows.animal] += len(rows)
        known = np.isfinite(rows.time)
        self._audit.drop(INCOMPLETE, len(rows) - known.sum(), rows.file)
        return rows if known.all() else rows.take(known)
