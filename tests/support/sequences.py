"""Models with random weights that remember, guard and give a confidence, and sequences of windows for them."""

from dataclasses import replace

import numpy as np

from aar.graph import build, ops
from aar.graph.heads import Linear
from aar.graph.memory import GruMemory, HiddenMarkov
from aar_train.decisions.guard import fit_guard
from tests.support.graphs import as_model, extreme_windows, quantised_graph, random_windows, small_model

STEPS = 12


def recurrent(kind):
    """An example for `quantised_graph`: a convolution, two recurrent layers of odd widths, and their mean."""

    def example(net):
        x = net.conv(net.x, 6, 3)
        for width in (7, 5):
            cell = kind(ops.Conv(net.normal(kind.gates * width, 1, width) / 2, net.normal(kind.gates * width) / 2))
            x = build.apply(cell, net.dense(x, kind.gates * width))
        return net.dense(net.mean(x), 3)

    return example


def guarded(model):
    windows = random_windows(40, STEPS, len(model.shape.channels)) // 4 + np.int16(1000)
    guard = fit_guard(windows, model.shape.channels, np.arange(40) // 10, reads_posture=True)
    return replace(model, guard=guard, confidence=np.arange(1, 256, 4, dtype=np.uint8))


def torch_style(random, **shapes):
    return {name: random.normal(0, 0.6, shape).astype(np.float32) for name, shape in shapes.items()}


def gru_model(delay=2, width=9, channels=6):
    graph = quantised_graph(lambda net: net.dense(net.mean(net.conv(net.x, 8, 3)), 7), STEPS, channels, output="int8")
    random, vector = np.random.default_rng(0), graph.output.tensor
    vectors = graph.run(random_windows(32, STEPS, channels))
    gates = 3 * width
    gru = torch_style(random, weight_ih_l0=(gates, 7), weight_hh_l0=(gates, width), bias_ih_l0=gates, bias_hh_l0=gates)
    readout = torch_style(random, weight=(3 * (delay + 1), width), bias=3 * (delay + 1))
    head = Linear.of(*torch_style(random, weights=(3, 7), bias=3).values(), vector, vectors)
    memory = GruMemory.of(gru, readout, delay, vector, vectors.reshape(4, 8, -1))
    return guarded(replace(as_model(graph, head), memory=memory))


def markov_model(delay=3):
    transitions = np.random.default_rng(0).integers(-400, -100, (3, 3)) * (1 - np.eye(3))
    return guarded(replace(small_model(STEPS), memory=HiddenMarkov(delay, transitions.astype(np.int16)), gain=900.0))


def sequences(channels=6):
    """Windows, some familiar, some frozen, some at the rails; and starts of sequences of 1, 2, 40 and more of them."""
    usual, odd = random_windows(40, STEPS, channels, 1) // 4 + np.int16(1000), random_windows(20, STEPS, channels, 2)
    windows = np.concatenate([usual[:20], -usual[20:30], usual[30:], odd * 3, extreme_windows(STEPS, channels), usual])
    return windows, np.isin(np.arange(len(windows)), (0, 1, 3, 43))
