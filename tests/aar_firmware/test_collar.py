"""The collar application on the PC, under ASan and UBSan, with a simulated sensor that can fail."""

import subprocess
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from aar.errors import AarError, ModelError
from aar.sensor import ACCELEROMETER, COUNTS_PER_DPS, WindowShape
from aar_firmware.collar import Collar
from aar_firmware.project import gather
from aar_firmware.sampling import AXES, Sampling
from tests.support.device import export_of, peak_model, tampered
from tests.support.firmware_on_pc import compile_on_pc


class SimulatedCollar:
    def __init__(self, folder, export, collar):
        self.plan, self.model = collar.plan(export.model), export.model
        project = gather(export, "nrf52840dk", self.plan.application)
        sources = [*(f"app/{name}.c" for name in ("main", "lsm6dso", "sampler", "uplink"))]
        sources.append(Path(__file__).with_name("collar_on_pc.c"))
        self.program = compile_on_pc(project, folder / "pc", sources, "-Dmain=collar_main", "-Wl,--wrap=aar_run")

    def run(self, counts, fault=("none", 0, 0), freq_fine=0):
        """Returns the windows that reached the model, and the uplinks."""
        command = [self.program, str(freq_fine), *map(str, fault)]
        lines = subprocess.run(command, input=counts.astype("i2").tobytes(), stdout=subprocess.PIPE, check=True).stdout
        self.printed = defaultdict(list)
        for kind, digits in map(str.split, lines.decode().splitlines()):
            self.printed[kind].append(bytes.fromhex(digits))
        shape = self.model.shape
        windows = np.frombuffer(b"".join(self.printed["window"]), "i2").reshape(-1, shape.steps, len(shape.channels))
        return windows, [self.plan.layout.decode(payload) for payload in self.printed["uplink"]]

    def noise(self, seconds, size=3000):
        count = round(seconds * self.plan.sampling.sensor_millihertz / 1000)
        return np.random.default_rng(0).normal(0, size, (count, 6)).clip(-32768, 32767).astype(np.int16)


@pytest.fixture(scope="module")
def collar(tmp_path_factory):
    folder = tmp_path_factory.mktemp("collar")
    return SimulatedCollar(folder, export_of(peak_model(), folder), Collar("labels", 5))


@pytest.mark.parametrize(
    ("rate_hz", "channels", "uplink", "period"),
    [(25.0, AXES, "budget", 6), (12.5, ("az", "ax"), "labels", 28), (100.0, ("gy", "ax", "az"), "vector", None)],
)
def test_windows_and_uplinks_are_the_references(tmp_path, rate_hz, channels, uplink, period):
    model = peak_model(rate_hz, 50, channels)
    collar = SimulatedCollar(tmp_path, export_of(model, tmp_path), Collar(uplink, period))
    counts = collar.noise(90, size=30_000)  # much of it at the rails
    windows, uplinks = collar.run(counts)
    expected = collar.plan.sampling.windows(counts)
    assert len(windows) >= len(expected) - 1 - 4 / model.shape.seconds
    np.testing.assert_array_equal(windows, expected[: len(windows)])
    assert (
        collar.printed["gyroscope"] == [b"\0"] if channels == ("az", "ax") else b"\0" not in collar.printed["gyroscope"]
    )
    answers, each = model.run(windows), collar.plan.period_windows
    assert [(sent.boot, sent.sequence) for sent in uplinks] == [(77, n) for n in range(len(windows) // each)]
    for sent in uplinks:
        labels = tuple(answers.labels[sent.sequence * each :][:each])
        assert sent.counts == tuple(np.bincount(labels, minlength=len(channels)))
        assert sent.labels == (() if uplink == "budget" else labels)
        assert uplink != "vector" or sent.vector.tobytes() == answers.vectors[sent.sequence].tobytes()


@pytest.mark.parametrize("uplink", ["budget", "labels"])
def test_overlapping_behaviours_are_each_counted(tmp_path, uplink):
    export = export_of(peak_model(multi_label=True), tmp_path)
    collar = SimulatedCollar(tmp_path, tampered(export, "static int n; return 21 * n++ % 64;"), Collar(uplink, 20))
    first = collar.run(collar.noise(30))[1][0]  # of the masks 0, 21, 42 and 63
    assert (first.windows, first.lost, first.counts) == (4, 0, (2,) * 6)


@pytest.mark.parametrize("freq_fine", [0, 35, -35])
def test_a_chips_own_rate_and_range_become_the_models(collar, freq_fine):
    sampling = collar.plan.sampling
    sensor_hz = sampling.sensor_millihertz / 1000 * (1 + 0.0015 * freq_fine)

    def motion(seconds):
        return np.array([0.1, 0.2, 1, 0, 50, -100]) + np.sin(2 * np.pi * 1.3 * seconds)[:, None] * [
            0,
            0.02,
            1,
            0,
            9,
            200,
        ]

    counts = np.rint(motion((np.arange(3000) - sampling.lead) / sensor_hz) * sampling.imu.counts_per_unit)
    windows = collar.run(counts, freq_fine=freq_fine)[0].reshape(-1, 6) / collar.model.shape.counts_per_unit
    error = np.abs(windows - motion(np.arange(len(windows)) / 10)).max(axis=0)
    assert len(windows) >= 1000
    assert (error < [0.0003, 0.001, 0.03, 0.1, 0.5, 6]).all()


@pytest.mark.parametrize("rate_hz", [0.5, 1, 5, 10, 12.5, 13, 25, 26, 50, 100, 200])
def test_the_filter_keeps_gravity_stops_aliases_and_cannot_overflow(rate_hz):
    sampling = Sampling(WindowShape(rate_hz, 100, ("az", "gx")))
    seconds = np.arange(sampling.samples_for(2)) / sampling.sensor_millihertz * 1000
    counts = np.zeros((len(seconds), 6), np.int16)
    counts[:, 2], counts[:, 3] = 2048, 10_000 * np.sin(2 * np.pi * 0.7 * rate_hz * seconds)
    windows = sampling.windows(counts)
    assert (len(windows), len(sampling.windows(counts[:-1]))) == (2, 1)
    assert (windows[..., 0] == 2048).all()
    assert np.abs(windows[..., 1]).max() < 0.004 * 10_000 * 0.07 * COUNTS_PER_DPS
    assert np.abs(sampling.taps.astype(int)).sum(axis=1).max() < 2**16


@pytest.mark.parametrize("fault", ["unplugged", "power", "stalled", "garbled", "busy", "model"])
def test_windows_that_a_fault_touches_are_lost_and_time_goes_on(collar, fault):
    seconds = (np.arange(26 * 150) - collar.plan.sampling.lead) / collar.plan.sampling.sensor_millihertz * 1000
    clock = np.outer(seconds * 100, np.ones(6))  # each sample says when it was taken
    windows, uplinks = collar.run(np.rint(clock), (fault, 42, 73))
    lost = [index for index, sent in enumerate(uplinks) if sent.lost]
    assert len(uplinks) >= 28
    assert lost == list(range(lost[0], lost[-1] + 1))
    assert 7 <= lost[0] <= 8
    assert 12 <= lost[-1] <= 15
    classified = [index for index in range(len(uplinks)) if fault == "model" or index not in lost]
    np.testing.assert_allclose(windows[..., 0] / 100, np.add.outer(classified, np.arange(50) / 50) * 5, atol=0.1)


def test_a_sensor_that_is_missing_at_the_start_is_found_later(collar):
    uplinks = collar.run(collar.noise(30), ("unplugged", 0, 20))[1]
    assert [sent.lost for sent in uplinks[:4]] == [1] * 4
    assert not any(sent.lost for sent in uplinks[5:])
    assert len(uplinks) >= 8


@pytest.mark.parametrize("classes", range(2, 7))
@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("uplink", ["budget", "labels"])
def test_up_to_six_behaviours_fit_eleven_bytes(classes, multi_label, uplink):
    model = peak_model(25.0, 25, AXES[:classes], multi_label=multi_label)
    assert Collar(uplink).plan(model).uplink_bytes <= 11


def test_impossible_settings_name_their_limit():
    for period in (0, -5, 1, 1300, float("nan")):
        with pytest.raises(AarError, match="must be 5 to 1275 seconds"):
            Collar(period_seconds=period).plan(peak_model())
    with pytest.raises(ModelError, match="only its vector"):
        Collar("budget").plan(peak_model(head=None))
    with pytest.raises(ModelError, match=r"0\.5 to 208 Hz"):
        Collar().plan(peak_model(400.0, channels=ACCELEROMETER))
