"""With no compiler or emulator but those in the wheels: Zig and Unicorn."""

import sys

import numpy as np
import pytest
from intelhex import IntelHex

from aar.errors import ModelError, ToolError
from aar.hardware.boards import BOARDS
from aar_firmware.build import build
from aar_firmware.collar import Collar
from aar_host.bench import bench
from aar_host.doctor import check_up
from aar_host.predict.native import decider
from aar_host.tools import find_tools
from tests.support.device import command, export_of, peak_model, tampered
from tests.support.graphs import small_model


@pytest.fixture
def bare(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "prefix", str(tmp_path))  # where Renode may be
    for name in ("AAR_COMPILER", "CC"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return export_of(small_model(), tmp_path_factory.mktemp("runs"), windows=3)


@pytest.mark.parametrize("board", [name for name, board in BOARDS.items() if board.probe_target])
def test_each_real_board_is_built_and_verified(bare, export, board):
    result = bench(export, board)
    assert (result.windows, result.mismatches, result.emulator) == (3, 0, "Unicorn")
    assert "Zig" in result.compiler


def test_the_collar_is_built(bare, export):
    firmware = build(export, "nrf52840dk", Collar().plan(export.model).application)
    flash = IntelHex(str(firmware.folder / "firmware.hex"))
    assert flash.tobinstr() == (firmware.folder / "firmware.bin").read_bytes()
    assert int.from_bytes(flash.gets(4, 4), "little") == firmware.image.symbols["on_reset"]


def test_zigs_image_boots_with_its_data(monkeypatch, tmp_path):
    monkeypatch.setenv("AAR_COMPILER", "zig")
    body = "static volatile int seven = 7; return honest(window, answer) + seven - 7;"
    result = bench(tampered(export_of(peak_model(), tmp_path), body), "mps2-an386")
    assert (result.mismatches, result.emulator, "Zig" in result.compiler) == (0, "QEMU", True)


def test_a_model_that_does_not_fit_says_by_how_much(bare, tmp_path):
    body = 'static char big[1 << 18]; __asm volatile("" :: "r"(big)); return honest(window, answer);'
    with pytest.raises(ModelError, match=r"needs 1\d,\d{3} bytes more RAM than nrf52840dk"):
        build(tampered(export_of(peak_model(), tmp_path), body), "nrf52840dk")


def test_predicts_c_is_compiled(bare, export, tmp_path):
    with decider(export, tmp_path) as new_stream:
        decided = new_stream().feed(export.check_windows, np.zeros(3, bool))
    np.testing.assert_array_equal(decided.scores, export.model.decide(export.check_windows).scores)


def test_the_one_core_that_needs_qemu_says_so_before_any_work(bare):
    assert find_tools("mps2-an386").emulator == "Unicorn"
    with pytest.raises(ToolError, match="only QEMU runs a cortex-m55, and qemu-system-arm is not installed"):
        find_tools("mps3-an547")


def test_the_doctor_finds_nothing_needed_missing(bare):
    checkup = check_up()
    assert (checkup.lacking, checkup.emulators["nrf52840dk"], checkup.emulators["mps3-an547"]) == ([], "Unicorn", None)
    done = command("aar_host", "doctor")
    assert (done.returncode, "To get qemu-system-arm: " in done.stdout) == (0, True)


def test_the_doctor_fails_with_no_compiler_at_all(bare, monkeypatch):
    monkeypatch.setitem(sys.modules, "ziglang", None)
    checkup = check_up()
    assert (checkup.lacking, checkup.compiler) == (["zig"], None)
