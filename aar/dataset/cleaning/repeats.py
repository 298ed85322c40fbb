"""Samples that a dataset holds twice. Kept, they would count double and could land on both sides of a split."""

import hashlib
from collections import defaultdict

import numpy as np

from aar.arrays import Array
from aar.dataset.audit import Audit
from aar.dataset.description import toml
from aar.dataset.recording import Rows, counting, runs
from aar.errors import DataError

_STRETCH = 128  # rows that are recognised, and dropped, together
_PROBE = 8  # rows at each end of a stretch that stand for it
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Repeats:
    """Remembers a fingerprint of everything read so far."""

    def __init__(self, audit: Audit) -> None:
        self._audit = audit
        self._wholes: dict[bytes, tuple[str, str, frozenset[object]]] = {}
        self._stretches: dict[str, list[tuple[Array, Array]]] = defaultdict(list)  # fingerprints and time spans

    def refuse_copy(self, rows: Rows) -> None:
        """Stop if the same readings have come before for another animal, or in another file for another label."""
        if len(rows) < 4 * _PROBE or (rows.values[0] == rows.values[1 : 4 * _PROBE]).all():
            return
        digest = hashlib.sha256(rows.values[:: len(rows) // 4096 + 1].tobytes()).digest()
        labels = frozenset(rows.states[index] for index in np.flatnonzero(np.bincount(rows.state)))
        file, animal, earlier = self._wholes.setdefault(digest, (rows.file, rows.animal, labels))
        if file == rows.file and animal != rows.animal:
            raise DataError(
                f"{file} holds the same readings for {animal} and {rows.animal}. "
                f"Leave out the wrong one in dataset.toml:\nexclude_animals = {toml([rows.animal])}"
            )
        if file != rows.file and (animal, earlier) != (rows.animal, labels):
            raise DataError(
                f"{file} and {rows.file} hold the same readings for different "
                f"{'animals' if animal != rows.animal else 'labels'}. Leave out the wrong one in dataset.toml:\n"
                f"exclude = {toml([rows.file])}"
            )

    def unseen(self, rows: Rows) -> Rows:
        """Of rows in order of time, those that the animal has not had before with the same times and readings."""
        if len(rows) < _PROBE:
            return rows
        known = self._stretches[rows.animal]
        rivals = [pair for pair in known if pair[1][0, 0] <= rows.time[-1] and pair[1][-1, 1] >= rows.time[0]]
        if rivals:
            prints, spans = (np.concatenate(part) for part in zip(*rivals, strict=True))
            here = np.lib.stride_tricks.sliding_window_view(_hashes(rows, slice(None)), _PROBE).sum(axis=1)
            repeated = spans[np.isin(prints, here).any(axis=1)]
            edges = np.zeros(len(rows) + 1, np.int32)
            np.add.at(edges, np.searchsorted(rows.time, repeated[:, 0] - 1e-4), 1)
            np.add.at(edges, np.searchsorted(rows.time, repeated[:, 1] + 1e-4), -1)
            fresh = np.cumsum(edges[:-1]) == 0
            self._audit.drop("the same times and readings a second time", len(rows) - fresh.sum(), rows.file)
            rows = rows.take(fresh)
        if len(rows) >= _PROBE:
            known.append(_fingerprints(rows))
        return rows


def _fingerprints(rows: Rows) -> tuple[Array, Array]:
    """For each stretch, the hashes of its two ends and the times of those."""
    _, between_gaps = runs(np.diff(rows.time, prepend=-np.inf) > 2)
    first, lengths = runs(counting(between_gaps) % _STRETCH == 0)
    ends = np.stack([first, first + lengths - 1], axis=1)
    probes = (ends - (0, _PROBE - 1)).clip(0, len(rows) - _PROBE)[:, :, None] + np.arange(_PROBE)
    return _hashes(rows, probes.ravel()).reshape(probes.shape).sum(axis=2), rows.time[ends]


def _hashes(rows: Rows, chosen: Array | slice) -> Array:
    mixed: Array = np.rint(rows.time[chosen] * 1000).astype(np.int64).view(np.uint64)
    for channel in rows.values.T[:3]:
        mixed = (mixed * _MIXER + channel[chosen].view(np.uint32)) * _MIXER
        mixed ^= mixed >> np.uint64(29)
    return mixed
