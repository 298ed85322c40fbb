"""Cuts a head down to a flash budget."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from aar.arrays import Array
from aar.errors import ModelError
from aar.graph.core import Tensor
from aar.graph.heads import Head, Neighbours, Svm, Trees
from aar.graph.heads.base import memberships
from aar.graph.heads.pruning import fewer_leaves, first_rounds
from aar.scoring.f1 import macro_f1
from aar_export.c.heads import lower_head
from aar_export.c.source import CSource

_CLOSE_ENOUGH = 0.99  # of the budget


@dataclass(frozen=True)
class Cut:
    head: Head
    note: str | None  # what was cut and what that cost; None if the head fits as it is


def head_bytes(head: Head, vector: Tensor) -> int:
    """The flash that a head's constants take. Its kernel's code is the same whatever is cut."""
    source = _Tally()
    lower_head(head, vector, source)
    return source.constant_bytes


def cut_head(head: Head, vector: Tensor, flash_bytes: int, validation_vectors: Array, validation_labels: Array) -> Cut:
    """Of the largest smaller heads that fit, the one with the best validation macro F1."""
    size = partial(head_bytes, vector=vector)
    if (whole_bytes := size(head)) <= flash_bytes:
        return Cut(head, None)
    families = list(_families(head))
    candidates = _candidates(families, size, flash_bytes)
    if not candidates:
        least = size(families[-1].make(families[-1].least)) if families else whole_bytes
        raise ModelError(
            f"the head needs {whole_bytes:,} bytes of flash, or {least:,} when cut as far as it goes, "
            f"and {max(flash_bytes, 0):,} are free"
        )
    best, cost = candidates[0], "there are no validation windows to measure the cost on"
    if len(validation_labels):
        before, *after = (_macro_f1(one, validation_vectors, validation_labels) for one in (head, *candidates))
        best, cost = (
            candidates[int(np.argmax(after))],
            f"validation macro F1 went from {before:.3f} to {max(after):.3f}",
        )
    change = f"from {_describe(head)} ({whole_bytes:,} bytes) to {_describe(best)} ({size(best):,} bytes)"
    return Cut(best, f"The head was cut {change}; {cost}.")


class _Tally(CSource):
    """Counts the bytes of constants without printing them."""

    def array(self, name: str, values: Array) -> str:
        self.constant_bytes += -(-values.nbytes // 4) * 4
        return self._unique(name)


@dataclass(frozen=True)
class _Family:
    """Heads that grow with one count."""

    make: Callable[[int], Head]
    least: int
    most: int


def _families(head: Head) -> Iterator[_Family]:
    """Trees trade rounds for leaves, so there is a family for each halving of the leaves."""
    match head:
        case Trees():
            leaves = _most_leaves(head)
            for halvings in range(max(leaves - 1, 1).bit_length()):
                smaller = fewer_leaves(head, -(-leaves // 2**halvings))
                yield _Family(partial(first_rounds, smaller), 1, int(head.rounds.max()) + 1)
        case Neighbours():
            every_class_can_win = head.k * min(head.classes, len(np.unique(head.labels)))
            yield _Family(head.thinned, min(every_class_can_win, len(head.points)), len(head.points))
        case Svm():
            yield _Family(head.thinned, min(head.classes, len(head.points)), len(head.points))


def _candidates(families: list[_Family], size: Callable[[Head], int], flash_bytes: int) -> list[Head]:
    candidates: list[Head] = []
    for family in families:
        whole = family.make(family.most)
        if (whole_bytes := size(whole)) <= flash_bytes:
            return [*candidates, whole]
        if (least_bytes := size(family.make(family.least))) <= flash_bytes:
            candidates.append(_largest_within(family, size, flash_bytes, least_bytes, whole_bytes))
    return candidates


def _largest_within(family: _Family, size: Callable[[Head], int], budget: int, low_bytes: int, high_bytes: int) -> Head:
    """Size is nearly linear in the count, so interpolation needs few tries."""
    low, high, best = family.least, family.most, family.make(family.least)
    while high - low > 1 and low_bytes < _CLOSE_ENOUGH * budget:
        count = low + max(1, (high - low) * (budget - low_bytes) // (high_bytes - low_bytes))
        head = family.make(count)
        if (found := size(head)) <= budget:
            low, low_bytes, best = count, found, head
        else:
            high, high_bytes = count, found
    return best


def _macro_f1(head: Head, vectors: Array, labels: Array) -> float:
    assert isinstance(head, Trees | Neighbours | Svm)
    truth, predicted = (
        memberships(one, head.score_count, head.multi_label) for one in (labels, head.decide(vectors)[1])
    )
    return macro_f1(truth, predicted) or 0.0


def _most_leaves(trees: Trees) -> int:
    return int(np.bincount(trees.tree_of[trees.is_leaf]).max())


def _describe(head: Head) -> str:
    if isinstance(head, Trees):
        return f"{len(head.roots):,} trees of up to {_most_leaves(head):,} leaves"
    assert isinstance(head, Neighbours | Svm)
    return f"{len(head.points):,} points"
