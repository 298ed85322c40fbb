import sys
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import psutil
import pytest

from aar.curation.simulate import simulate_herd
from aar.dataset import timed_windows
from aar.errors import AarError, DataError, DeviceError, ToolError
from aar.graph.core import Graph, Input, Node, Tensor
from aar.graph.heads import Largest
from aar.graph.model import Answers
from aar.hardware.boards import BOARDS, board_with
from aar.hardware.targets import TARGETS
from aar_firmware.build import build
from aar_host.bench import answers, bench, device
from aar_host.bench.compare import compare
from aar_host.bench.cost import measure_cost
from aar_host.bench.device import Counter
from aar_host.bench.samples import choose_samples
from aar_host.cycles.trace import Tracer
from aar_host.emulators import emulate
from tests.support.device import command, export_of, peak_model, tampered
from tests.support.feature_graphs import features_alone
from tests.support.graphs import as_model, random_windows, small_model
from tests.support.heads import fitted


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    model = small_model()
    with_trees = replace(model, head=fitted("lightgbm", length=3).head)
    return export_of(with_trees, tmp_path_factory.mktemp("runs"))


@pytest.fixture
def peaks(tmp_path):
    return export_of(peak_model(), tmp_path)


def test_the_command_reports_the_agreed_keys(export):
    runs = export.folder.parent.parent
    done = command(
        "aar_host", "bench", "--model", "m", "--board", "mps2-an386", "--windows", 5, "--runs", runs, "--json"
    )
    result = done.json
    assert (done.returncode, result["windows"], result["mismatches"], result["emulated"]) == (0, 5, 0, True)
    assert result["cycles"]["source"] == "estimated"
    assert result["instructions"]["median"] < result["cycles"]["median"] < 2 * result["instructions"]["median"]
    assert result["latency_ms"] == pytest.approx(result["cycles"]["median"] / 25_000, abs=1e-3)
    assert result["label_only"]["instructions"]["median"] < result["instructions"]["median"]
    assert export.library.constant_bytes // 2 < result["flash_bytes"]["model"] < result["flash_bytes"]["total"]
    assert export.library.arena_bytes < result["ram_bytes"]["model"] < result["ram_bytes"]["total"] - 600
    assert result["payload_bytes"] == {"window": 600, "features": 12, "label": 1}
    assert result["battery"]["source"] == "estimated"


def test_recordings_can_take_the_place_of_the_check_windows(peaks, tmp_path):
    simulate_herd(herd := tmp_path / "herd.csv", animals=3, minutes=1)
    every = np.concatenate([batch.samples for batch in timed_windows(herd, peaks.model.shape)])
    np.testing.assert_array_equal(choose_samples(peaks, None, herd, None).windows, every)
    np.testing.assert_array_equal(choose_samples(peaks, 3, herd, None).windows, every[[0, 8, 24]])
    arguments = ["--model", "m", "--board", "mps2-an386", "--data", herd, "--runs", tmp_path, "--json"]
    result = command("aar_host", "bench", *arguments).json
    assert [result[key] for key in ("windows", "mismatches", "synthetic", "held_out")] == [len(every), 0, True, False]
    with pytest.raises(AarError, match="only for an imported model"):
        choose_samples(peaks, None, herd, 25)


def test_recordings_that_are_slower_than_the_model_are_refused(peaks, tmp_path):
    simulate_herd(herd := tmp_path / "herd.csv", animals=1, minutes=2)
    pl.read_csv(herd).gather_every(25).write_csv(herd)
    with pytest.raises(DataError, match="aar-train"):
        bench(peaks, "mps2-an386", data=herd)


def test_an_imported_model_gets_recordings_in_its_own_units(tmp_path):
    simulate_herd(herd := tmp_path / "herd.csv", animals=1, minutes=1)
    model = peak_model(25.0, 50)
    window = Node(Input(), (), Tensor(50, 6), "window")
    export = SimpleNamespace(model=replace(model, graph=Graph(window), head=None))
    counts = np.concatenate([batch.samples for batch in timed_windows(herd, model.shape)])
    np.testing.assert_allclose(choose_samples(export, None, herd, 25).windows, counts / model.shape.counts_per_unit)


@pytest.mark.parametrize("board", ["mps2-an386", "mps2-an500", "qemu-m0plus", "mps2-an505"])
def test_qemu_and_unicorn_count_the_same_instructions(export, board):
    result = bench(export, board, 1, profile=True)
    traced = Tracer(build(export, board).model_image, BOARDS[board]).cost(export.check_windows[0])
    assert (result.mismatches, result.instructions.median, result.emulator) == (0, traced.instructions, "QEMU")
    quick = bench(export, board, 1, in_process=True)
    assert (quick.mismatches, quick.instructions.median, quick.emulator) == (0, traced.instructions, "Unicorn")
    assert (quick.flash_bytes, quick.ram_bytes.model) == (result.flash_bytes, result.ram_bytes.model)
    assert [layer.name for layer in result.profile] == [layer.name for layer in export.library.layers]
    assert sum(layer.share for layer in result.profile) == pytest.approx(1)
    assert sum(layer.instructions for layer in result.profile) == pytest.approx(traced.instructions, rel=0.01)
    if board == "mps2-an500":
        assert result.cycles.median is result.cycles.source is result.latency_ms is result.battery is None


def test_a_core_chooses_its_board(peaks, tmp_path):
    done = command("aar_host", "bench", "--model", "m", "--core", "cortex-m55", "--runs", tmp_path, "--json")
    assert [done.json[key] for key in ("board", "core", "mismatches")] == ["mps3-an547", "cortex-m55", 0]
    assert done.json["instructions"]["median"] > 50
    assert {board_with(core).core for core in TARGETS if core != "generic"} == TARGETS.keys() - {"generic"}
    with pytest.raises(AarError, match="no board has a generic core"):
        board_with("generic")


def test_a_core_with_no_fpu_faults_on_its_instructions(peaks):
    tampered(peaks, '__asm volatile(".inst.w 0xEE300A00"); return 0;')  # vadd.f32 s0, s0, s0
    with pytest.raises(DeviceError, match="hard fault"):
        bench(peaks, "mps2-an386-nofpu", 1)


@pytest.mark.parametrize(
    ("body", "part"),
    [
        ("if (answer && third) answer->vector[5] ^= 1;", "vector"),
        ("if (answer && third) label++;", "label"),
        ("if (!answer && third) label++;", "label-only call"),
    ],
)
def test_one_wrong_bit_is_a_mismatch(peaks, body, part):
    tampered(
        peaks, f"static int calls; int third = calls++ / 2 == 2, label = honest(window, answer); {body} return label;"
    )
    result = bench(peaks, "mps2-an386", in_process=True)
    assert (result.mismatches, [(wrong.window, wrong.parts) for wrong in result.first_mismatches]) == (1, [(2, [part])])


def test_a_mismatch_fails_the_command(peaks, tmp_path):
    tampered(peaks, "return 0;")
    done = command("aar_host", "bench", "--model", "m", "--board", "mps2-an386", "--profile", "--runs", tmp_path)
    assert done.returncode == 1
    assert "8 mismatches in 8 synthetic windows" in done.stdout


def test_float_features_are_held_to_a_tolerance_and_their_head_to_its_bytes():
    model, windows = as_model(features_alone(), Largest()), random_windows(6)
    reference = model.run(windows)
    vectors, labels = reference.vectors * np.float32(1.00005), reference.labels.copy()
    vectors[1, 0] -= 0.02 * np.abs(reference.vectors[:, 0]).max()
    vectors[2, 4] = np.nan
    labels[[1, 2]] = model.head.decide(vectors[[1, 2]])[1]
    labels[4] += 1
    comparison = compare(model, windows, Answers(vectors, reference.scores, labels), labels)
    assert {i: comparison.parts(i)[0] for i in comparison.mismatched} == {1: "vector", 2: "vector", 4: "label"}
    assert comparison.label_agreement == np.mean(labels == reference.labels) < 1


def test_the_stack_is_measured(peaks):
    plain = bench(peaks, "mps2-an386", 1)
    tampered(peaks, "volatile char deep[3000]; deep[0] = 0; return honest(window, answer) + deep[0];")
    assert 2950 < bench(peaks, "mps2-an386", 1).ram_bytes.model - plain.ram_bytes.model < 3050


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return *(volatile int *)0xCAFE0000;", r"hard fault: Invalid memory read.* in \w+_run"),
        ("volatile char deep[20000]; deep[0] = 0; return honest(window, answer) + deep[0];", "its stack overflowed"),
    ],
)
def test_unicorn_reports_a_fault_too(peaks, body, message):
    with pytest.raises(DeviceError, match=message):
        bench(tampered(peaks, body), "mps2-an386", in_process=True)


def test_unicorn_gives_up_on_a_model_that_hangs(peaks, monkeypatch):
    monkeypatch.setattr(device, "PATIENCE_S", 0.1)
    with pytest.raises(DeviceError, match=r"did not answer.* in \w+_run"):
        bench(tampered(peaks, "for (;;) {}"), "mps2-an386", in_process=True)


def test_a_hard_fault_reports_its_address(peaks):
    tampered(peaks, "return *(volatile int *)0xCAFE0000;")
    start = build(peaks, "mps2-an386").image.address(peaks.library.symbol("run"))
    with pytest.raises(DeviceError, match=r"hard fault: pc 0x.*an access to 0xcafe0000, in \w+_run") as raised:
        bench(peaks, "mps2-an386")
    assert start <= raised.value.__cause__.address < start + 8


@pytest.mark.parametrize("board", ["mps2-an386", "qemu-m0plus", "mps3-an547"])
def test_a_stack_overflow_is_reported_as_one(peaks, board):
    tampered(peaks, "volatile char deep[20000]; deep[0] = 0; return honest(window, answer) + deep[0];")
    with pytest.raises(DeviceError, match="its stack overflowed"):
        answers(peaks, board, peaks.check_windows)


def test_a_port_needs_no_board_and_must_hold_this_model(export, peaks):
    firmware = build(peaks, "mps2-an386")
    with emulate(firmware.board, firmware.elf) as url:
        assert bench(peaks, None, 2, port=url).flash_bytes.model == firmware.model_image.flash_bytes
        with pytest.raises(DeviceError, match=f"hash {peaks.model.hash}, but the export's hash is {export.model.hash}"):
            bench(export, None, port=url)
        with pytest.raises(DeviceError, match="built for mps2-an386, not mps2-an500"):
            bench(peaks, "mps2-an500", port=url)
        other = bench(tampered(peaks, "return honest(window, answer);"), None, 2, port=url)
    assert (other.mismatches, other.emulated, other.flash_bytes.total) == (0, True, firmware.image.flash_bytes)
    assert other.flash_bytes.model is other.cycles.median is None


@pytest.mark.parametrize(
    ("board", "counter", "source"),
    [
        ("nrf52840dk", Counter(20, 40_020, 140_020), "measured"),  # silicon
        ("nucleo-h743zi", Counter(20, 10_030, 160_020), "measured"),
        ("nrf52840dk", Counter(8, 30_016, 30_008), None),  # Renode
        ("nrf52840dk", Counter(0, 0, 0), None),
        ("mps2-an386", Counter(20, 40_020, 140_020), None),  # QEMU in real time
    ],
)
def test_only_cycles_from_silicon_are_called_measured(board, counter, source):
    assert measure_cost(BOARDS[board], counter, np.array([5020]), None).cycles.source == source


def test_a_missing_emulator_gives_the_command_that_installs_it(peaks, monkeypatch):
    firmware = build(peaks, "mps2-an386")
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(sys, "prefix", str(peaks.folder))
    for board, install in (("mps2-an386", "apt-get install qemu-system-arm"), ("nrf52840dk", "conda-forge renode-cli")):
        with pytest.raises(ToolError, match=install), emulate(BOARDS[board], firmware.elf):
            pass


def test_the_emulator_does_not_outlive_a_killed_command(peaks, tmp_path):
    arguments = ["bench", "--model", "m", "--board", "mps2-an386", "--windows", "50000", "--runs", str(tmp_path)]
    build(peaks, "mps2-an386")
    with psutil.Popen([sys.executable, "-c", "from aar_host.cli import app; app()", *arguments]) as process:
        qemu = _eventually(lambda: [each for child in process.children() for each in child.children()])[0]
        process.kill()
    assert _eventually(lambda: not qemu.is_running() or qemu.status() == psutil.STATUS_ZOMBIE)


def _eventually(check):
    for _ in range(1200):
        if result := check():
            break
        time.sleep(0.05)
    return result
