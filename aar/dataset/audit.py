"""The account of what reading dropped, doubted or could not accept."""

from collections import Counter, defaultdict
from collections.abc import Iterable


class Audit:
    def __init__(self) -> None:
        self.dropped: Counter[str] = Counter()  # samples, by reason
        self._dropped_from: dict[str, set[str]] = defaultdict(set)
        self._notes: dict[str, set[str]] = defaultdict(set)

    def drop(self, reason: str, samples: int, file: str) -> None:
        if samples:
            self.dropped[reason] += int(samples)
            self._dropped_from[reason].add(file)

    def note(self, remark: str, *subjects: str) -> None:
        """Say `remark` once, followed by all the files or names that it holds for."""
        if subjects:
            self._notes[remark].update(subjects)

    def files_of(self, reason: str) -> list[str]:
        return sorted(self._dropped_from[reason])

    def subjects_of(self, remark: str) -> list[str]:
        return sorted(self._notes.get(remark, ()))

    @property
    def notes(self) -> list[str]:
        return [f"{remark}: {listed(sorted(subjects))}" for remark, subjects in self._notes.items()]

    @property
    def lines(self) -> list[str]:
        """All of it, for a person."""
        return [
            f"Dropped {samples:,} samples, {reason}: {listed(self.files_of(reason), 2)}"
            for reason, samples in self.dropped.most_common()
        ] + self.notes


def listed(names: Iterable[str], most: int = 6) -> str:
    every = list(names)
    return ", ".join(every[:most]) + (f" and {len(every) - most:,} more" if len(every) > most else "")
