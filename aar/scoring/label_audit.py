"""What a model's predictions say about the labels: a clock that is off, and bouts that look mislabelled."""

import numpy as np
from pydantic import BaseModel

from aar.arrays import Array
from aar.dataset.recording import changes, runs
from aar.scoring.predictions import Predictions, label_names

MAX_OFFSET_SECONDS = 15 * 3600  # covers any time zone
MAX_DOUBTFUL_BOUTS = 20

# The best of thousands of shifts always beats no shift by a little, so it is believed only if it passes all of these.
MIN_SHIFT = 0.8  # windows; a model may lag by less
MIN_MENDED = 0.1  # the share of the disagreement between labels and predictions that it removes
MIN_KAPPA = 0.3  # Cohen's, after it: the agreement beyond chance
MIN_CONSISTENCY = 2.0  # the bouts' summed gain over its standard error; raised for a far shift, as more were tried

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
            finer = shift + _vertex(*correlation[reach + shift - 1 :][:3])
            believed = abs(finer) >= MIN_SHIFT and _is_believable(shift, place[own], bout[own], seconds, predicted)
            offsets[predictions.animals[predictions.animal[first]]] = round(finer * window, 1) if believed else 0.0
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
    rows = np.flatnonzero((place[met] == place + shift) & (seconds[:, -1] > 0))
    own, labelled = seconds[rows, :-1], seconds[rows, -1:]
    if not len(rows):
        return False

    def disagreement(guess: Array) -> Array:
        return np.asarray((guess * (labelled - own) + (1 - guess) * own).sum(axis=1))

    shifted = predicted[met[rows]]
    before, after, chance = map(disagreement, (predicted[rows], shifted, labelled.T @ shifted / labelled.sum()))
    gains = np.bincount(bout[rows] - bout[0], before - after)
    tried = 1 + abs(shift) * (bout[-1] - bout[0]) / len(bout)  # shifts that are a bout apart count as separate tries
    return bool(
        gains.sum() > MIN_MENDED * before.sum()
        and after.sum() < (1 - MIN_KAPPA) * chance.sum()
        and gains.sum() > np.sqrt(MIN_CONSISTENCY**2 + 2 * np.log(tried)) * np.linalg.norm(gains)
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
