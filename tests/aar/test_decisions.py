"""The reference for sequences: which window a label belongs to, the smoother's paths, and the guard's votes."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch

from aar.graph.decisions import FLAGS, NAT, NO_LABEL
from aar.graph.guard import Guard, flags_of, histories
from aar.graph.memory import GruMemory, HiddenMarkov
from aar.graph.model import Model
from tests.support.graphs import small_model
from tests.support.sequences import STEPS, gru_model, markov_model, sequences


def test_the_smoother_scores_each_class_by_its_best_path():
    random = np.random.default_rng(0)
    memory, evidence = HiddenMarkov(2, random.integers(-500, 0, (3, 3)).astype("i2")), random.integers(-900, 0, (5, 3))
    scores = memory.scores(memory.states(evidence, np.arange(5) == 0))[-1]
    best = np.full((5, 3), -(10**6))
    for start, *path in itertools.product(range(3), repeat=6):
        total = evidence[range(5), path].sum() + memory.transitions[[start, *path[:-1]], path].sum()
        best[range(5), path] = np.maximum(best[range(5), path], total)
    np.testing.assert_array_equal(scores, (best - best.max())[:1:-1])


def test_the_integer_gru_follows_torchs_for_a_long_sequence():
    torch.manual_seed(0)
    gru, readout, vector = (
        torch.nn.GRU(7, 16, batch_first=True),
        torch.nn.Linear(16, 6),
        gru_model().graph.output.tensor,
    )
    vectors = np.random.default_rng(0).integers(-128, 128, (1, 400, 7)).astype(np.int8)
    weights = ({name: value.numpy() for name, value in part.state_dict().items()} for part in (gru, readout))
    memory = GruMemory.of(*weights, 1, vector, vectors)
    found = memory.scores(memory.states(memory.inputs(vectors[0], None), np.arange(400) == 0))
    expected = readout(gru(torch.from_numpy(vector.real(vectors)))[0]).detach().numpy()
    expected[0, 1:, 3:] += expected[0, :-1, :3]
    np.testing.assert_allclose(found.reshape(400, 6) / NAT, expected[0], atol=0.03)


def test_a_delayed_label_belongs_to_the_window_that_it_describes():
    windows, starts = sequences()
    model = replace(markov_model(), guard=None, memory=HiddenMarkov(3, np.zeros((3, 3), np.int16)), gain=1e6)
    np.testing.assert_array_equal(model.decide(windows, starts).labels, model.run(windows).labels)


@pytest.mark.parametrize("make", [gru_model, markov_model])
def test_nothing_crosses_a_gap_and_a_stored_model_decides_alike(make, tmp_path):
    model, (windows, starts) = make(), sequences()
    model.save(tmp_path / "model")
    whole, part = Model.load(tmp_path / "model", model.hash).decide(windows, starts), model.decide(windows[3:43])
    for name, values in vars(part).items():
        np.testing.assert_array_equal(getattr(whole, name)[3:43], values, name)
    assert (model.decide(windows).scores[3:43] != part.scores).any()


def test_a_frozen_window_gets_no_label_and_its_neighbours_keep_theirs():
    model, windows = replace(markov_model(), guard=Guard()), sequences()[0][:9].copy()
    windows[4] = windows[4, 0]
    decided = model.decide(windows)
    assert [FLAGS[flag] for flag in decided.flags] == ["frozen" * (i == 4) for i in range(9)]
    assert ((decided.labels == NO_LABEL) == (decided.confidence == 0)).all()


def test_a_stretch_is_flagged_and_a_leap_is_not():
    odd = np.zeros((30, 3), bool)
    odd[[6, 7, *range(15, 23)], 2] = True
    places = np.arange(30)
    flags = flags_of(histories(odd, places)[3:], places[3:] + 1, np.full(27, 3))
    assert np.flatnonzero(flags).tolist() == list(range(15, 23))


def test_a_bias_moves_the_operating_point_and_the_hash():
    model, windows = small_model(STEPS), sequences()[0]
    eager = replace(model, bias=(0, 0, 20_000))
    assert set(eager.decide(windows).labels) == {2} != set(model.decide(windows).labels)
    assert eager.hash != model.hash
    assert replace(eager, head=None).hash == replace(model, head=None).hash
