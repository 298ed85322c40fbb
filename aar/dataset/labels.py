"""From labels as they were written to the classes that a model learns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aar.dataset.audit import Audit
from aar.dataset.description import Labels
from aar.dataset.names import Spellings, clean_name, name_key
from aar.dataset.recording import Recording, State
from aar.errors import DataError

MAX_LABELS = 2_000  # as written, before the map
UNLABELLED = ("unlabelled", "unlabeled")
FLAG_PREFIX = "label:"  # of a column of 0 and 1 in a tidy table

_YES = ("1", "true", "yes", "x")
_NO = ("", "0", "false", "no", "none")


def state_of_cells(cells: Sequence[str], columns: Sequence[str]) -> State:
    """What a row's label cells say. Among several, a cell of yes or no stands for its column's name."""
    if not any(cells):
        return None
    if len(cells) == 1:
        return frozenset(cells)
    names = set()
    for cell, column in zip(cells, columns, strict=True):
        if cell.lower() in _YES:
            names.add(clean_name(column.removeprefix(FLAG_PREFIX)))
        elif cell.lower() not in _NO:
            names.add(f"{column}={cell}" if cell.isdigit() else cell)
    return frozenset(names)


def shifted(recording: Recording, seconds: float) -> Recording:
    """The recording with its labels that much later. A sample whose label would come from a gap has none."""
    if not seconds:
        return recording
    wanted, period = recording.time - seconds, 1 / recording.rate_hz
    source = np.searchsorted(recording.time, wanted - period / 2).clip(max=len(recording) - 1)
    found = ~recording.after_gap[source] | (abs(recording.time[source] - wanted) <= period / 2)
    found &= wanted <= recording.time[-1] + period / 2
    state = np.where(found, recording.state[source], len(recording.states)).astype(np.int32)
    return replace(recording, state=state, states=(*recording.states, frozenset(UNLABELLED[:1])))


class LabelRules:
    """Applies `[labels]` to one recording after another."""

    def __init__(self, audit: Audit) -> None:
        self._audit, self._spellings = audit, Spellings(audit)
        self._seen: set[str] = set()
        self._labelled_samples = self._contested_samples = 0

    def label(self, recording: Recording, rules: Labels) -> Recording:
        """The recording with each state once, and with classes in place of written labels."""
        multi_label = recording.multi_label if rules.multi_label is None else rules.multi_label
        samples = np.bincount(recording.state, minlength=len(recording.states))
        distinct: dict[State, int] = {}
        index = np.zeros(len(samples), np.int32)
        for at in sorted(np.flatnonzero(samples), key=lambda at: -samples[at]):  # the commonest spelling first
            state, why_not = self._classes(recording.states[at], rules, multi_label)
            if state is None:
                self._audit.drop(why_not, samples[at], recording.file)
            elif len(state) > 1 and not multi_label:
                self._audit.drop("two labels at once", samples[at], recording.file)
                self._contested_samples += samples[at] * (rules.multi_label is None)
                state = None
            else:
                self._labelled_samples += samples[at]
            index[at] = distinct.setdefault(state, len(distinct))
        return replace(recording, state=index[recording.state], states=tuple(distinct), multi_label=multi_label)

    def finish(self, every: list[Labels]) -> None:
        if self._contested_samples > 0.1 * self._labelled_samples:
            raise DataError(
                f"{self._contested_samples:,} samples have two labels at once. Say in dataset.toml what that means:\n"
                "[labels]\nmulti_label = true  # or false, to drop those samples"
            )
        stated = [name for rules in every for name in (*rules.map, *rules.unlabelled, *(rules.keep or ()))]
        unseen = [name for name in stated if name_key(name) and name_key(name) not in self._seen]
        self._audit.note("[labels] names labels that no recording has", *unseen)

    def _classes(self, written: State, rules: Labels, multi_label: bool) -> tuple[State, str]:
        """The classes of a state, or None and the reason."""
        rest = rules.rest
        if written is None:
            return frozenset([self._spellings.usual(rest)]) if rest else None, "unlabelled"
        by_key = {name_key(label): name for label, name in rules.map.items()}
        mapped = {rules.map.get(name, by_key.get(name_key(name), name)).strip() for name in written}
        keys = set(map(name_key, written | mapped))
        self._seen |= keys
        if keys & {*UNLABELLED, *map(name_key, rules.unlabelled)}:
            return None, "unlabelled"
        keep = {name_key(name): name for name in rules.keep or ()}
        kept = mapped - {""} if rules.keep is None else {keep[key] for key in map(name_key, mapped) if key in keep}
        if not kept and rest and mapped != {""}:
            kept = {rest}
        if not kept and not multi_label:
            return None, "labels that are not kept" if written else "unlabelled"
        return frozenset(map(self._spellings.usual, sorted(kept))), ""
