import json

import numpy as np
import onnx
import onnxruntime
import pytest

from aar.errors import ModelError
from aar.graph import build, ops
from aar.graph.core import Graph, Node, Op
from aar.graph.heads import Largest
from aar_export.onnx.ops import RULES
from aar_export.onnx.runner import run_onnx
from aar_export.onnx.writer import write_onnx
from aar_export.tflite.writer import write_tflite
from tests.support import graphs, integer_layers
from tests.support.feature_graphs import features_alone, hybrid
from tests.support.graphs import as_model, extreme_windows, random_windows

LEVELS = onnxruntime.GraphOptimizationLevel


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def written(model, path):
    write_onnx(model, path)
    onnx.checker.check_model(path, full_check=True)
    return path


def assert_exact(model, windows, path):
    """With the optimiser off and on."""
    expected = model.run(windows).vectors
    written(model, path)
    for level in (LEVELS.ORT_DISABLE_ALL, LEVELS.ORT_ENABLE_ALL):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level, options.intra_op_num_threads = level, 1
        (vectors,) = onnxruntime.InferenceSession(path, options).run(["vector"], {"window": windows})
        np.testing.assert_array_equal(vectors, expected, strict=True)


def test_every_exact_operator_has_an_onnx_form():
    assert set(RULES) == {op for op in (getattr(ops, name) for name in ops.__all__) if op.exact}


@pytest.mark.parametrize("example", graphs.EXAMPLES)
@pytest.mark.parametrize(("steps", "channels", "output"), [(53, 6, "float32"), (48, 3, "int8")])
def test_a_quantised_model_gives_the_references_values(example, steps, channels, output, path):
    model = as_model(graphs.quantised_graph(example, steps, channels, output=output))
    assert_exact(
        model, np.concatenate([random_windows(12, steps, channels, 1), extreme_windows(steps, channels)]), path
    )


@pytest.mark.parametrize("example", graphs.EXAMPLES)
def test_a_float_model_is_close_to_the_reference(example, path):
    model, windows = as_model(graphs.float_graph(example)), random_windows(12)
    answers = run_onnx(written(model, path), model, windows)
    np.testing.assert_allclose(answers.vectors, model.run(windows).vectors, atol=1e-4)
    assert not answers.labels.any()


@pytest.mark.parametrize("types", integer_layers.TYPE_PAIRS)
def test_convolutions_of_any_shape_are_exact(types, path):
    for seed in range(30):
        assert_exact(*integer_layers.random_conv(seed, *types), path)


@pytest.mark.parametrize("kind", [ops.MaxPool, ops.AveragePool])
@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_pools_are_exact(kind, dtype, path):
    for seed in range(5):
        assert_exact(*integer_layers.random_pool(seed, kind, dtype), path)


@pytest.mark.parametrize("types", integer_layers.TYPE_PAIRS)
def test_extreme_weights_saturate_on_no_processor(types, path):
    assert_exact(*integer_layers.saturating_conv(*types), path)
    graph = onnx.shape_inference.infer_shapes(onnx.load(path)).graph
    type_of = {value.name: value.type.tensor_type.elem_type for value in graph.value_info}
    factors = [name for node in graph.node if node.op_type == "MatMulInteger" for name in node.input[:2]]
    assert [type_of[name] for name in factors] == [onnx.TensorProto.UINT8] * (2 if types[0] == "int8" else 0)


def test_each_row_of_a_dense_layer_keeps_its_own_scale(path):
    model, windows = integer_layers.lopsided_dense()
    assert run_onnx(written(model, path), model, windows).vectors.tolist() == [[102, 1]]


def test_weights_are_stored_as_int8(path):
    model = graphs.small_model()
    sizes = {np.prod(t.dims) for t in onnx.load(written(model, path)).graph.initializer if t.data_type == t.INT8}
    convs = [node.op for node in model.graph.nodes if isinstance(node.op, ops.Conv) and not node.tensor.is_float]
    assert sizes == {op.weights.size for op in convs} != set()


@pytest.mark.parametrize("count", [0, 1, 21])
def test_the_head_labels_any_number_of_windows(count, path):
    model, windows = graphs.small_model(), random_windows(count)
    answers, expected = run_onnx(written(model, path), model, windows), model.run(windows)
    np.testing.assert_array_equal(answers.labels, expected.labels, strict=True)
    np.testing.assert_array_equal(answers.vectors, expected.vectors, strict=True)


def test_the_file_alone_says_how_to_use_it(path):
    model = graphs.small_model()
    session = onnxruntime.InferenceSession(written(model, path))
    assert [(x.name, x.type, x.shape) for x in session.get_inputs()] == [("window", "tensor(int16)", ["n", 50, 6])]
    assert [x.name for x in session.get_outputs()] == ["vector", "label"]
    facts = session.get_modelmeta().custom_metadata_map
    assert json.loads(facts["classes"]) == list(model.classes)
    assert (json.loads(facts["rate_hz"]), facts["model_hash"]) == (10.0, model.hash)


@pytest.mark.parametrize(
    ("make", "inputs"),
    [(features_alone, ["features"]), (lambda: graphs.quantised_graph(hybrid), ["window", "signals", "features"])],
)
def test_handcrafted_features_are_inputs(make, inputs, path):
    model, windows = as_model(make(), Largest()), random_windows(10)
    answers, expected = run_onnx(written(model, path), model, windows), model.run(windows)
    assert [x.name for x in onnx.load(path).graph.input] == inputs
    np.testing.assert_array_equal(answers.vectors, expected.vectors)
    np.testing.assert_array_equal(answers.labels, expected.labels)


def test_a_network_that_quantising_leaves_in_float_is_exact_too(path):
    graph = graphs.quantised_graph(lambda net: net.dense(net.conv(net.mean(net.x), 40), 3))
    assert_exact(as_model(graph), random_windows(12), path)


@pytest.mark.parametrize(("write", "name"), [(write_onnx, "ONNX"), (write_tflite, "TFLite")])
def test_an_operator_with_no_rule_is_named(write, name, path):
    class Unheard(Op):
        pass

    window = build.window(8, 3)
    with pytest.raises(ModelError, match=f"layer odd \\(Unheard\\) has no {name} form"):
        write(as_model(Graph(Node(Unheard(), (window,), window.tensor, "odd"))), path)
