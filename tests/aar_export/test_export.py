import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import typer

from aar.errors import AarError, ModelError, StoreError, ToolError
from aar.graph.passes.quantise import on_grid, quantise
from aar.hardware.boards import BOARDS, Region, board_with
from aar.io.files import locked_folder
from aar_export.c import cmsis
from aar_export.c.library import Options, generate, save, write_library
from aar_export.cli import size
from aar_export.export import Request, export_run, write_export
from aar_export.fitting import Budget
from aar_export.stored import open_export
from aar_firmware.build import build
from aar_host.bench import bench
from aar_train.heads.fit import fit_head
from aar_train.runs import Run, RunDescription, save_run
from tests.support.c_library import assert_same_bytes, run_library
from tests.support.device import command
from tests.support.graphs import (
    as_model,
    channel_attention,
    cnn,
    experts,
    float_graph,
    multi_scale,
    quantised_graph,
    random_windows,
    small_model,
    transformer,
)

AWKWARD = ('lying "down" */ ??/ \\', "=1+1 <b> %s {{x}}", "반추")


@pytest.fixture(scope="module")
def stored_run():
    graph, windows = float_graph(cnn), random_windows(900)
    quantised = quantise(graph, windows[:64], "int8")
    vectors = quantised.run(windows)
    labels = np.digitize(vectors[:, 0], np.quantile(vectors[:, 0], [0.33, 0.66])).astype(np.int32)
    head = fit_head("lightgbm", (vectors[:600], labels[:600]), (vectors[600:750], labels[600:750]), 3).head
    models = [replace(as_model(g, head), classes=AWKWARD) for g in (on_grid(graph, quantised.output.tensor), quantised)]
    hashes = {"float_hash": models[0].hash, "int8_hash": models[1].hash}
    description = RunDescription(model="cnn", held_out=True, synthetic=True, settings={}, scores={}, **hashes)
    return Run(windows[750:], labels[750:], windows[600:750], labels[600:750], windows[:64], None, description, *models)


@pytest.fixture
def runs(stored_run, tmp_path):
    folder = tmp_path / "my rúns"
    save_run(replace(stored_run, folder=folder / "m"), {})
    return folder


def test_the_command_writes_and_checks_every_format(runs):
    result = json.loads(command("aar_export", "--model", "m", "--int8", "--runs", runs, "--json").stdout)
    assert result["agreement"]["onnx"] == 1
    assert result["agreement"]["tflite"] in (1, None)
    assert result["agreement"]["float"] > 0.95
    assert result["macro_f1"]["int8"] > 0.95
    names = {path.name for path in (runs / "m" / "export").iterdir()}
    assert {"model.onnx", "model.tflite", "model_tflite.c", "c", "manifest.json"} <= names


def test_the_command_takes_a_core_a_prefix_and_a_bias(runs):
    options = "--core", "cortex-m0plus", "--prefix", "herd", "--bias", f"{AWKWARD[2]}=20"
    command("aar_export", "--model", "m", "--int8", "--runs", runs, *options)
    export = open_export(runs, "m")
    assert export.library.core == "cortex-m0plus"
    assert (export.c_folder / "herd_model.h").is_file()
    assert np.argmax(export.model.bias) == 2
    refused = command("aar_export", "--model", "m", "--int8", "--core", "cortex-m7", "--board", "nrf52840dk")
    assert "has a cortex-m4" in refused.stderr


def test_a_board_implies_its_core(runs):
    board = board_with("cortex-m7").name
    assert export_run(runs, "m", Request(budget=Budget(board=board))).library.core == "cortex-m7"


def test_a_run_that_is_replaced_as_export_starts_gets_its_own_export(runs, stored_run, monkeypatch):
    model = replace(stored_run.int8_model, classes=("a", "b", "c"))
    description = stored_run.description.model_copy(update={"int8_hash": model.hash})

    def lock_after_training(folder):
        monkeypatch.undo()
        save_run(replace(stored_run, folder=folder, description=description, int8_model=model), {}, force=True)
        return locked_folder(folder)

    monkeypatch.setattr("aar_train.runs.locked_folder", lock_after_training)
    assert export_run(runs, "m", Request()).model.hash == model.hash


def test_a_copy_of_cmsis_nn_that_would_go_unused_is_refused(runs):
    with pytest.raises(AarError, match="--kernels cmsis-nn"):
        export_run(runs, "m", Request(options=Options(cmsis_nn=runs)))


def test_a_float_export_is_onnx_alone_and_says_so_to_firmware(runs):
    export = export_run(runs, "m", Request(int8=False))
    assert export.manifest.agreement == {"float": None, "onnx": pytest.approx(1, abs=0.01), "tflite": None}
    assert not export.c_folder.exists()
    with pytest.raises(StoreError, match="--int8"):
        build(export, "mps2-an386")
    with pytest.raises(AarError, match="--int8"):
        export_run(runs, "m", Request(int8=False, budget=Budget(flash=1 << 20)))


@pytest.mark.parametrize(("int8", "dtype"), [(True, np.int8), (False, np.float32)])
def test_without_a_head_the_answer_is_the_vector(int8, dtype, runs):
    export = export_run(runs, "m", Request(int8, head=False))
    assert export.model.head is None
    assert export.model.run(export.check_windows).vectors.dtype == dtype


def test_a_head_that_is_too_large_is_cut_until_the_linked_model_fits(runs):
    whole = export_run(runs, "m", Request())
    budget = whole.library.flash_bytes - 2000
    cut = export_run(runs, "m", Request(budget=Budget(flash=budget)))
    assert "was cut" in cut.manifest.notes[0]
    assert cut.model.hash != whole.model.hash
    assert build(cut, "mps2-an386").model_image.flash_bytes <= budget


@pytest.mark.parametrize("budget", [Budget(flash=3000), Budget(ram=900)])
def test_what_cannot_fit_is_refused_with_its_size_and_the_last_export_stays(budget, runs):
    last = export_run(runs, "m", Request())
    with pytest.raises(ModelError, match=r"needs up to [\d,]+ bytes of (flash|RAM), and the budget is"):
        export_run(runs, "m", Request(budget=budget))
    assert open_export(runs, "m").manifest == last.manifest


def test_a_board_is_a_budget_less_what_the_firmware_itself_needs(runs, monkeypatch):
    needed = export_run(runs, "m", Request(budget=Budget(board="nrf52840dk"))).library.ram_bytes
    assert export_run(runs, "m", Request(budget=Budget(ram=needed - 1))).library.ram_bytes < needed
    monkeypatch.setitem(BOARDS, "tiny", replace(BOARDS["nrf52840dk"], ram=Region(0, needed + 1000)))
    with pytest.raises(ModelError, match="bytes of RAM"):
        export_run(runs, "m", Request(budget=Budget(board="tiny")))


@pytest.mark.parametrize("example", [channel_attention, transformer, multi_scale, experts])
def test_the_allowances_cover_what_the_compiler_makes(example, tmp_path):
    export = write_export(as_model(quantised_graph(example, 125)), tmp_path / "export", random_windows(1, 125))
    measured = bench(export, "mps2-an386")
    assert 0 <= export.library.flash_bytes - measured.flash_bytes.model < 4096, "run scripts/measure_kernels.py"
    assert measured.ram_bytes.model <= export.library.ram_bytes


def test_memory_does_not_grow_with_the_window_when_layers_can_stream():
    short, long = (generate(small_model(steps), Options())[0].arena_bytes for steps in (300, 3000))
    assert long == short


@pytest.mark.parametrize("kernels", ["tuned", "cmsis-nn"])
def test_the_library_builds_with_cmake_and_keeps_labels_as_text(kernels, tmp_path):
    write_library(replace(small_model(), classes=AWKWARD), tmp_path / "c", kernels)
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "aar_model.h"\nstatic _Alignas(4) aar_input window[AAR_STEPS * AAR_CHANNELS];\n'
        "int main(void) { for (int i = 0; i < AAR_CLASSES; i++) puts(aar_class_names[i]); return aar_run(window, 0); }"
    )
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(app C)\nadd_subdirectory(c)\n"
        "add_executable(app main.c)\ntarget_link_libraries(app PRIVATE aar_model)\n"
    )
    for arguments in (["-S", tmp_path, "-B"], ["--build"]):
        subprocess.run(["cmake", *arguments, tmp_path / "build"], check=True, capture_output=True)
    done = subprocess.run([tmp_path / "build" / "app"], capture_output=True, check=False)
    assert tuple(done.stdout.decode().splitlines()) == AWKWARD
    assert done.returncode == small_model().run(np.zeros((1, 50, 6), np.int16)).labels[0]


@pytest.mark.parametrize("flags", [["-O0"], ["-Os"], ["-O3", "-std=gnu11"]])
def test_other_compiler_flags_give_the_same_bytes_on_the_m4(flags, tmp_path):
    windows = random_windows(4)
    export = write_export(as_model(quantised_graph(channel_attention)), tmp_path / "export", windows)
    export.library.compile_flags = flags
    assert bench(export, "mps2-an386").mismatches == 0


def release_with(tmp_path, edit=lambda text: text):
    """The packaged CMSIS-NN, laid out as a user's own copy."""
    for name, content in cmsis.files(None).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(edit(content.decode()), encoding="utf-8")
    return tmp_path / "cmsis_nn"


def run_with_release(release, tmp_path):
    library, contents = generate(small_model(), Options("cmsis-nn", cmsis_nn=release))
    save(contents, tmp_path / "c")
    assert "cmsis_nn/LICENSE.txt" in contents
    return run_library(small_model(), library, tmp_path / "c", random_windows(3))


def test_a_users_own_cmsis_nn_is_built_in(tmp_path):
    assert_same_bytes(run_with_release(release_with(tmp_path), tmp_path), small_model().run(random_windows(3)))
    with pytest.raises(ToolError, match="not a copy of CMSIS-NN"):
        cmsis.files(tmp_path)


def test_a_release_that_wants_more_scratch_gives_an_error_and_overruns_nothing(tmp_path):
    greedy = release_with(
        tmp_path, lambda text: text.replace("return (2 * input_dims->c", "return (99 * input_dims->c")
    )
    assert run_with_release(greedy, tmp_path).labels.tolist() == [-1] * 3


@pytest.mark.parametrize("name", ["manifest.json", "reference.json", "reference.safetensors"])
def test_an_export_that_lost_a_file_is_refused(name, runs):
    (export_run(runs, "m", Request()).folder / name).unlink()
    with pytest.raises(StoreError, match="missing or damaged"):
        open_export(runs, "m")


@pytest.mark.parametrize(("text", "count"), [("32768", 32768), ("32k", 32768), ("32 KB", 32768), ("0.5MiB", 1 << 19)])
def test_sizes_are_read_as_people_type_them(text, count):
    assert size(text) == count


def test_a_size_that_is_none_is_refused():
    with pytest.raises(typer.BadParameter, match="not a size"):
        size("-3k")
