import numpy as np
import onnx
import pytest
import torch
from onnx import parser
from torch import nn

from aar.errors import ModelError
from aar_export.export import Request, export_run
from aar_export.imported.inputs import Inputs
from aar_export.imported.run import import_model
from tests.support.c_library import assert_same_bytes, run_on_pc
from tests.support.torch_models import CHANNELS, MODULES, STEPS, DeepConvLstm, Tcn

pytestmark = pytest.mark.filterwarnings("ignore")  # the exporter's

INPUTS = np.random.default_rng(0).normal(size=(200, STEPS, CHANNELS)).astype(np.float32)


def saved(module, folder, opset=17, **options):
    path = folder / "model.onnx"
    torch.onnx.export(
        module.eval(), torch.zeros(1, STEPS, CHANNELS), path, dynamo=False, opset_version=opset, **options
    )
    return path


def imported(path):
    np.save(path.with_suffix(".npy"), INPUTS)
    return import_model(path, path.parent, "mine", inputs=Inputs(path.with_suffix(".npy")))


def assert_computes(run, module):
    expected = module(torch.from_numpy(run.check_windows)).detach().numpy()
    np.testing.assert_allclose(run.float_model.run(run.check_windows).vectors, expected, atol=1e-4)
    return expected


@pytest.mark.parametrize("make", MODULES)
def test_a_network_from_torch_keeps_its_scores_and_its_c_gives_the_references_bytes(make, tmp_path):
    torch.manual_seed(0)
    module = make()
    run = imported(saved(module, tmp_path, input_names=["x"], dynamic_axes={"x": {0: "batch"}}))
    expected, windows = assert_computes(run, module), run.check_windows
    answers = run.int8_model.run(windows)
    assert np.abs(answers.vectors - expected).mean() < 0.03 * np.abs(expected).mean()
    assert_same_bytes(run_on_pc(run.int8_model, windows, tmp_path), answers)


def test_an_old_opset_with_its_weights_in_another_file_is_exported_in_every_format(tmp_path):
    module = nn.Sequential(DeepConvLstm(), nn.Softmax(1))
    path = saved(module, tmp_path, opset=11)
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights.data", size_threshold=256)
    assert_computes(imported(path), module)
    export = export_run(tmp_path, "mine", Request())
    assert export.manifest.agreement["onnx"] == 1
    assert min(export.manifest.agreement[key] or 1 for key in ("original", "tflite")) > 0.95
    assert "ONNX Runtime" in export.manifest.notes[0]
    (tmp_path / "weights.data").unlink()
    with pytest.raises(ModelError, match=r"weights\.data"):
        imported(path)


def test_a_last_log_softmax_is_left_out(tmp_path):
    module = Tcn()
    assert_computes(imported(saved(nn.Sequential(module, nn.LogSoftmax(1)), tmp_path)), module)


def test_every_obstacle_is_listed_with_the_first_one_first(tmp_path):
    text = """<ir_version: 8, opset_import: ["": 17]> g (float[N, 24, 3] x) => (float[N, 24, 1] y) {
        a = Sin(x)
        b = MaxPool<kernel_shape = [2], dilations = [2]>(a)
        c = Cos(b)
        y = Div(c, b)
    }"""
    onnx.save(parser.parse_model(text), tmp_path / "odd.onnx")
    with pytest.raises(ModelError) as refusal:
        import_model(tmp_path / "odd.onnx", tmp_path, "odd")
    lines = str(refusal.value).splitlines()[1:]
    for line, words in zip(
        lines, ("Sin, which makes 'a'), operator 2 (Cos", "dilated", "divisor", "--data"), strict=True
    ):
        assert words in line


def test_a_constant_of_an_absurd_size_is_refused_before_it_is_made(tmp_path):
    text = """<ir_version: 8, opset_import: ["": 17]> g (float[1, 4] x) => (float[1, 4] y) {
        n = Constant<value = int64[2] {99999, 99999}>()
        big = ConstantOfShape(n)
        y = Add(x, big)
    }"""
    onnx.save(parser.parse_model(text), tmp_path / "big.onnx")
    with pytest.raises(ModelError, match="at most 4,194,304 values"):
        import_model(tmp_path / "big.onnx", tmp_path, "big")


def test_a_chain_of_more_operators_than_python_can_recurse_is_read(tmp_path):
    body = "\n".join(f"x{i + 1} = {'Tanh' if i % 2 else 'Neg'}(x{i})" for i in range(1100))
    text = f'<ir_version: 8, opset_import: ["": 17]> g (float[1, 24, 3] x0) => (float[1, 24, 3] x1100) {{ {body} }}'
    onnx.save(parser.parse_model(text), tmp_path / "long.onnx")
    assert len(imported(tmp_path / "long.onnx").int8_model.graph.nodes) > 1100


def test_a_file_that_is_cut_short_is_refused(tmp_path):
    content = saved(Tcn(), tmp_path).read_bytes()
    for end in (0, 40, len(content) // 2):
        (tmp_path / "cut.onnx").write_bytes(content[:end])
        with pytest.raises(ModelError, match="not a whole ONNX model"):
            import_model(tmp_path / "cut.onnx", tmp_path, "cut")
