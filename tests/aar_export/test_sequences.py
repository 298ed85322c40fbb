"""State: the C, ONNX and TFLite follow whole sequences as the reference does."""

import subprocess
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest

from aar.graph import ops
from aar.graph.decisions import FLAGS
from aar.graph.heads import Neighbours
from aar_export.c.library import write_library
from aar_export.onnx.runner import run_onnx
from aar_export.onnx.writer import write_onnx
from aar_export.tflite.runner import run_tflite, tflite_scores
from aar_export.tflite.writer import write_tflite
from tests.support import c_library
from tests.support.graphs import as_model, cnn, float_graph, quantised_graph, random_windows, small_model
from tests.support.sequences import STEPS, gru_model, guarded, markov_model, recurrent, sequences

# Reads a start mark and a window at a time. Writes the decisions to stdout, and the states to the file it is given.
MAIN = """
#include <stdio.h>
#include <stdlib.h>
#include "aar_model.h"

static aar_state state, quick;
static aar_decision decision;

static int put(int32_t label, int32_t quick_label) {
    if (label != quick_label || (label != AAR_PENDING && label != decision.label)) abort();
    return label != AAR_PENDING && fwrite(&decision, sizeof decision, 1, stdout);
}

int main(int count, char **arguments) {
    aar_input *window = malloc(sizeof *window * AAR_STEPS * AAR_CHANNELS);
    void *arena = malloc(AAR_ARENA_BYTES);
    FILE *states = fopen(arguments[count - 1], "wb");
    aar_reset(&state);
    for (;;) {
        const int start = getchar();
        while (start && put(aar_flush(&state, &decision), aar_flush(&quick, NULL))) {}
        if (start == EOF || !fread(window, sizeof *window * AAR_STEPS * AAR_CHANNELS, 1, stdin)) break;
        put(aar_step_in(arena, &state, window, &decision), aar_step(&quick, window, NULL));
        fwrite(&state, sizeof state, 1, states);
    }
    free(window), free(arena);
    return fclose(states);
}
"""


def neighbours_model(multi_label=False):
    graph = quantised_graph(cnn, STEPS, output="int8")
    labels = np.arange(30, dtype=np.int32) % (8 if multi_label else 3)
    head = Neighbours(graph.run(random_windows(30, STEPS)), labels, 3, 5, multi_label)
    return guarded(replace(as_model(graph, head), multi_label=multi_label))


MODELS = {
    "gru": gru_model,
    "gru with no delay or gyroscope, and a bias": lambda: replace(gru_model(0, 4, 3), bias=(0, 200, -50)),
    "gru with the longest delay": lambda: gru_model(8),
    "markov": markov_model,
    "markov after votes": lambda: replace(neighbours_model(), memory=markov_model(1).memory),
    "as stored by version 1": lambda: small_model(STEPS),
    "votes": neighbours_model,
    "multi-label with a bias": lambda: replace(neighbours_model(multi_label=True), bias=(300, 0, -300)),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_c_gives_the_references_decisions_and_states(name, tmp_path):
    model = MODELS[name]()
    windows, starts = sequences(len(model.shape.channels))
    program = c_library.build_program(write_library(model, tmp_path), tmp_path, MAIN)
    sent = b"".join(bytes([start]) + window.tobytes() for start, window in zip(starts.tolist(), windows, strict=True))
    printed = subprocess.run([program, tmp_path / "states"], input=sent, stdout=subprocess.PIPE, check=True).stdout
    layout = np.dtype([("labels", "i4"), ("confidence", "u1"), ("flags", "u1"), ("scores", "i2", 3)], align=True)
    found, expected = np.frombuffer(printed, layout), model.decide(windows, starts)
    for part in layout.names:
        np.testing.assert_array_equal(found[part], getattr(expected, part), part)
    assert (tmp_path / "states").read_bytes() == model.states(windows, starts).tobytes()
    assert len(set(expected.labels)) > 1
    assert len(set(expected.flags)) >= (len(FLAGS) - 1 if model.guard else 1)


def remembered(model, windows):
    return model.memory.scores(model.memories(model.run(windows), np.arange(len(windows)) == 0))


@pytest.mark.parametrize("name", ["gru", "gru with no delay or gyroscope, and a bias", "markov", "markov after votes"])
def test_onnx_takes_and_returns_the_state(name, tmp_path):
    model, path = MODELS[name](), tmp_path / "model.onnx"
    windows = sequences(len(model.shape.channels))[0]
    write_onnx(model, path)
    onnx.checker.check_model(path, full_check=True)
    np.testing.assert_array_equal(run_onnx(path, model, windows).scores, remembered(model, windows))
    alone = onnxruntime.InferenceSession(path).run(["label"], {"window": windows})[0]
    np.testing.assert_array_equal(alone, model.run(windows).labels)


def test_tflite_takes_and_returns_the_state(tmp_path):
    pytest.importorskip("tflite_micro")
    model, windows, path = gru_model(), sequences()[0], tmp_path / "model.tflite"
    write_tflite(model, path)
    answers = replace(model.run(windows), vectors=run_tflite(path, model, windows))
    expected = model.memory.scores(model.memories(answers, np.arange(len(windows)) == 0))
    np.testing.assert_array_equal(tflite_scores(path, model, windows), expected)


def test_the_linear_head_is_exact_in_c(tmp_path):
    model, windows = gru_model(), sequences()[0]
    c_library.assert_same_bytes(c_library.run_on_pc(model, windows, tmp_path), model.run(windows))


@pytest.mark.parametrize("kind", [ops.Gru, ops.Lstm])
def test_a_recurrent_layer_stays_near_its_float_form_and_is_exact_in_c_and_onnx(kind, tmp_path):
    floats, model = (as_model(make(recurrent(kind), 50)) for make in (float_graph, quantised_graph))
    windows = random_windows(12, seed=1)
    expected = model.run(windows)
    assert {node.tensor.dtype for node in model.graph.nodes if isinstance(node.op, kind)} == {"int16"}
    np.testing.assert_allclose(expected.vectors, floats.run(windows).vectors, atol=0.03)
    for run in (c_library.run_on_pc, c_library.run_on_m4):
        c_library.assert_same_bytes(run(model, windows, tmp_path), expected)
    for one, tolerance in (model, 0), (floats, 1e-4):
        write_onnx(one, tmp_path / "model.onnx")
        onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
        found = run_onnx(tmp_path / "model.onnx", one, windows).vectors
        np.testing.assert_allclose(found, one.run(windows).vectors, rtol=0, atol=tolerance)
    pytest.importorskip("tflite_micro")
    write_tflite(model, tmp_path / "model.tflite")
    np.testing.assert_allclose(run_tflite(tmp_path / "model.tflite", model, windows), expected.vectors, atol=0.005)
