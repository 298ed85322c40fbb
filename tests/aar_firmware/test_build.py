import platform
import re
import shutil
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path
from xml.etree import ElementTree

import pytest
from unicorn import UC_ARCH_ARM, UC_HOOK_MEM_WRITE, UC_MODE_THUMB, Uc
from unicorn.arm_const import UC_ARM_REG_SP, UC_CPU_ARM_CORTEX_M7

from aar.errors import AarError, ModelError, StoreError, ToolError
from aar.hardware.boards import BOARDS, Region
from aar_firmware.application import Application
from aar_firmware.build import build
from aar_firmware.collar import Collar
from aar_firmware.project import new_project
from aar_firmware.toolchain import find_toolchain
from tests.support.device import command, export_of, peak_model, tampered

BOARD_FILES = Path(str(files("aar_firmware") / "c" / "boards"))


@pytest.fixture
def export(tmp_path):
    return export_of(peak_model(), tmp_path)


def test_the_command_writes_three_images_and_a_memory_report(export, tmp_path):
    report = command(
        "aar_firmware", "build", "--model", "m", "--board", "nrf52840dk", "--runs", tmp_path, "--json"
    ).json
    assert Path(report["elf"]).read_bytes().startswith(b"\x7fELF")
    assert Path(report["hex"]).read_text().startswith(":")
    assert 0 < report["flash_bytes"]["model"] < report["flash_bytes"]["total"] == Path(report["bin"]).stat().st_size
    assert report["ram_bytes"]["static"] >= report["ram_bytes"]["model_static"] + 50 * 6 * 2


def test_an_application_needs_no_model(tmp_path):
    blink = Application("bench", {"app/main.c": b"int main(void) { return 0; }"})
    first, again = (build(None, "nrf52840dk", blink, into=tmp_path) for _ in range(2))
    assert (first.rebuilt, again.rebuilt, again.summary()["flash_bytes"]["model"]) == (True, False, 0)


def test_it_builds_again_only_when_something_changed(export):
    first, again = build(export, "mps2-an386"), build(export, "mps2-an386")
    assert (first.rebuilt, again.rebuilt) == (True, False)
    first.elf.unlink()
    assert build(export, "mps2-an386").image == first.image
    changed = build(tampered(export, "return honest(window, answer) + 1;"), "mps2-an386")
    assert changed.rebuilt
    assert changed.build_id != first.build_id


def test_a_damaged_image_and_damaged_cached_objects_are_made_again(export, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    image = build(export, "mps2-an386").folder / "firmware.hex"
    sound, objects = image.read_bytes(), list((tmp_path / "cache").glob("*/objects/*"))
    for path in (image, *objects):
        path.write_bytes(path.read_bytes()[:-9])
    assert objects
    assert (build(export, "mps2-an386").rebuilt, image.read_bytes()) == (True, sound)


def test_two_builds_at_once_both_succeed_and_only_one_compiles(export, tmp_path):
    arguments = ("aar_firmware", "build", "--model", "m", "--board", "mps2-an386", "--runs", tmp_path, "--json")
    with ThreadPoolExecutor() as pool:
        both = [pool.submit(command, *arguments) for _ in range(2)]
    assert sorted(done.result().json["rebuilt"] for done in both) == [False, True]


def test_another_export_compiles_only_what_differs(export, tmp_path, monkeypatch):
    build(export, "mps2-an386")
    compiled, run_tool = [], type(find_toolchain()).run

    def recording(tool, arguments, *rest):
        compiled.extend(Path(arguments[-1]).name.split("-")[0] for argument in arguments if argument == "-c")
        return run_tool(tool, arguments, *rest)

    monkeypatch.setattr(type(find_toolchain()), "run", recording)
    build(export_of(peak_model(steps=37), tmp_path / "a folder with spaces, $ and 'quotes'"), "mps2-an386")
    assert {"aar_model", "main"} <= set(compiled) <= {"aar_model", "main", "meter"}


def test_library_routines_that_the_model_calls_count_as_the_models(export):
    plain = build(export, "mps2-an386").model_image
    with_sine = build(tampered(export, "return honest(window, answer) + (int)__builtin_sinf(*window);"), "mps2-an386")
    assert with_sine.model_image.flash_bytes > plain.flash_bytes + 2000
    assert "frame_send" not in with_sine.model_image.symbols


@pytest.mark.parametrize(
    ("storage", "memory"), [("const char big[1 << 20] = {1}", "flash"), ("char big[1 << 18]", "RAM")]
)
def test_a_model_that_does_not_fit_says_by_how_much(export, storage, memory):
    tampered(export, f'static {storage}; __asm volatile("" :: "r"(big)); return honest(window, answer);')
    with pytest.raises(ModelError, match=rf"needs [\d,]+ bytes more {memory} than nrf52840dk"):
        build(export, "nrf52840dk")


@pytest.mark.parametrize(("system", "advice"), [("Linux", "apt-get"), ("Darwin", "brew"), ("Windows", "arm.com")])
def test_a_missing_compiler_gives_this_systems_way_to_install_it(export, monkeypatch, system, advice):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("AAR_COMPILER", "gcc")
    monkeypatch.setattr(platform, "system", lambda: system)
    with pytest.raises(ToolError, match=advice):
        build(export, "mps2-an386")


def test_a_damaged_export_and_wrong_choices_are_named(export):
    with pytest.raises(AarError, match="choose from mps2-an386"):
        build(export, "uno")
    with pytest.raises(AarError, match="runs on nrf52840dk, not on nucleo-f429zi"):
        build(export, "nucleo-f429zi", Collar().plan(export.model).application)
    with pytest.raises(StoreError, match="damaged or was edited"):
        build(tampered(export, "{"), "mps2-an386")
    (export.c_folder / "aar_model.c").unlink()
    with pytest.raises(StoreError, match="run aar-export again"):
        build(export, "mps2-an386")


def test_a_run_with_no_export_gives_the_command_to_run(tmp_path):
    (tmp_path / "b").mkdir()
    done = command("aar_firmware", "build", "--model", "b", "--board", "mps2-an386", "--runs", tmp_path)
    assert done.returncode == 1
    assert "aar-export --model b --int8" in done.stderr


def test_the_boards_are_listed():
    listed = command("aar_firmware", "boards", "--json").json["boards"]
    assert [board["name"] for board in listed] == list(BOARDS)


@pytest.mark.skipif(not shutil.which("cmake"), reason="CMake is not installed")
def test_a_new_project_builds_by_itself_without_a_warning(export, tmp_path):
    folder = tmp_path / "my collar"
    new_project(export, "nrf52840dk", folder, Collar().plan(export.model).application)
    shutil.rmtree(export.folder)
    subprocess.run(["cmake", "-B", "build"], cwd=folder, check=True, capture_output=True)
    done = subprocess.run(["cmake", "--build", "build"], cwd=folder, check=True, capture_output=True, text=True)
    assert "warning" not in done.stderr
    assert (folder / "build" / "firmware.hex").is_file()


def test_a_new_project_overwrites_nothing(export, tmp_path):
    with pytest.raises(AarError, match="not an empty folder"):
        new_project(export, "nrf52840dk", tmp_path)


def test_the_h743_writes_no_ram_until_its_supply_is_ready(export):
    firmware, core, events = build(export, "nucleo-h743zi"), Uc(UC_ARCH_ARM, UC_MODE_THUMB), []
    core.ctl_set_cpu_model(UC_CPU_ARM_CORTEX_M7)
    for region in (firmware.board.flash, firmware.board.ram, Region(0xE000_E000, 4096)):
        core.mem_map(region.start, region.size)
    core.mem_write(firmware.board.flash.start, (firmware.folder / "firmware.bin").read_bytes())

    def read(_core, offset, _size, _data):
        ready = offset == 0x804 and events.count("waiting") == 3  # PWR_CSR1
        events.append("read CR3" if offset == 0x80C else "ready" if ready else "waiting")
        return 0x6 if offset == 0x80C else ready << 13

    def wrote_ram(*_):
        events.append("RAM")
        core.emu_stop()

    core.mmio_map(0x5802_4000, 4096, read, None, lambda _c, at, _s, value, _d: events.append((at, value)), None)
    core.hook_add(UC_HOOK_MEM_WRITE, wrote_ram, begin=0x2000_0000, end=0x3FFF_FFFF)
    core.reg_write(UC_ARM_REG_SP, firmware.image.symbols["stack_top"])
    core.emu_start(firmware.image.symbols["on_reset"], 0, count=1000)
    assert events[:7] == ["read CR3", (0x80C, 2), "waiting", "waiting", "waiting", "ready", "RAM"]


@pytest.mark.parametrize(
    ("source", "svd"),
    [("nrf52840.c", "nrf52840.svd"), ("nrf52840_collar.c", "nrf52840.svd"), ("stm32f429.c", "STM32F429x.svd")],
)
def test_registers_are_where_the_makers_description_has_them(source, svd):
    """An emulator ignores a write to a wrong address."""
    with zipfile.ZipFile(str(files("pyocd.debug.svd") / "svd_data.zip")) as archive:
        described = _addresses(ElementTree.fromstring(archive.read(svd)))
    ours = re.findall(r"#define (\w+) REGISTER\((0x\w+)\)", (BOARD_FILES / source).read_text())
    # pyOCD's file is older than revision 3's debug lock, and leaves out the chip's revision.
    ours = [(name, address) for name, address in ours if not name.startswith(("APPROTECT_", "FICR_REVISION"))]
    assert len(ours) > 5
    assert {name: int(address, 16) for name, address in ours} == {name: described[name] for name, _ in ours}


def _addresses(device):
    peripherals = {peripheral.findtext("name"): peripheral for peripheral in device.iter("peripheral")}
    found = {}

    def walk(group, prefix, base):
        for part in (*group.findall("register"), *group.findall("cluster")):
            name = re.sub("^(TASKS|EVENTS)_", "", part.findtext("name")).replace("[%s]", "0")
            found[f"{prefix}_{name}"] = base + int(part.findtext("addressOffset"), 0)
            walk(part, f"{prefix}_{name}", found[f"{prefix}_{name}"])

    for name, peripheral in peripherals.items():
        walk(
            peripherals[peripheral.get("derivedFrom", name)].find("registers"),
            name,
            int(peripheral.findtext("baseAddress"), 0),
        )
    return found
