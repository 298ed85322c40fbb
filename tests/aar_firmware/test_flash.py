from pathlib import Path
from types import SimpleNamespace

import pytest
from pyocd.core.exceptions import TransferError
from pyocd.core.helpers import ConnectHelper
from pyocd.core.session import Session
from pyocd.flash.file_programmer import FileProgrammer
from pyocd.flash.flash import Flash
from pyocd.flash.loader import MemoryLoader
from pyocd.target.family.target_nRF52 import NRF52
from pyocd.tools.lists import StubProbe

from aar.errors import DeviceError
from aar.hardware.boards import BOARDS
from aar_firmware.application import BENCH
from aar_firmware.build import build
from aar_firmware.collar import Collar
from aar_firmware.flash import choose_probe, flash
from tests.support.device import export_of, peak_model


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return export_of(peak_model(), tmp_path_factory.mktemp("runs"))


@pytest.fixture
def programmed(monkeypatch):
    """pyOCD as it is, up to where it would talk to a probe. Holds what each commit would have written."""
    commits = []

    def connect(session):
        monkeypatch.setattr(type(session.target), "selected_core", SimpleNamespace(node_name="core"))
        for region in session.target.memory_map.iter_matching_regions(is_flash=True):
            region.flash = Flash(session.target, region.algo)
            region.flash.region = region
        monkeypatch.setattr(session.target, "reset_and_halt", lambda: commits.append("halt"))
        monkeypatch.setattr(session.target, "reset", reset)

    def reset():
        commits.append("reset")
        raise TransferError("the link dropped")

    def commit(loader):
        assert all(region.is_flash for region in loader._builders)
        chunks = sorted((op.addr, bytes(op.data)) for b in loader._builders.values() for op in b.flash_operation_list)
        commits.append((chunks[0][0], b"".join(data for _, data in chunks)))

    monkeypatch.setattr(Session, "open", connect)
    monkeypatch.setattr(MemoryLoader, "commit", commit)
    return commits


@pytest.mark.parametrize(
    ("board", "collar"),
    [("nrf52840dk", None), ("nrf52840dk", Collar()), ("nucleo-f429zi", None), ("nucleo-h743zi", None)],
)
def test_pyocd_accepts_each_image_and_finds_it_within_flash(export, programmed, board, collar):
    firmware, here = build(export, board, collar.plan(export.model).application if collar else BENCH), Path.cwd()
    flash(firmware, StubProbe())
    assert Path.cwd() == here
    with Session(StubProbe(), target_override=firmware.board.probe_target) as session:
        for suffix in ("hex", "bin"):
            FileProgrammer(session).program(str(firmware.elf.with_suffix(f".{suffix}")))
        memory = session.target.memory_map
    image = (memory.get_boot_memory().start, firmware.elf.with_suffix(".bin").read_bytes())
    assert programmed == ["halt", image, "reset", image, image]
    assert memory.get_region_for_address(firmware.board.flash.start + firmware.board.flash.size - 1).is_flash


def test_locking_writes_uicr_after_the_image_and_checks_it(export, programmed, monkeypatch):
    memory = {0x4001_E400: 1, 0x1000_1208: 0x5A}  # NVMC is ready, and UICR leaves the port open

    def write(_target, address, value):
        programmed.append((address, value))
        memory[address] = value

    monkeypatch.setattr(NRF52, "read32", lambda _target, address: memory[address])
    monkeypatch.setattr(NRF52, "write32", write)
    flash(build(export, "nrf52840dk"), StubProbe(), lock=True)
    assert programmed[2:] == [(0x4001_E504, 1), (0x1000_1208, 0), (0x4001_E504, 0), "reset"]
    memory[0x1000_1208] = 0x5A
    monkeypatch.setattr(NRF52, "write32", lambda *_: None)
    with pytest.raises(DeviceError, match="did not lock"):
        flash(build(export, "nrf52840dk"), StubProbe(), lock=True)
    with pytest.raises(DeviceError, match="--lock closes the debug port of an nrf52840"):
        flash(build(export, "nucleo-f429zi"), StubProbe(), lock=True)


def test_a_probe_that_fails_gives_a_plain_error(export, monkeypatch):
    def fail(*_arguments, **_options):
        raise TransferError("no ACK")

    monkeypatch.setattr(Session, "open", fail)
    with pytest.raises(DeviceError, match=r"could not program the nrf52840: no ACK.*locked.*pyocd load"):
        flash(build(export, "nrf52840dk"), StubProbe())
    monkeypatch.setattr(ConnectHelper, "get_all_connected_probes", fail)
    with pytest.raises(DeviceError, match="could not list the debug probes: no ACK"):
        choose_probe(BOARDS["nrf52840dk"])


@pytest.mark.parametrize(
    ("connected", "wanted", "message"),
    [
        ([], None, "no debug probe is connected"),
        (["A1", "B2"], None, "several debug probes are connected; choose one with --probe: A1 .*, B2"),
        (["A1"], "c3", "no debug probe has the ID 'c3'"),
    ],
)
def test_no_probe_or_several_are_refused_at_once(monkeypatch, connected, wanted, message):
    _connect(monkeypatch, connected)
    with pytest.raises(DeviceError, match=message):
        choose_probe(BOARDS["nrf52840dk"], wanted)


def test_part_of_an_id_chooses_a_probe(monkeypatch):
    _connect(monkeypatch, ["A1", "B2"])
    assert choose_probe(BOARDS["nrf52840dk"], "b").unique_id == "B2"


def test_an_emulated_board_cannot_be_flashed():
    with pytest.raises(DeviceError, match="only in an emulator"):
        choose_probe(BOARDS["mps2-an386"])


def _connect(monkeypatch, unique_ids):
    def probes(blocking=True):
        assert not blocking
        return [SimpleNamespace(unique_id=unique_id, description="J-Link") for unique_id in unique_ids]

    monkeypatch.setattr(ConnectHelper, "get_all_connected_probes", probes)
