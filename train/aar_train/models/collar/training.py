"""Trains the default model. The statistics of its excerpts are computed once, so a step is a few small products."""

import math

import numpy as np
import torch

from aar.arrays import Array
from aar.graph import build
from aar.graph.core import Graph
from aar.graph.ops import BandStatistics
from aar_train.extractor import Extractor
from aar_train.models.collar.augment import augmented, loosened
from aar_train.models.collar.excerpts import LENGTH, Recordings
from aar_train.models.collar.integer import converted
from aar_train.models.collar.muon import Muon
from aar_train.models.collar.network import Network, loss
from aar_train.models.collar.posture import MIN_GAIN, posture_gain
from aar_train.task import Task

EPOCHS = 160
BATCH = 32  # excerpts
MIN_STEPS, MAX_STEPS = 200, 4000
RATE, MUON_RATE, WEIGHT_DECAY = 0.01, 0.03, 0.15
WARM_UP = 0.08  # the share of the steps in which the rate rises. It then falls in a straight line
EMPHASIS = 5  # on levels and on gravity, which are few beside the statistics of shape, and would drown in their noise
SHOWINGS = 8  # of each excerpt, on average
MIXING = 0.7  # the largest share that another excerpt has in a mixture

_MIN_STEPS_AN_EPOCH = 10
_RARE = 0.25  # of an even share of the time
_REPORTS = 10
_SAMPLES_AT_ONCE = 1 << 16
_CALIBRATION_EXCERPTS = 256
_MIN_DEVIATION = 4  # so that a statistic that hardly varies does not take all of int8's range from the other weights


def extract(task: Task) -> Extractor:
    shape, recordings = task.windows.shape, Recordings.of(task)
    task.progress("judging whether posture carries over", 0.0)
    op = BandStatistics.of(shape, posture=posture_gain(recordings, shape) >= MIN_GAIN)
    bands = op.node(build.window(shape.steps, len(shape.channels)))
    steps = _steps(len(recordings.rows), task.settings.epochs)
    statistics, shares = _examples(recordings, Graph(bands), op.posture, steps * BATCH // SHOWINGS, task)
    sample = statistics[:: -(-len(statistics) // _CALIBRATION_EXCERPTS)]
    mean, deviation = sample.mean(axis=(0, 1)), np.maximum(sample.std(axis=(0, 1)), _MIN_DEVIATION)
    gain = np.where(op.is_level_or_gravity, EMPHASIS, 1) / deviation
    with torch.random.fork_rng():
        torch.manual_seed(task.settings.seed)
        network = Network(bands.tensor.size, task.classes)
        _optimise(network, statistics, mean, gain, _weighted(shares), steps, task)
    task.progress("quantising", 1.0)
    return converted(network, bands, mean, gain, sample)


def _steps(windows: int, epochs: int | None) -> int:
    steps = math.ceil((epochs or EPOCHS) * windows / (BATCH * LENGTH))
    if epochs is None:
        return min(max(steps, MIN_STEPS), MAX_STEPS)
    return max(steps, min(MIN_STEPS, _MIN_STEPS_AN_EPOCH * epochs))


def _examples(recordings: Recordings, bands: Graph, posture: bool, count: int, task: Task) -> tuple[Array, Array]:
    """The statistics of about `count` excerpts, and each class's share of their windows."""
    shape, random = task.windows.shape, np.random.default_rng(task.settings.seed)
    count = min(count, MAX_STEPS * BATCH // SHOWINGS)
    at_once = max(1, min(BATCH, _SAMPLES_AT_ONCE // (LENGTH * shape.steps)))
    statistics, shares = [], []
    task.progress("cutting excerpts", 0.05)
    for _ in range(0, count, at_once):
        excerpts, share = recordings.excerpts(at_once, random)
        if not posture:  # then nothing shows that the collars are worn alike, so their fit is not trusted either
            excerpts = loosened(excerpts, shape.rate_hz, random)
        windows = augmented(excerpts, shape.channels, random).reshape(at_once * LENGTH, shape.steps, -1)
        statistics.append(bands.run(windows).reshape(at_once, LENGTH, -1))
        shares.append(share)
    return np.concatenate(statistics), np.concatenate(shares)


def _weighted(shares: Array) -> Array:
    """By each class's inverse frequency, up to a limit, so that a very rare one is not seen everywhere."""
    frequency = shares.mean(axis=(0, 1))
    weights = 1 / np.maximum(frequency, _RARE / len(frequency))
    return np.asarray(shares * weights / (frequency @ weights))


def _mixed(*tables: torch.Tensor) -> list[torch.Tensor]:
    """Mixup: each excerpt is blended with another, and so are its targets. A new animal often lies between two."""
    share = MIXING * torch.rand(BATCH, 1) ** 2
    return [table.lerp(table.roll(1, dims=1), share) for table in tables]


def _optimise(
    network: Network, statistics: Array, mean: Array, gain: Array, targets: Array, steps: int, task: Task
) -> None:
    inner = network.inner_matrices
    others = [parameter for parameter in network.parameters() if all(parameter is not matrix for matrix in inner)]
    muon, adam = Muon(inner, WEIGHT_DECAY), torch.optim.AdamW(others, weight_decay=WEIGHT_DECAY, fused=True)
    centre, scale = torch.from_numpy(mean).float(), torch.from_numpy(gain).float()
    for step in range(steps):
        done = (step + 0.5) / steps
        share = min(done / WARM_UP, (1 - done) / (1 - WARM_UP))
        batch = torch.randint(len(statistics), (BATCH,)).numpy()
        drawn = (table[batch].swapaxes(0, 1).astype(np.float32, order="C") for table in (statistics, targets))
        x, y = _mixed(*map(torch.from_numpy, drawn))
        network.zero_grad()
        error = loss(network((x - centre) * scale), y)
        error.backward()  # type: ignore[no-untyped-call]
        adam.param_groups[0]["lr"] = RATE * share
        adam.step()
        muon.step(MUON_RATE * share)
        if (step + 1) % -(-steps // _REPORTS) == 0:
            task.progress(f"step {step + 1} of {steps}, training loss {error.item():.4f}", 0.3 + 0.7 * done)
