"""The fingerprint and the time of every period, kept on disk so that only those near a new one are read."""

import sqlite3
from array import array

import numpy as np

from aar.arrays import Array

_BLOCK = 480  # periods, whose marks just fit a page of the database


class Marks:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._blocks: dict[tuple[str, int, int], array[int]] = {}
        self._changed: set[tuple[str, int, int]] = set()
        database.execute(
            "CREATE TABLE IF NOT EXISTS marks (collar, start, block, pairs, UNIQUE (collar, start, block))"
        )

    def get(self, collar: str, start: int, place: int) -> tuple[int, int]:
        """Zeros for a period that has not come."""
        pairs, at = self._block((collar, start, place // _BLOCK)), 2 * (place % _BLOCK)
        return pairs[at], pairs[at + 1]

    def put(self, collar: str, start: int, place: int, mark: int, time: int) -> None:
        key, at = (collar, start, place // _BLOCK), 2 * (place % _BLOCK)
        pairs = self._block(key)
        pairs[at], pairs[at + 1] = mark, time
        self._changed.add(key)

    def put_many(self, collar: str, start: int, places: Array, pairs: Array) -> int:
        """Returns how many of the places were empty."""
        fresh = 0
        for number in np.unique(places // _BLOCK).tolist():
            block, chosen = np.asarray(self._block((collar, start, number))).reshape(-1, 2), places // _BLOCK == number
            fresh -= int(np.count_nonzero(block[:, 0]))
            block[places[chosen] % _BLOCK] = pairs[chosen]
            fresh += int(np.count_nonzero(block[:, 0]))
            self._changed.add((collar, start, number))
        return fresh

    def flush(self) -> None:
        """Into the database's open transaction."""
        rows = ((*key, self._blocks[key].tobytes()) for key in sorted(self._changed))
        self._database.executemany("INSERT OR REPLACE INTO marks VALUES (?, ?, ?, ?)", rows)
        self._blocks.clear()
        self._changed.clear()

    def _block(self, key: tuple[str, int, int]) -> "array[int]":
        if (block := self._blocks.get(key)) is None:
            query = "SELECT pairs FROM marks WHERE collar = ? AND start = ? AND block = ?"
            row = self._database.execute(query, key).fetchone()
            block = self._blocks[key] = array("I", row[0] if row else bytes(8 * _BLOCK))
        return block
