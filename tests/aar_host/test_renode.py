"""The images that users flash, in Renode."""

from itertools import islice

import numpy as np
import psutil
import pytest

from aar.curation.simulate import simulate_herd
from aar.dataset.audit import Audit
from aar.dataset.loading import read_recordings
from aar.dataset.sources import open_dataset
from aar.hardware.imus import find_sensor
from aar.sensor import ACCELEROMETER
from aar_firmware.build import build
from aar_firmware.collar import Collar
from aar_firmware.logger import Logger
from aar_host.bench import bench
from aar_host.collar.activity import predicted_activity
from aar_host.collar.packets import listen
from aar_host.emulators.collar import run_collar
from aar_host.link import open_link
from tests.support.device import command, export_of, needs_renode, peak_model, tampered
from tests.support.graphs import small_model


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return export_of(small_model(), tmp_path_factory.mktemp("runs"), windows=4)


@needs_renode
@pytest.mark.parametrize("board", ["nrf52840dk", "nucleo-f429zi", "nucleo-h743zi"])
def test_each_real_board_gives_the_references_bytes_and_opens_only_loopback_sockets(export, board):
    addresses = set()
    result = bench(export, board, on_window=lambda *_: addresses.update(_local_addresses_of_children()))
    assert (result.windows, result.mismatches, result.emulated) == (4, 0, True)
    assert result.cycles.source == (None if board == "nucleo-h743zi" else "estimated")
    assert result.instructions.median > export.model.graph.macs / 4
    assert addresses == {"127.0.0.1"}


@needs_renode
def test_a_replay_gives_the_pcs_time_budget(tmp_path):
    export = export_of(peak_model(channels=("ax", "ay", "az")), tmp_path)
    simulate_herd(tmp_path / "herd.csv", animals=2, minutes=1.1)
    arguments = ["--model", "m", "--data", "herd.csv", "--period", 30, "--out", "budget.csv", "--runs", ".", "--json"]
    done = command("aar_host", "replay", *arguments, cwd=tmp_path)
    result = done.json
    assert (done.returncode, result["windows"], result["mismatches"], result["synthetic"]) == (0, 24, 0, True)
    assert result["budget"] == result["budget_from_sensor"]
    assert sum(result["budget"].values()) == 120
    assert result["label_agreement"] >= 0.95
    assert (result["collar"]["gyroscope"], result["battery"]["current_ua"]["sensor"]) == (False, 170)
    plan = Collar(period_seconds=30).plan(export.model)
    counted, predicted = result["battery"]["activity"], predicted_activity(plan, 0)
    assert counted["source"] == "replay"
    for count in ("cycles", "bus_bytes", "wake_ups"):
        assert getattr(predicted, count) == pytest.approx(counted[count], rel=0.25)
    assert len((tmp_path / "budget.csv").read_text().splitlines()) == 1 + 4
    assert not (tmp_path / "m" / "export" / "firmware").exists()  # where a build for flashing would be


@needs_renode
def test_the_collar_drains_through_a_long_inference_and_outlives_a_hang(tmp_path):
    """The third window takes 3 s, which is six times the FIFO, and the eighth never ends."""
    export = tampered(
        export_of(peak_model(25.0, 125, ACCELEROMETER), tmp_path),
        "static int calls; volatile uint32_t *rtc = (uint32_t *)0x40011504, start = *rtc;"
        'for (calls++; (calls == 3 && *rtc - start < 3 * 1024) || calls == 8;) __asm volatile("wfi");'
        "return honest(state, window, decision);",
        "step",
    )
    plan = Collar("labels", 5, sensor="lis2dw12", mode="low-power-2").plan(export.model)
    firmware, samples = build(export, "nrf52840dk", plan.application), np.random.default_rng(0).normal(size=(9000, 6))
    with run_collar(firmware, plan.sampling, samples) as emulated, open_link(emulated.url) as link:
        heard = [plan.schedule.layout.decode(packet.payload)[0] for packet in islice(listen(link, seconds=200), 9)]
        emulated.update()
    assert np.abs(emulated.delivered()[:1500] / plan.sampling.imu.counts_per_g - samples[:1500, :3]).max() < 0.001
    assert [(period.boot - heard[0].boot) % 256 for period in heard] == [0] * 7 + [1] * 2
    assert [period.sequence for period in heard] == [*range(7), 0, 1]
    assert not any(period.lost for period in heard)


@needs_renode
def test_download_wakes_the_logger_and_writes_a_table_that_can_be_read(tmp_path):
    arguments = ["--board", "nrf52840dk", "--app", "logger", "--sensor", "adxl362", "--rate", 12.5, "--json"]
    built = command("aar_firmware", "build", *arguments, cwd=tmp_path).json
    assert (built["app"], built["logger"]["hours"]) == ("logger", 29.1)
    logger = Logger(find_sensor("adxl362"), 12.5)
    firmware = build(None, "nrf52840dk", logger.application, into=tmp_path / "runs" / ".firmware")
    assert not firmware.rebuilt
    samples = np.tile([0.2, -0.6, 0.8, 0, 0, 0], (600, 1)) + np.sin(np.arange(600) / 3)[:, None] / 5
    with run_collar(firmware, logger.sampling, samples, host_waits_s=20) as emulated:
        arguments = ["--port", emulated.url, "--collar", "goat", "--erase", "--json"]
        result = command("aar_host", "download", *arguments, cwd=tmp_path).json
    assert (result["recordings"], result["erased"], result["damaged"]) == (["recordings.csv"], True, 0)
    recording = next(read_recordings(open_dataset(tmp_path / "recordings.csv"), Audit()))
    assert (recording.animal, recording.rate_hz) == ("goat", pytest.approx(12.5))
    assert recording.values[:200].mean(axis=0) == pytest.approx([0.2, -0.6, 0.8], abs=0.01)
    assert recording.values[:200].std(axis=0) == pytest.approx([0.141] * 3, abs=0.01)


def _local_addresses_of_children():
    return {held.laddr.ip for child in psutil.Process().children(recursive=True) for held in child.net_connections()}
