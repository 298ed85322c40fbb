"""What a model's predictions say about the labels: a clock that is off, and bouts that look mislabelled."""

import numpy as np
from pydantic import BaseModel

from aar.arrays import Array
from aar.dataset.recording import changes, runs
from aar.scoring.predictions import Predictions, label_names

MAX_OFFSET_SECONDS = 15 * 3600  # covers any time zone
MAX_DOUBTFUL_BOUTS = 20

# The best of thousands of shifts always beats no shift by a little, so it is believed only if it passes all of these.
MIN_MENDED = 0.3  # the share of the disagreement between labels and predictions that it removes
MIN_AGREEMENT = 0.6  # after it
MIN_CONSISTENCY = 2.5  # the bouts' summed gain over its standard error; six equal gains and no loss fall just short

_BLOCK = 1 << 16  # windows that one FFT covers


class DoubtfulBout(BaseModel):
    """A labelled bout that the model mostly takes for something else."""

    animal: str
    file: str
    start: str
    seconds: float
    label: str
    prediction: str
    share: float  # of the bout that was given this prediction
    confidence: float | None  # the mean, there


def label_offsets(predictions: Predictions) -> dict[str, float]:
    """For each animal, the seconds to add to its labels' times to bring them in line with its recordings; mostly 0."""
    window, offsets = predictions.window_seconds, {}
    reach = int(MAX_OFFSET_SECONDS / window)
    # Each window's place on one axis, in windows. Stretches on different clocks lie too far apart to meet.
    steps = np.where(predictions.new_clock, np.inf, np.diff(predictions.time, prepend=0) / window)
    place = np.cumsum(np.minimum(steps, _BLOCK + reach + 2)).round().astype(np.int64)
    bout = np.cumsum(_starts_bout(predictions))
    for first, length in zip(*runs(changes(predictions.animal)), strict=True):
        own = slice(first, first + length)
        seconds, predicted = predictions.seconds[own], predictions.predicted[own]
        if seconds[:, -1].any():
            correlation = _correlation(place[own], seconds, predicted, reach)
            shift = int(correlation[1:-1].argmax()) + 1 - reach
            believed = shift != 0 and _is_believable(shift, place[own], bout[own] - bout[first], seconds, predicted)
            offset = (shift + _vertex(*correlation[reach + shift - 1 :][:3])) * window if believed else 0.0
            offsets[predictions.animals[predictions.animal[first]]] = round(offset, 1)
    return offsets


def _correlation(place: Array, seconds: Array, predicted: Array, reach: int) -> Array:
    """The cross-correlation of labels and predictions, summed over classes, for shifts from -reach to reach."""
    labelled = seconds[:, -1:]
    truth = seconds[:, :-1] - labelled * seconds[:, :-1].sum(axis=0) / labelled.sum()
    guess, rows = predicted - predicted.mean(axis=0), np.flatnonzero(labelled)
    total = np.zeros(2 * reach + 1)
    for block in np.split(rows, np.flatnonzero(np.diff(place[rows] // _BLOCK)) + 1):
        near = slice(*np.searchsorted(place, [place[block[0]] - reach, place[block[-1]] + reach + 1]))
        at, near_at = place[block] - place[block[0]], place[near] - place[near][0]
        size = 1 << int(at[-1] + near_at[-1] + 1).bit_length()
        dense = np.zeros((2, truth.shape[1], size), np.float32)
        dense[0][:, at], dense[1][:, near_at] = truth[block].T, guess[near].T
        labels, guesses = np.fft.rfft(dense)
        circular = np.fft.irfft((labels.conj() * guesses).sum(axis=0))
        lags = np.arange(-at[-1], near_at[-1] + 1)
        shifts = lags + place[near][0] - place[block[0]]
        within = abs(shifts) <= reach
        total[shifts[within] + reach] += circular[lags[within]]
    return total


def _is_believable(shift: int, place: Array, bout: Array, seconds: Array, predicted: Array) -> bool:
    """Compare the labels as they are with the labels shifted, where a prediction meets both."""
    met = np.searchsorted(place, place + shift).clip(max=len(place) - 1)
    rows = np.flatnonzero(place[met] == place + shift)
    own, labelled = seconds[rows, :-1], seconds[rows, -1:]
    # Each second of a wrong label disagrees twice: in the class that was missed, and in the one that was given.
    before, after = (np.where(predicted[at], labelled - own, own).sum(axis=1) / 2 for at in (rows, met[rows]))
    gains = np.bincount(bout[rows], before - after)
    return bool(
        gains.sum() > MIN_MENDED * before.sum()
        and after.sum() < (1 - MIN_AGREEMENT) * labelled.sum()
        and gains.sum() > MIN_CONSISTENCY * np.linalg.norm(gains)
    )


def _vertex(left: float, peak: float, right: float) -> float:
    """Where the parabola through three values peaks, from -0.5 to 0.5."""
    return float(np.clip((right - left) / (2 * max(2 * peak - left - right, 1e-9)), -0.5, 0.5))


def doubtful_bouts(predictions: Predictions) -> list[DoubtfulBout]:
    """The labelled bouts that the model contradicts most steadily and surely, the likeliest to be wrong first."""
    truth, labelled = predictions.true_labels, predictions.labelled
    starts = _starts_bout(predictions)
    (first, _), bout = runs(starts), np.cumsum(starts) - 1
    wrong = np.flatnonzero((predictions.decisions.labels != truth) & predictions.answered & (labelled > 0))
    pairs, pair = np.unique(bout[wrong] << 32 | predictions.decisions.labels[wrong], return_inverse=True)
    bouts, given = pairs >> 32, pairs & 0xFFFFFFFF
    sureness = predictions.confidence[wrong] if predictions.calibrated else 1
    length, against = np.bincount(bout, labelled)[bouts], np.bincount(pair, labelled[wrong])
    weight = np.bincount(pair, labelled[wrong] * sureness)
    # Three windows of benefit of the doubt keep a stray window from outranking a long bout.
    order = np.argsort(-weight / (length + 3 * predictions.window_seconds), kind="stable")
    order = order[(2 * against > length)[order]][:MAX_DOUBTFUL_BOUTS]
    rows = first[bouts[order]]
    labels, guesses = (
        label_names(x, predictions.classes, predictions.multi_label) for x in (truth[rows], given[order])
    )
    return [
        DoubtfulBout(
            animal=predictions.animals[predictions.animal[row]],
            file=predictions.files[predictions.file[row]],
            start=start,
            seconds=round(length[at], 1),
            label=label,
            prediction=guess,
            share=against[at] / length[at],
            confidence=weight[at] / against[at] if predictions.calibrated else None,
        )
        for at, row, start, label, guess in zip(order, rows, predictions.written(rows), labels, guesses, strict=True)
    ]


def _starts_bout(predictions: Predictions) -> Array:
    return np.asarray(changes(predictions.true_labels) | changes(predictions.labelled > 0) | predictions.after_gap)
