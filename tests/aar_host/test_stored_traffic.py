"""What version 1 of the firmware and the host sent and wrote, for the model of tests/stored/format-1.

The bytes were recorded from emulated boards. Never regenerate them.
"""

import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from aar_export.export import write_export
from aar_export.stored import open_export
from aar_export.uplink import UplinkLayout
from aar_firmware.build import build
from aar_host.bench.device import Device, reply_type
from aar_host.collar.ledger import open_ledger
from aar_host.emulators import emulate
from aar_host.link import DeviceFault, open_link
from aar_host.link.frames import FrameKind, FrameParser
from tests.support.uplinks import read

STORED = Path(__file__).parents[1] / "stored"
KINDS = ("budget", "labels", "vector")


@pytest.fixture
def export(tmp_path):
    shutil.copytree(STORED / "format-1", tmp_path / "old")
    return open_export(tmp_path, "old")


def frames(name):
    return FrameParser().feed((STORED / "protocol-1" / f"{name}.bin").read_bytes())


def packets(kind):
    return read((STORED / "uplink-1" / f"{kind}.txt").read_bytes(), kind).packets


def test_the_host_asks_as_it_did_and_understands_the_old_device(export):
    exchanges = zip(frames("from-host"), frames("from-device"), strict=True)

    def request(kind, body=b"", patience_s=None):
        asked, reply = next(exchanges)
        assert (kind, body) == (asked.kind, asked.body)
        return reply

    device = Device(SimpleNamespace(request=request), export.model)
    replies = np.frombuffer(b"".join(map(device.run, export.check_windows[:2])), device.reply_type)
    assert (device.identity.board, device.identity.flash_bytes) == ("mps2-an386", 13_932)
    assert replies["full"].tolist() == [(2, 34_790, 344), (0, 34_886, 344)]
    assert (replies["scores"][0].tolist(), replies["vector"][0].tolist()) == (
        [-229962, -252365, -135881],
        [59, 26, 53, -127],
    )
    assert (
        b"".join(frame.encode() for frame in frames("from-host")) == (STORED / "protocol-1/from-host.bin").read_bytes()
    )


def test_the_firmware_answers_the_old_host_as_it_did(export, tmp_path):
    def lasting(frame):
        """Without the build's own figures."""
        if frame.kind & 0x7F == FrameKind.RUN:
            reply = np.frombuffer(frame.body, reply_type(export.model))
            return frame.kind, [part.tolist() for part in (reply["full"]["label"], reply["scores"], reply["vector"])]
        return frame.kind, len(frame.body), frame.body[:20]

    firmware = build(write_export(export.model, tmp_path / "new" / "export", export.check_windows), "mps2-an386")
    with emulate(firmware.board, firmware.elf) as url, open_link(url) as link:
        replies = [link.request(asked.kind, asked.body) for asked in frames("from-host")]
    assert list(map(lasting, replies)) == list(map(lasting, frames("from-device")))


def test_old_faults_and_uplink_frames_are_understood():
    assert "pc 0x00000042, lr 0x000005a9" in str(DeviceFault(frames("fault")[-1].body))
    assert [(f.kind, f.body) for f in frames("from-collar")] == [
        (FrameKind.UPLINK, p.payload) for p in packets("budget")
    ]


def test_old_uplinks_mean_what_they_did(export):
    budget, labels, vector = (UplinkLayout(export.model).decode(packets(kind)[1].payload)[0] for kind in KINDS)
    assert (budget.boot, budget.sequence, budget.lost, budget.counts) == (13, 1, 0, (2, 4, 4))
    assert (labels.outcomes, vector.vector.tolist()) == ((2, 0, 1, 2, 2), [25, -1, 109, -99])


@pytest.mark.parametrize("rows", [0, 2, 7])
def test_an_old_time_budget_continues_as_it_would_have(export, tmp_path, rows):
    whole, path = (STORED / "uplink-1" / "time-budget.csv").read_bytes(), tmp_path / "time-budget.csv"
    path.write_bytes(b"".join(whole.splitlines(keepends=True)[: 1 + rows]))
    with open_ledger(path, export.model) as ledger:
        ledger.add(packet for kind in KINDS for packet in packets(kind))
    assert (ledger.repeated, path.read_bytes()) == (rows, whole)
