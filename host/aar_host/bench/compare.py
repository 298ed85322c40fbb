"""Holds a device's answers to the reference's."""

from dataclasses import dataclass

import numpy as np

from aar.arrays import Array
from aar.graph.model import Answers, Model
from aar.graph.ops.features import ABSOLUTE_TOLERANCE, RELATIVE_TOLERANCE

# For models with float features only. Every other model must give the reference's bytes.
INTEGER_TOLERANCE = 2  # steps


@dataclass(frozen=True)
class Differences:
    wrong: dict[str, Array]  # for each part of an answer, whether it is wrong in each window
    expected: Answers  # the reference's, or with float features its head's for the device's own vectors
    label_agreement: float
    tolerance: str | None  # None: byte for byte

    @property
    def mismatched(self) -> Array:
        return np.flatnonzero(np.any(list(self.wrong.values()), axis=0))

    def parts(self, window: int) -> list[str]:
        return [part for part, wrong in self.wrong.items() if wrong[window]]


def compare(model: Model, windows: Array, device: Answers, quick_labels: Array) -> Differences:
    """`quick_labels` are from the label-only call."""
    reference = model.run(windows)
    scores, labels = reference.scores, reference.labels
    if model.exact:
        vector_wrong, tolerance = _bytes_differ(device.vectors, reference.vectors), None
    else:
        vector_wrong, tolerance = _too_far(device.vectors, reference.vectors)
        if model.head:
            scores, labels = model.head.decide(device.vectors)
    wrong = {
        "vector": vector_wrong,
        "scores": _bytes_differ(device.scores, scores),
        "label": device.labels != labels,
        "label-only call": quick_labels != labels,
    }
    expected = reference if model.exact else Answers(device.vectors, scores, labels)
    return Differences(wrong, expected, float(np.mean(device.labels == reference.labels)), tolerance)


def _bytes_differ(found: Array, expected: Array) -> Array:
    bits = f"u{found.itemsize}"
    return np.asarray((found.view(bits) != expected.astype(found.dtype).view(bits)).any(axis=1))


def _too_far(found: Array, expected: Array) -> tuple[Array, str]:
    if found.dtype.kind == "f":
        allowed = ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * np.abs(np.nan_to_num(expected, posinf=0, neginf=0))
        stated = f"{ABSOLUTE_TOLERANCE:g} plus {RELATIVE_TOLERANCE:g} of each value"
    else:
        allowed, stated = INTEGER_TOLERANCE, f"{INTEGER_TOLERANCE} steps"
    close = np.isclose(found.astype(np.float64), expected, rtol=0, atol=allowed, equal_nan=True)
    return np.asarray(~close.all(axis=1)), stated
