import importlib.util
import json
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import lightgbm
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from aar.curation.simulate import simulate_herd
from aar.errors import AarError, DataError, ModelError, StoreError
from aar.graph.core import Tensor
from aar.graph.model import Model
from aar.sensor import WindowShape
from aar_export.export import Request, export_run
from aar_export.fitting import Budget
from aar_export.imported.inputs import Inputs
from aar_export.imported.onnx.rules import RULES as ONNX_RULES
from aar_export.imported.run import TFLITE_FILE, import_model
from aar_export.imported.statement import Statement
from aar_export.imported.tflite.reader import operator_table, read_tflite
from aar_export.imported.tflite.runtimes import in_litert, in_tflite_micro
from aar_export.onnx.runner import run_onnx
from aar_export.onnx.writer import write_onnx
from aar_export.stored import open_export
from aar_export.tflite.arena import has_tflite_micro
from aar_export.tflite.builder import pack
from aar_export.tflite.runner import run_tflite
from aar_export.tflite.writer import write_tflite
from aar_train.fit import fit_model
from aar_train.own import own_model
from aar_train.splits import make_folds
from aar_train.task import Task
from tests.support.c_library import assert_same_bytes, run_on_m4, run_on_pc
from tests.support.device import command
from tests.support.heads import booster
from tests.support.herds import easy_windows
from tests.support.torch_models import DeepConvLstm

MANUAL = (Path(__file__).parents[2] / "docs" / "import.md").read_text(encoding="utf-8")
# Between them, these seeds use every block of their family.
NETWORKS = [
    *(f"plain-{seed}" for seed in range(12)),
    *(f"series-{seed}" for seed in (0, 1, 2, 4)),
    *(f"image-{seed}" for seed in (0, 1, 2, 4, 5, 10, 14)),
    *("lstm-0", "plain-2-uint8"),
]
FLOAT_NETWORKS = [
    "plain-1-hybrid",
    "plain-1-float16",
    "series-1-float",
    "image-0-float",
    "image-4-float",
    "lstm-0-float",
]
IN_G = {"rate_hz": 25, "channels": ("ax", "ay", "az"), "units": ("g",)}


@pytest.fixture(scope="module")
def keras(tmp_path_factory):
    """A folder of files from TensorFlow's own converter."""
    if not importlib.util.find_spec("tensorflow"):
        pytest.skip("needs the tensorflow extra")
    folder = tmp_path_factory.mktemp("keras")
    script = Path(__file__).parents[1] / "support" / "keras_models.py"
    names = [
        "mlp",
        "cnn",
        "lone-relu6",
        "dense-over-time",
        "recurrent.keras",
        "recurrent.h5",
        *NETWORKS,
        *FLOAT_NETWORKS,
    ]
    subprocess.run([sys.executable, script, folder, *names], check=True, capture_output=True)
    return folder


def noise_for(shape, folder, count=200):
    np.save(folder / "inputs.npy", np.random.default_rng(0).normal(0.3, 2, (count, *shape)))
    return Inputs(folder / "inputs.npy")


def real_outputs(path, model, windows):
    """Ours and LiteRT's."""
    ours = model.graph.output.tensor.real(model.run(windows).vectors)
    return ours, in_litert(path.read_bytes(), model.graph.input.tensor.real(windows))


@pytest.mark.parametrize("name", NETWORKS)
def test_a_random_keras_network_gives_tflite_micros_bytes_on_the_m4(name, keras, tmp_path):
    run = import_model(keras / f"{name}.tflite", tmp_path, "mine")
    model, windows = run.int8_model, run.check_windows[::5]
    expected = in_tflite_micro((run.folder / TFLITE_FILE).read_bytes(), windows)
    if expected is None:
        pytest.skip("needs tflite-micro")
    assert len(np.unique(expected, axis=0)) > 1
    device = run_on_m4(model, windows, tmp_path, "cmsis-nn" if name in ("plain-6", "image-10") else "tuned")
    np.testing.assert_array_equal(device.vectors, expected, strict=True)
    assert_same_bytes(device, model.run(windows))
    # The original file, in case dilation was legalised. LiteRT rounds a little differently.
    step = next(node.tensor.scale for node in reversed(model.graph.nodes) if not node.tensor.is_float)
    np.testing.assert_allclose(*real_outputs(keras / f"{name}.tflite", model, windows), atol=5.01 * step)


@pytest.mark.parametrize("name", ["plain-0", "plain-3", "series-1", "image-4", "lstm-0", "plain-2-uint8"])
def test_an_imported_network_exports_to_onnx_and_portable_c(name, keras, tmp_path):
    import_model(keras / f"{name}.tflite", tmp_path, "mine")
    export = export_run(tmp_path, "mine", Request())
    model, windows = export.model, export.check_windows
    expected = model.run(windows)
    assert export.manifest.agreement["onnx"] >= 0.99
    assert (run_onnx(export.folder / "model.onnx", model, windows).vectors == expected.vectors).mean() > 0.99
    assert_same_bytes(
        run_on_pc(model, windows, tmp_path, core="generic" if name == "image-4" else "cortex-m4"), expected
    )


@pytest.mark.parametrize("name", FLOAT_NETWORKS)
def test_a_file_that_is_not_int8_is_quantised_on_the_given_inputs(name, keras, tmp_path):
    path = keras / f"{name}.tflite"
    run = import_model(path, tmp_path, "mine", inputs=noise_for(read_tflite(path.read_bytes()).shape[1:], tmp_path))
    windows = run.check_windows
    ours, theirs = real_outputs(path, run.float_model, windows)
    np.testing.assert_allclose(ours, theirs, atol=0.03 if "hybrid" in name else 1e-4)
    expected = run.int8_model.run(windows)
    assert run.description.scores["original"]["same"] == np.mean(expected.labels == theirs.argmax(axis=1)) > 0.95
    assert_same_bytes(run_on_pc(run.int8_model, windows, tmp_path), expected)
    write_onnx(run.int8_model, tmp_path / "model.onnx")
    np.testing.assert_array_equal(run_onnx(tmp_path / "model.onnx", run.int8_model, windows).vectors, expected.vectors)
    if name.startswith(("series", "image")) and has_tflite_micro():
        write_tflite(run.int8_model, tmp_path / "model.tflite")
        np.testing.assert_allclose(
            run_tflite(tmp_path / "model.tflite", run.int8_model, windows), expected.vectors, atol=1e-3
        )


def test_a_float_file_is_never_calibrated_on_noise_or_on_a_few_inputs(keras, tmp_path):
    with pytest.raises(ModelError, match="Give --data"):
        import_model(keras / "lstm-0-float.tflite", tmp_path, "mine")
    with pytest.raises(DataError, match="calibration needs 16"):
        import_model(keras / "lstm-0-float.tflite", tmp_path, "mine", inputs=noise_for((30, 3), tmp_path, 5))
    assert not (tmp_path / "mine").exists()


def test_a_keras_file_with_a_stated_input_takes_counts_and_predicts_recordings(keras, tmp_path):
    simulate_herd(tmp_path / "herd.csv", animals=1, minutes=3)
    stated = "--rate", "25", "--channels", "az,-ax,ay", "--units", "m/s2", "--mean", "9,0,0", "--scale", "2"
    common = "--data", tmp_path / "herd.csv", "--runs", tmp_path, "--json"
    done = command(
        "aar_export", "--from", keras / "recurrent.keras", "--name", "m", "--labels", "a,b,c", *stated, *common
    )
    assert json.loads(done.stdout)["agreement"]["original"] > 0.95
    assert open_export(tmp_path, "m").model.shape == WindowShape(25, 24, ("ax", "ay", "az"))
    predicted = command("aar_host", "predict", "--model", "m", "--out", tmp_path / "out", *common)
    assert json.loads(predicted.stdout)["minutes"]


def test_a_keras_file_that_holds_code_is_refused_and_the_code_never_runs(keras, tmp_path):
    import h5py

    marker, path = tmp_path / "ran", Path(shutil.copy(keras / "recurrent.h5", tmp_path))
    with h5py.File(path, "r+") as file:
        description = json.loads(file.attrs["model_config"])
        first, second = description["config"]["layers"][1:3]
        first["class_name"] = "Lambda"
        second["config"]["layer"] = {"module": "os", "class_name": "mkdir", "config": {"path": str(marker)}}
        file.attrs["model_config"] = json.dumps(description)
    with pytest.raises(ModelError, match=r"\(Lambda\), layer reshape.*no code from a model is ever run"):
        import_model(path, tmp_path, "mine")
    assert not marker.exists()


@pytest.mark.parametrize(
    ("shape", "options", "expected"),
    [
        ((1, 2, 3), {"channels": ("az", "-ax", "ay")}, [3, -1, 2, 6, -4, 5]),
        ((1, 3, 2, 1), {"units": ("mg",), "mean": (1000, 0, 0), "scale": (1000,)}, [0, 3, 2, 5, 3, 6]),
        ((1, 6), {"layout": "axis", "scale": (1, 2, 3)}, [1, 4, 1, 2.5, 1, 2]),
        ((1, 6), {"layout": "step", "mean": (1, 1, 1, 2, 2, 2)}, [0, 1, 2, 2, 3, 4]),
    ],
)
def test_a_stated_input_orders_and_scales_the_samples(shape, options, expected):
    statement, window = Statement(**IN_G | options), 2048 * np.arange(1, 7, dtype=np.int16).reshape(1, 2, 3)
    np.testing.assert_allclose(statement.real_inputs(shape, window), [expected], atol=1e-5)
    np.testing.assert_allclose(statement.counts(shape, np.array([expected])), window, atol=0.1)


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((1, 6), {}, "--layout step"),
        ((1, 3, 3), {}, "--layout step"),
        ((1, 4, 3), {"layout": "axis"}, "ordered by step"),
        ((1, 4, 2), {}, "cannot hold 3 channels"),
        ((1, 4, 3), {"channels": ("ax", "ay", "gz")}, "one unit for gz"),
        ((1, 4, 3), {"channels": ("ax", "-ax", "az")}, "at most once"),
        ((1, 4, 3), {"units": ("furlongs",)}, "--units takes"),
        ((1, 4, 3), {"mean": (1, 2)}, "1 number, 3 or 12"),
        ((1, 4, 3), {"scale": (0,)}, "must not be 0"),
    ],
)
def test_a_statement_that_does_not_fit_or_leaves_a_doubt_is_refused(shape, options, message):
    with pytest.raises(ModelError, match=message):
        Statement(**IN_G | options).input(shape, Tensor(1, 1))


def test_an_int8_file_with_a_stated_input_gives_the_files_answers_from_counts(keras, tmp_path):
    statement = Statement(25, ("gx", "gy", "gz", "ax", "ay", "az"), ("rad/s", "g"))
    inputs = noise_for((128, 6), tmp_path, 40)
    own = import_model(keras / "cnn.tflite", tmp_path, "own", inputs=inputs)
    import_model(keras / "cnn.tflite", tmp_path, "stated", inputs=inputs, statement=statement)
    export = export_run(tmp_path, "stated", Request())
    assert export.model.reads_counts
    assert (export.folder / "model.tflite").read_bytes() == (keras / "cnn.tflite").read_bytes()
    expected = export.model.run(export.check_windows)
    np.testing.assert_allclose(expected.vectors, own.int8_model.run(own.check_windows).vectors.astype(int), atol=4)
    assert_same_bytes(run_on_m4(export.model, export.check_windows, tmp_path), expected)


@pytest.mark.parametrize(("spelling", "encoding"), [("0x{:02x}", "utf-8"), ("{}", "utf-8-sig"), ("0X{:X}", "utf-16")])
def test_a_file_that_was_printed_as_a_c_array_is_the_same_model(spelling, encoding, keras, tmp_path):
    numbers = ", /* { */\r\n".join(map(spelling.format, (keras / "plain-3.tflite").read_bytes()))
    text = f"// Zoé's {{model}}\nint other[] = {{1, 2}};\nalignas(8) const unsigned char g_model[] = {{{numbers},\n}};"
    (tmp_path / "model.cpp").write_bytes(text.encode(encoding))
    hashes = {
        import_model(p, tmp_path, p.stem).int8_model.hash for p in (tmp_path / "model.cpp", keras / "plain-3.tflite")
    }
    assert len(hashes) == 1
    for broken, message in (
        (text[:-500], "cut short"),
        ("extern const char g_model[];", "no array"),
        (text * 2, "2 models"),
    ):
        (tmp_path / "model.h").write_text(broken, encoding="utf-8")
        with pytest.raises(ModelError, match=message):
            import_model(tmp_path / "model.h", tmp_path, "broken")


def test_every_public_model_imports_and_its_c_gives_the_references_bytes(datasets, tmp_path):
    paths = sorted((datasets / "models").glob("*.tflite"))
    assert paths
    for path in paths:
        original = read_tflite(path.read_bytes())
        run = import_model(path, tmp_path, path.stem, inputs=noise_for(original.shape[1:], tmp_path, 32))
        windows = run.check_windows[:3]
        expected = run.int8_model.run(windows)
        assert_same_bytes(run_on_pc(run.int8_model, windows, tmp_path), expected)
        if original.int8_file and has_tflite_micro():
            np.testing.assert_array_equal(in_tflite_micro(original.int8_file, windows), expected.vectors)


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
    outputs = real_outputs(keras / "lone-relu6.tflite", export.model, export.check_windows)
    np.testing.assert_allclose(*outputs, atol=3.01 * export.model.graph.output.tensor.scale)


def test_a_file_that_was_converted_with_no_fixed_size_is_refused_with_the_cure(keras, tmp_path):
    with pytest.raises(ModelError, match=r"operator \d+ .*batch_size of 1"):
        import_model(keras / "dense-over-time.tflite", tmp_path, "mine")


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


def test_every_obstacle_is_named_with_its_place_and_the_first_comes_first(keras, tmp_path):
    model = schema.ModelT.InitFromPackedBuf((keras / "cnn.tflite").read_bytes())
    pool = next(code for code in model.operatorCodes if code.builtinCode == schema.BuiltinOperator.MAX_POOL_2D)
    pool.builtinCode = pool.deprecatedBuiltinCode = schema.BuiltinOperator.L2_POOL_2D
    model.subgraphs[0].operators[-1].builtinOptions.fusedActivationFunction = schema.ActivationFunctionType.SIGN_BIT
    (tmp_path / "odd.tflite").write_bytes(pack(model))
    first = r"1. operator \d+ \(L2_POOL_2D, which makes '.+'\).*none of the supported"
    with pytest.raises(ModelError, match=rf"3 reasons:\n{first}.*\n2. .*SIGN_BIT.*\n3. --labels"):
        import_model(tmp_path / "odd.tflite", tmp_path, "odd", ("a", "b"))


def test_a_file_cut_or_damaged_anywhere_is_refused_or_still_whole(keras, tmp_path):
    content, random, refused = (keras / "plain-3.tflite").read_bytes(), np.random.default_rng(0), 0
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


@pytest.mark.parametrize("content", [b"", b"PK\3\4", pickle.dumps({"model": 1}), b"tree\nversion=v4\n"])
def test_a_foreign_file_is_refused_and_leaves_no_run(content, tmp_path):
    (tmp_path / "model.txt").write_bytes(content)
    with pytest.raises(ModelError, match=r"not a \.tflite, .* or a LightGBM|cut short"):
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


def test_deep_conv_lstm_trains_as_a_users_module_and_runs_on_the_m4(tmp_path):
    def make(shape, classes):
        return DeepConvLstm(len(shape.channels), classes, filters=16, width=32)

    windows = easy_windows(each=24, steps=24, channels=3)
    task = Task(windows, make_folds(windows, "holdout", 0)[0], own_model("mine", make, epochs=40))
    model, test = fit_model(task).int8_model, task.fold.test
    expected = model.run(task.windows.samples[test])
    assert np.mean(expected.labels == task.windows.labels[test]) > 0.9
    assert_same_bytes(run_on_m4(model, task.windows.samples[test], tmp_path), expected)


def test_the_manual_lists_the_operators_as_they_are_defined():
    assert operator_table() in MANUAL
    assert ", ".join(f"`{kind}`" for kind in sorted(ONNX_RULES)) in MANUAL


def test_the_manuals_torch_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulate_herd(Path("herd.csv"), animals=3, minutes=6)
    names = {}
    exec(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1], names)
    assert names["run"].held_out
    assert names["export"].manifest.agreement["onnx"] == 1
