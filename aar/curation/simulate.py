"""A synthetic goat herd for the demo and the tests. It says nothing about accuracy on real animals."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

from aar.arrays import Array
from aar.dataset.recording import SYNTHETIC
from aar.errors import DataError
from aar.io.files import atomic_file
from aar.sensor import ACCELEROMETER, GYROSCOPE

RATE_HZ = 25
MAX_MINUTES = 7 * 24 * 60
MAX_ANIMALS = 999
LABELS = ("eating", "other", "rumination")


@dataclass(frozen=True)
class _Goat:
    collar: Array  # the rotation from the neck's axes to the sensor's
    chew_hz: float
    vigour: float


def simulate_herd(path: Path, animals: int = 8, minutes: float = 34.0, seed: int = 0) -> None:
    """Write a tidy CSV of `minutes` for each goat. The goats' names mark the data as synthetic."""
    goats = goat_tables(animals, minutes, seed)
    if path.suffix.lower() != ".csv":
        raise DataError(f"The table's name must end in .csv, unlike {path}.")
    if path.exists() and not _replaceable(path):
        raise DataError(f"{path} exists and is not a synthetic herd. Choose another name.")
    with atomic_file(path) as scratch, scratch.open("wb") as file:
        for number, table in enumerate(goats):
            table.write_csv(file, include_header=number == 0, float_precision=4)


def goat_tables(animals: int, minutes: float, seed: int) -> Iterator[pl.DataFrame]:
    """A tidy table for each goat."""
    if not (1 <= animals <= MAX_ANIMALS and 0.1 <= minutes <= MAX_MINUTES and seed >= 0):
        raise DataError(f"Choose 1 to {MAX_ANIMALS} animals, 0.1 to {MAX_MINUTES:,} minutes and a seed from 0.")
    return (
        _goat_table(round(minutes * 60 * RATE_HZ), np.random.default_rng([seed, number])).select(
            pl.lit(f"{SYNTHETIC}goat-{number}").alias("animal"), pl.all()
        )
        for number in range(1, animals + 1)
    )


def _replaceable(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(100)
    return not start or b"\n" + SYNTHETIC.encode() in start


def _goat_table(rows: int, random: np.random.Generator) -> pl.DataFrame:
    collar = Rotation.from_euler("xyz", random.uniform(-1, 1, 3) * (35, 12, 15), degrees=True).as_matrix()
    goat = _Goat(collar, random.uniform(1.2, 1.6), random.uniform(0.75, 1.3))
    labels, lengths = _bouts(rows, random)
    signals = np.concatenate([_bout(label, n, goat, random) for label, n in zip(labels, lengths, strict=True)])
    return pl.DataFrame(
        {
            "time": np.arange(rows) / RATE_HZ,
            "label": pl.Series(labels).gather(np.repeat(np.arange(len(labels)), lengths)[:rows]),
            **dict(zip(ACCELEROMETER + GYROSCOPE, signals[:rows].T, strict=True)),
        }
    )


def _bouts(rows: int, random: np.random.Generator) -> tuple[list[str], list[int]]:
    """Rounds of every behaviour in random order, so that even a short recording has them all."""
    longest = min(110 * RATE_HZ, rows // len(LABELS))
    labels: list[str] = []
    lengths: list[int] = []
    while sum(lengths) < rows:
        labels += random.permutation(LABELS).tolist()
        lengths += random.integers(longest // 2, longest + 1, len(LABELS)).tolist()
    return labels, lengths


def _bout(label: str, rows: int, goat: _Goat, random: np.random.Generator) -> Array:
    """Acceleration in g and turning in degrees a second, as the collar's sensor reads them."""
    movement = {"eating": _eating, "other": _other, "rumination": _rumination}[label]
    pitch, shake, turn = movement(rows, goat, random)
    pitch = pitch + 4 * _drift(rows, 1, 6.0, random)[:, 0]
    pitch = np.convolve(np.pad(pitch, 12, mode="edge"), np.hanning(25) / 12, mode="valid")
    gravity = np.stack([-np.sin(np.radians(pitch)), np.zeros(rows), np.cos(np.radians(pitch))], axis=1)
    turn[:, 1] += np.gradient(pitch) * RATE_HZ
    acceleration = (gravity + shake) @ goat.collar.T + random.normal(0, 0.004, (rows, 3))
    return np.hstack([acceleration, turn @ goat.collar.T + random.normal(0, 0.4, (rows, 3))])


def _rumination(rows: int, goat: _Goat, random: np.random.Generator) -> tuple[Array, Array, Array]:
    """Steady chewing of 10 to 30 mg with the head up, and pauses to swallow."""
    chewing = _rhythm(rows, goat.chew_hz, 0.04, random) * (_drift(rows, 1, 4.0, random) > -1.2)
    chewing *= random.uniform(0.010, 0.030)
    shake, turn = _fidgeting(rows, 0.005 * goat.vigour, random)
    return np.full(rows, random.normal(0, 12)), shake + chewing * (0.3, 0.8, 0.5), turn + chewing * (70, 20, 40)


def _eating(rows: int, goat: _Goat, random: np.random.Generator) -> tuple[Array, Array, Array]:
    """Quick, uneven bites with the head down or at a rack, and tugs at the feed."""
    effort = goat.vigour * np.exp(0.6 * _drift(rows, 1, 5.0, random))
    biting = 0.04 * effort * _rhythm(rows, 1.5 * goat.chew_hz, 0.25, random)
    tugs = lfilter([1], [1, -0.9, 0.5], (random.random((rows, 1)) < 0.015) * random.normal(0, 0.3, (rows, 3)), axis=0)
    shake, turn = _fidgeting(rows, 0.03 * effort, random)
    pitch = np.full(rows, random.normal(30, 20))
    return pitch, shake + biting * (0.8, 0.3, 0.5) + tugs, turn + biting * (40, 120, 30) + 60 * tugs


def _other(rows: int, goat: _Goat, random: np.random.Generator) -> tuple[Array, Array, Array]:
    """Rest, which looks like rumination; nosing about, which looks like eating; walking; a shake of the head."""
    mood = _drift(rows, 1, 25.0, random)
    nosing, walking = (mood > 0.2) & (mood < 0.8), mood >= 0.8
    gait = 0.15 * goat.vigour * walking * _rhythm(rows, random.uniform(1.6, 2.3), 0.1, random)
    shaking = 3.0 * (_drift(rows, 1, 0.5, random) > 3.0) * _rhythm(rows, 5.0, 0.1, random)
    shake, turn = _fidgeting(rows, goat.vigour * (0.005 + 0.035 * (nosing | walking)), random)
    pitch = random.normal(0, 12) + 25 * nosing[:, 0]
    return pitch, shake + gait * (0.5, 0.3, 1) + shaking * (0.2, 1, 0.3), turn + 60 * gait + shaking * (150, 0, 40)


def _fidgeting(rows: int, strength: float | Array, random: np.random.Generator) -> tuple[Array, Array]:
    return strength * _drift(rows, 3, 0.12, random), 200 * strength * _drift(rows, 3, 0.25, random)


def _rhythm(rows: int, hz: float, unevenness: float, random: np.random.Generator) -> Array:
    phase = 2 * np.pi * np.cumsum(hz * (1 + unevenness * _drift(rows, 1, 1.0, random)), axis=0) / RATE_HZ
    return np.asarray(np.sin(phase) + 0.25 * np.sin(2 * phase))


def _drift(rows: int, columns: int, seconds: float, random: np.random.Generator) -> Array:
    """Noise of unit variance that forgets its past in about `seconds`."""
    keep = np.exp(-1 / (seconds * RATE_HZ))
    start = keep * random.normal(size=(1, columns))
    noise, _ = lfilter([np.sqrt(1 - keep**2)], [1, -keep], random.normal(size=(rows, columns)), axis=0, zi=start)
    return np.asarray(noise)
