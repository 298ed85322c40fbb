"""What every kind of head is fitted to, and what comes back."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_info

from aar.arrays import Array
from aar.graph.heads import Head
from aar.graph.heads.base import memberships

DEFAULT_BYTES = 640 * 1024  # a head this large fits a 1 MB part beside any of the models and the firmware


def threads() -> int:
    """For libraries that would take every core, whatever OMP_NUM_THREADS or a study's job allows. -1 is no limit."""
    return min((int(pool["num_threads"]) for pool in threadpool_info()), default=-1)


class Examples(NamedTuple):
    vectors: Array  # [n, length], as the graph stores them
    labels: Array  # [n]: class indices, or masks


@dataclass(frozen=True)
class FittedHead:
    head: Head
    files: dict[str, str] = field(default_factory=dict)  # by name: text to keep in the run


@dataclass(frozen=True)
class HeadTask:
    train: Examples
    validation: Examples  # may be empty
    classes: int
    multi_label: bool
    seed: int

    @property
    def length(self) -> int:
        return int(self.train.vectors.shape[1])

    @cached_property
    def members(self) -> Array:
        """Bool [n, classes], of the training examples."""
        return memberships(self.train.labels, self.classes, self.multi_label)

    @cached_property
    def present(self) -> Array:
        """The classes that have training examples."""
        return np.flatnonzero(self.members.any(axis=0))

    def fair_order(self, at_least: int) -> Array:
        """A shuffle of the examples whose every first part has each label's share, after `at_least` of each."""
        shuffled = np.random.default_rng(self.seed).permutation(len(self.train.labels))
        _, groups, sizes = np.unique(self.train.labels[shuffled], return_inverse=True, return_counts=True)
        ranks = np.argsort(np.argsort(groups, kind="stable")) - (np.cumsum(sizes) - sizes)[groups]
        order: Array = shuffled[
            np.argsort(np.where(ranks < at_least, ranks - at_least, ranks / sizes[groups]), kind="stable")
        ]
        return order

    def one_against_rest(self, label: int) -> tuple[Examples, Examples]:
        """Training and validation examples, labelled 1 where the class holds and 0 elsewhere."""
        train, validation = (
            Examples(vectors, memberships(labels, self.classes, self.multi_label)[:, label].astype(np.int32))
            for vectors, labels in (self.train, self.validation)
        )
        return train, validation
