"""aar_step over sequences: in the bench, in a shipped image, and on the PC."""

import os
from dataclasses import fields, replace

import numpy as np
import pytest

from aar.curation.simulate import simulate_herd
from aar.dataset import timed_windows
from aar.errors import ToolError
from aar.graph.memory import HiddenMarkov
from aar.hardware.boards import BOARDS
from aar_export.c.library import generate
from aar_export.export import write_export
from aar_firmware.build import build
from aar_host.bench import bench, check_image
from aar_host.bench.samples import choose_samples
from aar_host.cycles.trace import Tracer
from aar_host.predict import compiled, native
from tests.support.device import export_of, peak_model, tampered
from tests.support.sequences import gru_model, markov_model, sequences

BOARD = "mps2-an386"


def exported(model, folder):
    return write_export(model, folder / "export", sequences()[0])


@pytest.fixture
def gru(tmp_path):
    return exported(gru_model(), tmp_path)


def test_a_model_with_memory_is_checked_and_priced_by_its_steps(gru):
    result = bench(gru, BOARD, 60, profile=True)
    assert (result.windows, result.decisions, result.mismatches) == (60, 60, 0)
    assert result.instructions.min > sum(layer.instructions for layer in result.profile if layer.name != "head")
    assert result.ram_bytes.model == gru.library.arena_bytes + gru.model.state_bytes + result.stack_bytes
    # One window is fewer than the delay, and must not be priced by a step that decides nothing.
    one = bench(gru, BOARD, 1, in_process=True)
    assert (one.windows, one.decisions, one.mismatches) == (1, 1, 0)
    tracer, step = Tracer(build(gru, BOARD).model_image, BOARDS[BOARD]), gru.library.symbol("step")
    first = tracer.step_cost(step, bytes(gru.model.state_bytes), gru.check_windows[0])
    assert first.instructions + 100 < one.instructions.median <= result.instructions.max


@pytest.mark.parametrize(
    ("function", "fault", "window", "part"),
    [
        ("step", "if (decision && ++calls == 5) decision->confidence ^= 1;", 2, "decision"),
        ("step", "if (decision && ++calls == 1) label = 0;", 0, "decision"),
        ("step", "if (++calls > 14) state->words[4] ^= 1;", 7, "state"),
        ("step", "if (!decision && ++calls == 4) state->words[4] ^= 1;", 3, "label-only step"),
        ("flush", "if (++calls == 1) decision->scores[1]++;", 6, "decision"),
        ("flush", "if (label == AAR_PENDING) state->words[3] = ++calls;", 7, "state"),
    ],
)
def test_one_wrong_bit_in_a_sequence_is_a_mismatch(gru, function, fault, window, part):
    call = "honest(state, window, decision)" if function == "step" else "honest(state, decision)"
    tampered(gru, f"static int calls; int label = {call}; {fault} return label;", function)
    first = bench(gru, BOARD, 8, in_process=True).first_mismatches[0]
    assert (first.window, first.parts[0]) == (window, part)


def test_recordings_reach_a_model_with_memory_in_unbroken_stretches(tmp_path):
    simulate_herd(herd := tmp_path / "herd.csv", animals=2, minutes=8)
    export = export_of(peak_model(memory=HiddenMarkov(1, np.zeros((6, 6), np.int16))), tmp_path)
    batches = list(timed_windows(herd, export.model.shape))
    every, starts = (np.concatenate([getattr(batch, name) for batch in batches]) for name in ("samples", "starts"))
    np.testing.assert_array_equal(choose_samples(export, None, herd, None).starts, starts)
    some = choose_samples(export, 50, herd, None)
    places = np.array([(every == window).all(axis=(1, 2)).argmax() for window in some.windows])
    np.testing.assert_array_equal(some.starts, starts[places] | (np.diff(places, prepend=-2) != 1))
    assert (len(places), 2 <= some.starts.sum() <= 5, places[-1] > len(every) // 2) == (50, True, True)


def test_the_model_in_any_image_can_be_checked(gru):
    windows = gru.check_windows[:30]
    assert check_image(gru, build(gru, BOARD), windows) == 0
    fault = "static int calls; int label = honest(state, window, decision); return label + (++calls == 9);"
    assert check_image(gru, build(tampered(gru, fault, "step"), BOARD), windows) == 1


def test_an_image_with_no_head_can_be_checked(tmp_path):
    export = export_of(peak_model(head=None), tmp_path)
    assert check_image(export, build(export, BOARD), export.check_windows) == 0
    tampered(export, "int label = honest(window, answer); if (answer) answer->vector[0]++; return label;")
    assert check_image(export, build(export, BOARD), export.check_windows) == 8


@pytest.mark.parametrize("model", [gru_model(), replace(markov_model(), bias=(0, 90, -40))], ids=["gru", "markov"])
@pytest.mark.parametrize("warm_up", [0, 24])  # with none, every guess of a part's state is wrong
def test_the_pc_gives_the_references_decisions_in_any_batches(model, warm_up, tmp_path_factory, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 3)
    monkeypatch.setattr(native, "_MIN_PART", 30)
    monkeypatch.setattr(native, "_WARM_UP", warm_up)
    windows, starts = (np.concatenate([part] * 2) for part in sequences())
    with native.decider(exported(model, tmp_path_factory.mktemp("run")), tmp_path_factory.getbasetemp()) as new_stream:
        stream = new_stream()
        batches = (slice(0, 1), slice(1, 1), slice(1, 150), slice(150, None))
        parts = [*(stream.feed(windows[batch], starts[batch]) for batch in batches), stream.flush()]
    expected = model.decide(windows, starts)
    for field in fields(expected):
        found = np.concatenate([getattr(part, field.name) for part in parts])
        np.testing.assert_array_equal(found, getattr(expected, field.name), field.name)


def test_the_pc_refuses_a_build_that_gives_other_labels(gru, tmp_path, monkeypatch):
    other = replace(gru.model, bias=(0, 30_000, 0))
    monkeypatch.setattr(compiled, "generate", lambda _model, options: generate(other, options))
    with pytest.raises(ToolError, match="does not give the reference's labels"), native.decider(gru, tmp_path):
        pass
