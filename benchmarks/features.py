"""What the feature sets cost on the emulated Cortex-M4, on synthetic windows. A whole set bounds any part of it."""

from dataclasses import astuple

import numpy as np
from costs import cost_of, table

from aar.features import sets
from aar.features.graphs import feature_graph
from aar.graph.model import Model
from aar.sensor import ACCELEROMETER, GYROSCOPE, WindowShape

TARGET_INSTRUCTIONS = 500_000
SIX = ACCELEROMETER + GYROSCOPE
PAPER_1 = WindowShape(25, 250, SIX)
OTHER_SHAPES = [
    WindowShape(5, 10, ACCELEROMETER),
    WindowShape(10, 50, SIX),
    WindowShape(25, 125, ACCELEROMETER),
    WindowShape(25, 251, SIX),
    WindowShape(100, 300, ACCELEROMETER),
    WindowShape(100, 2999, SIX),
]


def some_of_paper_1(shape: WindowShape) -> list[str]:
    """250 features drawn at random, which touch every signal's sort and spectrum."""
    return list(map(str, np.random.default_rng(0).permutation(sets.paper_1(shape))[:250]))


def row(title: str, shape: WindowShape, names: list[str]) -> list[object]:
    windows = np.random.default_rng(0).normal(500, 1000, (3, shape.steps, len(shape.channels))).astype(np.int16)
    cost = cost_of(Model(shape, (), feature_graph(shape, names), None), windows)
    return [title, f"{shape.steps} x {len(shape.channels)}", len(names), *astuple(cost)]


def features_table(failures: list[str]) -> str:
    whole = {"Paper 1": sets.paper_1, "Paper 2": sets.paper_2, "Paper 3": sets.paper_3}
    rows = [row(title, PAPER_1, list(names(PAPER_1))) for title, names in whole.items()]
    rows += [row("Paper 1, at most 250", shape, some_of_paper_1(shape)) for shape in (PAPER_1, *OTHER_SHAPES)]
    if rows[0][3] > TARGET_INSTRUCTIONS:
        failures.append(f"paper 1's features take more than {TARGET_INSTRUCTIONS:,} instructions")
    return table(("Set", "Window", "Features", "Instructions", "Cycles (est.)", "Flash, B", "RAM, B"), rows)
