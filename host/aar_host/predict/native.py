"""Decisions from the model's C, run on this PC, so that they are the device's and come quickly."""

import ctypes
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import numpy as np

from aar.arrays import Array
from aar.errors import ModelError, ToolError
from aar.graph.decisions import Decisions, margins_of
from aar.graph.heads.base import label_of
from aar.graph.model import Model
from aar_export.stored import Export
from aar_host.link.layouts import decision_type
from aar_host.predict.compiled import load_compiled

_CHECK_WINDOWS = 12
_WARM_UP = 24  # windows
_MIN_PART = 10 * _WARM_UP


class Stream:
    """One collar's windows, in order. Joined, what `feed` and `flush` return is `Model.decide` of all of them."""

    def __init__(self, model: Model, library: ctypes.CDLL, arena_bytes: int, pool: Executor) -> None:
        self._model, self._library, self._pool = model, library, pool
        self._arena_bytes = arena_bytes
        self._state = self._reset_state()

    def feed(self, windows: Array, starts: Array) -> Decisions:
        """The decisions that are ready. `starts` is true where a sequence begins.

        Each core takes a part of a long batch. A part cannot wait for the state that the part before leaves, so it
        guesses: it first runs a few earlier windows, by when a model has mostly forgotten the rest. A part whose guess
        proves wrong by a single bit is run again, so the result is exact.
        """
        taken = self._model.graph.input.tensor
        if windows.dtype != taken.dtype or windows.shape != (len(starts), taken.rows, taken.channels):
            raise ModelError(f"the model takes {taken.dtype} windows of shape [n, {taken.rows}, {taken.channels}]")
        windows, starts = np.ascontiguousarray(windows), np.ascontiguousarray(starts, bool)
        count = max(1, min(os.cpu_count() or 1, len(windows) // _MIN_PART))
        parts = [slice(*ends) for ends in pairwise(len(windows) * index // count for index in range(count + 1))]

        def guessed(part: slice) -> tuple[bytes, Array, Array]:
            state = self._reset_state() if part.start else self._state.copy()
            before = slice(max(0, part.start - _WARM_UP), part.start)
            self._follow(state, windows[before], starts[before])
            return state.tobytes(), self._follow(state, windows[part], starts[part]), state

        decided = []
        for part, (guess, decisions, state) in zip(parts, list(self._pool.map(guessed, parts)), strict=True):
            if guess == self._state.tobytes():
                decided.append(decisions)
                self._state = state
            else:
                decided.append(self._follow(self._state, windows[part], starts[part]))
        return self._decisions(np.concatenate(decided))

    def flush(self) -> Decisions:
        """End the sequence, and give the decisions that were held back."""
        decisions = self._room(0)
        return self._decisions(decisions[: self._library.native_flush(self._state.ctypes, decisions.ctypes)])

    def _follow(self, state: Array, windows: Array, starts: Array) -> Array:
        arena, aligned = np.empty(self._arena_bytes // 8 + 1, np.int64), np.empty(windows.shape[1:], windows.dtype)
        decisions = self._room(len(windows))
        buffers = (array.ctypes for array in (arena, aligned, state, windows, starts))
        return decisions[: self._library.native_follow(*buffers, len(windows), decisions.ctypes)]

    def _reset_state(self) -> Array:
        return np.zeros(self._model.state_bytes // 4, np.int32)

    def _room(self, windows: int) -> Array:
        return np.empty(windows + self._model.delay + 1, decision_type(self._model))

    def _decisions(self, written: Array) -> Decisions:
        model, labels, scores = self._model, written["label"].copy(), written["scores"].astype(np.int32)
        unflagged = np.where(written["flag"], label_of(scores + np.array(model.bias or 0), model.multi_label), labels)
        margins = margins_of(scores, unflagged, model.multi_label)
        return Decisions(labels, written["confidence"].copy(), written["flag"].copy(), scores, margins)


@contextmanager
def decider(export: Export, cache: Path) -> Iterator[Callable[[], Stream]]:
    """Yield a function that makes a new `Stream`."""
    model = export.model
    if model.head is None:
        raise ModelError("this export has no head, so it gives no labels; export it again without --head none")
    _ = export.library  # a float export has no C, and this says so
    compiled = load_compiled(model, cache)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        stream, check = Stream(model, *compiled, pool), export.check_windows[:_CHECK_WINDOWS]
        decided = [stream.feed(check, np.zeros(len(check), bool)), stream.flush()]
        if model.exact and not np.array_equal(np.concatenate([d.labels for d in decided]), model.decide(check).labels):
            raise ToolError("this PC's build does not give the reference's labels; set CC to another compiler")
        yield lambda: Stream(model, *compiled, pool)
