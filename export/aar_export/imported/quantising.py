"""Quantises an imported float network on half of the user's inputs, and compares it with the original on the rest."""

from dataclasses import dataclass

import numpy as np

from aar.arrays import Array
from aar.errors import DataError, ModelError
from aar.graph.core import Graph
from aar.graph.model import Model
from aar.graph.passes.narrowest import narrowest
from aar_export.imported.original import Original
from aar_export.imported.statement import Statement

MIN_INPUTS = 16
WANTED_AGREEMENT = 0.99
# Mean difference of the float graph's outputs from the original's, as a share of their size. A hybrid file's own
# rounding stays far below it.
_MAX_FLOAT_ERROR = 0.1


@dataclass(frozen=True)
class Quantised:
    graph: Graph
    check_windows: Array  # which calibration did not see
    agreement: float | None  # of labels
    notes: list[str]


def quantised(model: Model, windows: Array, original: Original, statement: Statement | None) -> Quantised:
    if (count := len(np.unique(windows, axis=0))) < MIN_INPUTS:
        raise DataError(
            f"--data gives {count} different inputs, and calibration needs {MIN_INPUTS}; a few hundred are best"
        )
    # Shuffled, in case the inputs take turns between classes.
    calibration, check = (windows[np.sort(half)] for half in np.array_split(_shuffled(len(windows)), 2))
    expected = original.run(statement.real_inputs(original.shape, check) if statement else check)
    if not _error(model, model.graph.run(check), expected) <= _MAX_FLOAT_ERROR:
        raise ModelError(f"the network as it was read here gives other outputs than {original.runtime} does")
    graph = narrowest(model.graph, calibration, gives_scores=model.head is not None)
    outputs = graph.run(check)
    if model.head is None:
        note = f"Its outputs differ from {original.runtime}'s by {_error(model, outputs, expected):.2%} of their size."
        return Quantised(graph, check, None, [note])
    labels = expected.argmax(axis=1)
    agreement = float(np.mean(outputs.argmax(axis=1) == labels))
    notes = [
        f"It was quantised on {len(calibration):,} inputs. On {len(check):,} others, {agreement:.1%} of its labels are "
        f"those of the original in {original.runtime}."
    ]
    if agreement < WANTED_AGREEMENT:
        notes.append(
            f"That is under {WANTED_AGREEMENT:.0%}. More inputs may help; near ties between classes flip easily."
        )
    if len(set(labels)) == 1:
        notes.append(
            "The original gives all of these inputs one label. Check their units, and give some of each class."
        )
    return Quantised(graph, check, agreement, notes)


def _shuffled(count: int) -> Array:
    return np.random.default_rng(0).permutation(count)


def _error(model: Model, outputs: Array, expected: Array) -> float:
    """Class scores may all be shifted alike, as they are where a last LogSoftmax is left out."""
    if model.head is not None:
        outputs, expected = (scores - scores.max(axis=1, keepdims=True) for scores in (outputs, expected))
    return float(np.abs(outputs - expected).mean() / (np.abs(expected).mean() + 1e-12))
