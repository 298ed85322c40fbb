import importlib.util
import pickle
import re
import subprocess
import sys
from pathlib import Path

import lightgbm
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from aar.curation.simulate import simulate_herd
from aar.errors import AarError, DataError, ModelError, StoreError
from aar.graph.model import Model
from aar_export.export import Request, export_run
from aar_export.fitting import Budget
from aar_export.imported.inputs import Inputs
from aar_export.imported.run import TFLITE_FILE, import_model
from aar_export.imported.tflite import operator_table
from aar_export.onnx.runner import run_onnx
from aar_export.stored import open_export
from aar_export.tflite.builder import pack
from aar_export.tflite.runner import run_tflite
from aar_export.tflite.writer import write_tflite
from tests.support.c_library import assert_same_bytes, run_on_m4, run_on_pc
from tests.support.device import command
from tests.support.graphs import small_model
from tests.support.heads import booster

MANUAL = (Path(__file__).parents[2] / "docs" / "import.md").read_text(encoding="utf-8")
SEEDS = range(20)


@pytest.fixture(scope="module")
def keras(tmp_path_factory):
    """A folder of files from TensorFlow's own converter."""
    if not importlib.util.find_spec("tensorflow"):
        pytest.skip("needs the tensorflow extra")
    folder = tmp_path_factory.mktemp("keras")
    script = Path(__file__).parents[1] / "support" / "keras_models.py"
    names = ["mlp", "cnn", "float", "lone-relu6", "dense-over-time", *map(str, SEEDS)]
    subprocess.run([sys.executable, script, folder, *names], check=True, capture_output=True)
    return folder


def litert(path, windows):
    interpreter = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    for window in windows:
        interpreter.set_tensor(source["index"], window.reshape(source["shape"]))
        interpreter.invoke()
        yield interpreter.get_tensor(result["index"]).ravel()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_keras_network_gives_tflite_micros_bytes_on_the_m4(seed, keras, tmp_path):
    run = import_model(keras / f"{seed}.tflite", tmp_path, "mine")
    model, windows = run.int8_model, run.check_windows[::5]
    expected = run_tflite(run.folder / TFLITE_FILE, model, windows)
    if expected is None:
        pytest.skip("needs tflite-micro")
    assert len(np.unique(expected, axis=0)) > 1
    device = run_on_m4(model, windows, tmp_path, "cmsis-nn" if seed % 7 == 6 else "tuned")
    np.testing.assert_array_equal(device.vectors, expected, strict=True)
    assert_same_bytes(device, model.run(windows))
    # The original file, in case dilation was legalised. LiteRT rounds a little differently.
    step = model.graph.output.source.scale if expected.dtype == np.float32 else 1
    np.testing.assert_allclose(list(litert(keras / f"{seed}.tflite", windows)), expected, atol=3 * step)


@pytest.mark.parametrize("seed", [0, 3, 10, 13, 14])
def test_an_imported_network_exports_to_onnx_and_portable_c(seed, keras, tmp_path):
    import_model(keras / f"{seed}.tflite", tmp_path, "mine")
    export = export_run(tmp_path, "mine", Request())
    model, windows = export.model, export.check_windows
    expected = model.run(windows)
    assert export.manifest.agreement["onnx"] >= 0.99
    assert (run_onnx(export.folder / "model.onnx", model, windows).vectors == expected.vectors).mean() > 0.99
    assert_same_bytes(run_on_pc(model, windows, tmp_path), expected)


def test_the_commands_import_and_bench_and_say_that_the_windows_are_random(keras, tmp_path):
    runs = ("--runs", tmp_path)
    exported = command("aar_export", "--from", keras / "mlp.tflite", "--name", "mine", "--labels", "a,b,c,d", *runs)
    assert "seeded random" in exported.stdout
    assert Model.load(tmp_path / "mine" / "export" / "reference").classes == ("a", "b", "c", "d")
    benched = command("aar_host", "bench", "--model", "mine", "--board", "mps2-an386", "--windows", "5", *runs)
    assert "0 mismatches in 5 seeded random windows" in benched.stdout
    refused = command("aar_firmware", "build", "--model", "mine", "--board", "nrf52840dk", "--app", "collar", *runs)
    assert "imported" in refused.stderr


def test_only_another_model_of_the_same_name_needs_force(keras, tmp_path):
    for _ in range(2):
        first = import_model(keras / "mlp.tflite", tmp_path, "mine")
    with pytest.raises(StoreError, match="--force"):
        import_model(keras / "cnn.tflite", tmp_path, "mine")
    assert import_model(keras / "cnn.tflite", tmp_path, "mine", force=True).int8_model.hash != first.int8_model.hash


def test_importing_a_file_again_keeps_its_export_when_the_next_one_fails(keras, tmp_path):
    import_model(keras / "mlp.tflite", tmp_path, "mine")
    last = export_run(tmp_path, "mine", Request())
    import_model(keras / "mlp.tflite", tmp_path, "mine")
    with pytest.raises(ModelError, match="budget"):
        export_run(tmp_path, "mine", Request(budget=Budget(flash=0, board="nrf52840dk")))
    assert open_export(tmp_path, "mine").manifest == last.manifest


def test_a_run_whose_copy_of_the_file_changed_is_not_exported(keras, tmp_path):
    copy = import_model(keras / "mlp.tflite", tmp_path, "mine").folder / TFLITE_FILE
    for content in (copy.read_bytes()[:900], (keras / "cnn.tflite").read_bytes()):
        copy.write_bytes(content)
        with pytest.raises(StoreError, match="import the model again"):
            export_run(tmp_path, "mine", Request())


@pytest.mark.parametrize("labels", ["a,b,c", "a,a,b,c,d", "a,b,,c"])
def test_each_class_needs_one_label_of_its_own(labels, keras, tmp_path):
    with pytest.raises(ModelError, match="label"):
        import_model(keras / "mlp.tflite", tmp_path, "mine", tuple(labels.split(",")))


def test_a_relu6_that_tflite_micro_would_not_rescale_gives_litert_s_values(keras, tmp_path):
    import_model(keras / "lone-relu6.tflite", tmp_path, "mine")
    export = export_run(tmp_path, "mine", Request())
    assert "RELU6" in export.manifest.notes[0]
    expected = list(litert(keras / "lone-relu6.tflite", export.check_windows))
    np.testing.assert_allclose(export.model.run(export.check_windows).vectors.astype(int), expected, atol=3)


@pytest.mark.parametrize(("name", "cure"), [("float", "full int8"), ("dense-over-time", "batch_size of 1")])
def test_a_file_that_was_converted_the_wrong_way_is_refused_with_the_cure(name, cure, keras, tmp_path):
    with pytest.raises(ModelError, match=rf"operator \d+ .*{cure}"):
        import_model(keras / f"{name}.tflite", tmp_path, "mine")


def test_given_inputs_are_quantised_as_the_model_wants(keras, tmp_path):
    real = np.random.default_rng(0).normal(size=(7, 128, 6))
    np.save(tmp_path / "inputs.npy", real)
    run = import_model(keras / "cnn.tflite", tmp_path, "array", inputs=Inputs(tmp_path / "inputs.npy"))
    window = run.int8_model.graph.input.tensor
    np.testing.assert_allclose(window.real(run.check_windows), real, atol=0.51 * window.scale)
    np.save(tmp_path / "inputs.npy", real.transpose(0, 2, 1))
    with pytest.raises(DataError, match=r"takes \[n, 128, 6\]"):
        import_model(keras / "cnn.tflite", tmp_path, "turned", inputs=Inputs(tmp_path / "inputs.npy"))
    np.save(tmp_path / "inputs.npy", real * np.nan)
    with pytest.raises(DataError, match="NaN"):
        import_model(keras / "cnn.tflite", tmp_path, "gaps", inputs=Inputs(tmp_path / "inputs.npy"))
    simulate_herd(tmp_path / "herd.csv", animals=1, minutes=1)
    run = import_model(keras / "cnn.tflite", tmp_path, "herd", inputs=Inputs(tmp_path / "herd.csv", 25))
    assert np.median(np.linalg.norm(window.real(run.check_windows)[..., :3], axis=2)) == pytest.approx(1, abs=0.1)


def test_an_unsupported_operator_is_named_with_its_place(keras, tmp_path):
    model = schema.ModelT.InitFromPackedBuf((keras / "cnn.tflite").read_bytes())
    pool = next(code for code in model.operatorCodes if code.builtinCode == schema.BuiltinOperator.MAX_POOL_2D)
    pool.builtinCode = pool.deprecatedBuiltinCode = schema.BuiltinOperator.L2_POOL_2D
    (tmp_path / "odd.tflite").write_bytes(pack(model))
    with pytest.raises(ModelError, match=r"operator \d+ \(L2_POOL_2D, which makes '.+'\).*none of the supported"):
        import_model(tmp_path / "odd.tflite", tmp_path, "odd")


def test_a_file_cut_or_damaged_anywhere_is_refused_or_still_whole(keras, tmp_path):
    content, random, refused = (keras / "3.tflite").read_bytes(), np.random.default_rng(0), 0
    for end in range(8, len(content) - 64, 997):
        (tmp_path / "cut.tflite").write_bytes(content[:end])
        with pytest.raises(ModelError, match="cut short"):
            import_model(tmp_path / "cut.tflite", tmp_path, "cut")
    for _ in range(60):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[random.integers(8, len(content), 4)] = random.integers(256, size=4)
        (tmp_path / "damaged.tflite").write_bytes(damaged)
        try:
            import_model(tmp_path / "damaged.tflite", tmp_path, "damaged", force=True)
        except AarError:
            refused += 1
    assert refused


def test_a_model_that_is_not_all_int8_is_refused(tmp_path):
    write_tflite(small_model(), tmp_path / "wide.tflite")
    with pytest.raises(ModelError, match="is int16"):
        import_model(tmp_path / "wide.tflite", tmp_path, "wide")


@pytest.mark.parametrize("content", [b"", b"PK\3\4", b"\x89HDF\r\n", pickle.dumps({"model": 1}), b"tree\nversion=v4\n"])
def test_a_foreign_file_is_refused_and_leaves_no_run(content, tmp_path):
    (tmp_path / "model.txt").write_bytes(content)
    with pytest.raises(ModelError, match=r"neither a \.tflite file nor a LightGBM|cut short"):
        import_model(tmp_path / "model.txt", tmp_path, "mine")
    assert not (tmp_path / "mine").exists()


@pytest.mark.parametrize("name", ["nan", "zero as missing", "categories"])
def test_a_lightgbm_file_gives_lightgbms_labels_on_the_m4(name, tmp_path):
    original, _ = booster(name)
    (tmp_path / "model.txt").write_bytes(b"\xef\xbb\xbf" + original.model_to_string().replace("\n", "\r\n").encode())
    import_model(tmp_path / "model.txt", tmp_path, "trees")
    export = export_run(tmp_path, "trees", Request())
    vectors = export.check_windows
    assert np.isnan(vectors).any()
    margins = original.predict(vectors[:, 0], raw_score=True)
    expected = margins.argmax(axis=1) if margins.ndim == 2 else margins > 0
    np.testing.assert_array_equal(run_on_m4(export.model, vectors, tmp_path).labels, expected)
    assert export.manifest.agreement == {"float": None, "onnx": 1.0, "tflite": None}


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        (r"left_child=\S+", "left_child=0"),
        (r"split_feature=\S+", "split_feature=999"),
        (r"split_feature=\S+", "split_feature=-1"),
        (r"leaf_value=\S+", "leaf_value=nan"),
        (r"decision_type=\S+", "decision_type=1"),
        (r"(?s)Tree=1\n.*?Tree=2", "Tree=2"),
    ],
)
def test_a_damaged_lightgbm_file_is_refused(pattern, damage, tmp_path):
    (tmp_path / "model.txt").write_text(re.sub(pattern, damage, booster("nan")[0].model_to_string(), count=1))
    with pytest.raises(ModelError, match=r"damaged|lists \d+ trees"):
        import_model(tmp_path / "model.txt", tmp_path, "trees")


def test_a_lightgbm_model_whose_huge_leaves_would_drown_the_others_is_refused(tmp_path):
    random = np.random.default_rng(1)
    vectors = random.normal(size=(6000, 8))
    score = vectors[:, 0] + vectors[:, 1] * vectors[:, 2] + random.normal(0, 0.3, len(vectors))
    labels = np.digitize(score, np.quantile(score, [0.0005, 0.3, 0.6, 0.999]))

    def imported(**cure):
        settings = {"objective": "multiclass", "num_class": 5, "verbose": -1, "num_threads": 1, **cure}
        lightgbm.train(settings, lightgbm.Dataset(vectors[:5000], labels[:5000]), 60).save_model(tmp_path / "model.txt")
        return import_model(tmp_path / "model.txt", tmp_path, "trees", force=True)

    with pytest.raises(ModelError, match="max_delta_step or lambda_l2"):
        imported()
    assert imported(lambda_l2=1).int8_model.head.scale < 1e-3


def test_the_manual_lists_the_operators_as_they_are_defined():
    assert operator_table() in MANUAL


def test_the_manuals_torch_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulate_herd(Path("herd.csv"), animals=3, minutes=6)
    names = {}
    exec(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1], names)
    assert names["run"].held_out
    assert names["export"].manifest.agreement["onnx"] == 1
