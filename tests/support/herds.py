"""Small labelled windows that any model can learn in a few epochs."""

from dataclasses import replace

import numpy as np

from aar.sensor import ACCELEROMETER, GYROSCOPE, WindowShape
from aar.windows import Windows


def easy_windows(animals=3, each=16, classes=3, steps=20, channels=6, hop=None, seed=0):
    """`each` windows of every class for every animal. A class has its own posture, rhythm and vigour."""
    rng = np.random.default_rng(seed)
    animal, labels, place = (grid.ravel() for grid in np.indices((animals, classes, each)))
    phase = np.arange(steps) * (0.5 + 0.7 * labels[:, None]) + rng.uniform(0, 6, (len(labels), 1))
    signal = 600 * labels[:, None] + 150 * (1 + 2 * labels[:, None]) * np.sin(phase)
    samples = 1000 + signal[:, :, None] + rng.normal(0, 40, (len(labels), steps, channels))
    return Windows(
        WindowShape(10.0, steps, (ACCELEROMETER + GYROSCOPE)[:channels]),
        samples.astype(np.int16),
        tuple(f"behaviour {i}" for i in range(classes)),
        labels.astype(np.int32),
        tuple(f"goat {i}" for i in range(animals)),
        animal.astype(np.int32),
        (animal * classes + labels) * (each + 1) * steps + place * (hop or steps),
    )


def only(windows, kept):
    """The windows where `kept` holds."""
    columns = {name: getattr(windows, name)[kept] for name in ("samples", "labels", "animal", "start")}
    return replace(windows, timeline=None, **columns)
