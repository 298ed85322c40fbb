import re
import subprocess
import sys

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter as LiteRT

from aar.errors import ToolError
from aar.graph import build, ops
from aar.graph.core import Graph
from aar_export.tflite import c_array, runner
from aar_export.tflite.arena import has_tflite_micro, measure_arena
from aar_export.tflite.ops import RULES
from aar_export.tflite.runner import run_tflite
from aar_export.tflite.writer import write_tflite
from tests.support import graphs, integer_layers
from tests.support.feature_graphs import features_alone, hybrid
from tests.support.graphs import as_model, extreme_windows, random_windows

pytestmark = pytest.mark.skipif(not has_tflite_micro(), reason="tflite-micro is built only for x86-64 Linux")


@pytest.fixture
def path(tmp_path, monkeypatch):
    """Measuring the arena is most of the time of writing, so only the tests of the arena do it."""
    monkeypatch.setattr(c_array, "measure_arena", lambda flatbuffer: None)
    return tmp_path / "model.tflite"


def vectors(model, windows, path):
    assert write_tflite(model, path)
    return run_tflite(path, model, windows)


def assert_exact(model, windows, path):
    np.testing.assert_array_equal(vectors(model, windows, path), model.run(windows).vectors, strict=True)


def assert_close(actual, model, windows, share):
    expected = model.run(windows).vectors
    np.testing.assert_allclose(actual, expected, rtol=0, atol=share * np.abs(expected).max())


def defined(path, name):
    return int(re.search(rf"#define MODEL_TFLITE_{name} (\d+)", path.with_name("model_tflite.h").read_text())[1])


def test_every_exact_operator_has_a_tflite_form():
    """An imported model keeps its own file, so the operators that only it has need none."""
    exact = {op for op in (getattr(ops, name) for name in ops.__all__) if op.exact}
    assert set(RULES) == {op for op in exact if op.__module__ != ops.imported.__name__ and op is not ops.FusedLstm}


@pytest.mark.parametrize("example", graphs.EXAMPLES)
def test_a_quantised_model_runs_in_tflite_micro_and_in_litert(example, path):
    model, windows = as_model(graphs.quantised_graph(example)), random_windows(8, seed=1)
    assert_close(vectors(model, windows, path), model, windows, 2e-3)
    call = LiteRT(str(path)).get_signature_runner()
    assert_close(np.concatenate([call(window=window[None])["vector"] for window in windows]), model, windows, 2e-2)


@pytest.mark.parametrize("example", graphs.EXAMPLES)
def test_a_float_model_is_close_to_the_reference(example, path):
    model, windows = as_model(graphs.float_graph(example, 47, 3)), random_windows(8, 47, 3)
    assert_close(vectors(model, windows, path), model, windows, 1e-4)


@pytest.mark.parametrize("types", integer_layers.TYPE_PAIRS)
def test_convolutions_of_any_shape_are_exact(types, path):
    for seed in range(30):
        assert_exact(*integer_layers.random_conv(seed, *types), path)
    assert_exact(*integer_layers.saturating_conv(*types), path)


@pytest.mark.parametrize("kind", [ops.MaxPool, ops.AveragePool])
@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_pools_are_exact(kind, dtype, path):
    for seed in range(5):
        assert_exact(*integer_layers.random_pool(seed, kind, dtype), path)


def test_each_row_of_a_dense_layer_keeps_its_own_scale(path):
    assert vectors(*integer_layers.lopsided_dense(), path).tolist() == [[102, 1]]


def test_faint_constant_and_full_scale_channels_correlate_as_in_the_reference(path):
    model = as_model(Graph(build.apply(ops.Pearson(), build.window(250, 6))))
    faint = np.random.default_rng(0).integers(2046, 2050, (2, 250, 6)).astype(np.int16)
    windows = np.concatenate([faint, extreme_windows(250, 6)])
    assert_close(vectors(model, windows, path), model, windows, 1e-4)


def test_more_than_ten_tensors_can_be_joined(path):
    net = graphs.Layers(4, 6)
    parts = [build.apply(ops.Convert(i % 6, net.normal(1), net.normal(1)), net.window) for i in range(23)]
    assert_exact(as_model(Graph(build.apply(ops.Concat(), *parts))), random_windows(3, 4), path)


def test_long_attention_is_not_flat_and_never_holds_all_its_scores(tmp_path):
    model = as_model(graphs.quantised_graph(lambda net: net.self_attention(net.dense(net.x, 4), 1), 300))
    path, windows = tmp_path / "model.tflite", random_windows(3, 300)
    assert_close(vectors(model, windows, path), model, windows, 2e-2)
    assert defined(path, "ARENA_BYTES") < 300 * 300 * 4 / 2


def test_handcrafted_features_are_inputs(path):
    model, windows = as_model(graphs.quantised_graph(hybrid)), random_windows(5)
    assert_close(vectors(model, windows, path), model, windows, 1e-5)
    assert [x["name"] for x in LiteRT(str(path)).get_input_details()] == ["window", "signals", "features"]


def test_features_with_no_network_give_no_files(path):
    assert not write_tflite(as_model(features_alone()), path)
    assert not list(path.parent.iterdir())


def test_processes_keep_the_windows_in_order(path, monkeypatch):
    model, windows = graphs.small_model(), random_windows(5)
    alone = vectors(model, windows, path)
    monkeypatch.setattr(runner, "_MACS_PER_PROCESS", 4 * model.graph.macs)
    np.testing.assert_array_equal(run_tflite(path, model, windows), alone, strict=True)
    assert run_tflite(path, model, windows[:0]).shape == (0, 3)


def test_without_tflite_micro_the_files_are_written_but_not_run(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tflite_micro", None)
    assert vectors(graphs.small_model(), random_windows(1), tmp_path / "model.tflite") is None
    assert "#define MODEL_TFLITE_ARENA_BYTES" not in (tmp_path / "model_tflite.h").read_text()


def test_the_stated_arena_allocates_and_wastes_little(tmp_path):
    from tflite_micro import runtime

    model, windows, path = graphs.small_model(), random_windows(1), tmp_path / "model.tflite"
    expected, size = vectors(model, windows, path), defined(path, "ARENA_BYTES")
    interpreter = runtime.Interpreter.from_file(str(path), arena_size=size)
    interpreter.set_input(windows, 0)
    interpreter.invoke()
    np.testing.assert_array_equal(interpreter.get_output(0), expected)
    with pytest.raises(RuntimeError):
        runtime.Interpreter.from_file(str(path), arena_size=size * 97 // 100)


def test_a_model_that_tflite_micro_cannot_load_has_no_arena():
    with pytest.raises(ToolError, match="cannot load"):
        measure_arena(b"not a model")


def test_the_c_array_is_the_file_with_every_buffer_aligned(path):
    write_tflite(graphs.small_model(), path)
    path.with_name("main.c").write_text(
        '#include <stdint.h>\n#include <stdio.h>\n#include "model_tflite.h"\n'
        "int main(void) { fwrite(model_tflite, 1, MODEL_TFLITE_BYTES, stdout); return (uintptr_t)model_tflite % 16; }\n"
    )
    compile_ = ["cc", "-std=c11", "-Wall", "-Wpedantic", "-Werror", "main.c", "model_tflite.c", "-o", "main"]
    subprocess.run(compile_, cwd=path.parent, check=True)
    data = subprocess.run(path.with_name("main"), capture_output=True, check=True).stdout
    assert data == path.read_bytes()
    stored, start = schema.Model.GetRootAs(data), np.frombuffer(data, np.uint8).ctypes.data
    buffers = [stored.Buffers(i).DataAsNumpy() for i in range(1, stored.BuffersLength())]
    assert {(buffer.ctypes.data - start) % 16 for buffer in buffers} == {0}
    assert defined(path, "OPERATORS") == stored.OperatorCodesLength()
    assert "(resolver).AddMaxPool2D();" in path.with_name("model_tflite.h").read_text()
