"""The images that users flash, in Renode."""

from itertools import islice

import numpy as np
import psutil
import pytest

from aar.curation.simulate import simulate_herd
from aar_firmware.build import build
from aar_firmware.collar import Collar
from aar_host.bench import bench
from aar_host.collar.history import History
from aar_host.collar.packets import listen
from aar_host.emulators.sensor import run_collar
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
    export_of(peak_model(channels=("ax", "ay", "az")), tmp_path)
    simulate_herd(tmp_path / "herd.csv", animals=2, minutes=1.1)
    arguments = ["--model", "m", "--data", "herd.csv", "--period", 30, "--out", "budget.csv", "--runs", ".", "--json"]
    done = command("aar_host", "replay", *arguments, cwd=tmp_path)
    result = done.json
    assert (done.returncode, result["windows"], result["mismatches"], result["synthetic"]) == (0, 24, 0, True)
    assert result["budget"] == result["budget_from_sensor"]
    assert sum(result["budget"].values()) == 120
    assert result["label_agreement"] >= 0.95
    assert (result["collar"]["gyroscope"], result["battery"]["current_ua"]["sensor"]) == (False, 170)
    assert len((tmp_path / "budget.csv").read_text().splitlines()) == 1 + 4
    assert not (tmp_path / "m" / "export" / "firmware").exists()  # where a build for flashing would be


@needs_renode
def test_the_collar_outlives_an_overrun_and_a_hang(tmp_path):
    """The third window takes 13 s, and the eighth to be classified never ends."""
    export = tampered(
        export_of(peak_model(), tmp_path),
        "__attribute__((weak)) uint32_t board_time(void); __attribute__((weak)) void board_sleep_until(uint32_t);"
        "static int calls;"
        "if (++calls == 3) board_sleep_until(board_time() + 13 * 1024);"
        'while (calls == 8) __asm volatile("wfi");'
        "return honest(window, answer);",
    )
    plan = Collar("labels", 5).plan(export.model)
    firmware, history = build(export, "nrf52840dk", plan.application), History(plan.layout)
    samples = np.random.default_rng(0).normal(size=(1000, 6)) * [1, 1, 1, 100, 100, 100]
    with run_collar(firmware, plan.sampling, samples) as emulated, open_link(emulated.url) as link:
        entries = [history.add(packet) for packet in islice(listen(link, seconds=120), 13)]
        delivered = emulated.delivered()
    assert np.abs(delivered[:400] - samples[:400] * plan.sampling.imu.counts_per_unit).max() < 0.51
    assert [entry.uplink.lost for entry in entries] == [0] * 3 + [1] * 4 + [0] * 6
    assert [(entry.event, entry.period) for entry in entries[-3:]] == [("", 10), ("restart", 0), ("", 1)]


def _local_addresses_of_children():
    return {held.laddr.ip for child in psutil.Process().children(recursive=True) for held in child.net_connections()}
