"""The collar application on the PC, under ASan and UBSan, with simulated sensors that can fail."""

from dataclasses import replace

import numpy as np
import pytest

from aar.errors import AarError, ModelError
from aar.hardware.imus import IMUS
from aar.sensor import ACCELEROMETER, COUNTS_PER_DPS, WindowShape
from aar_export.uplink import LOST
from aar_firmware.collar import Collar
from aar_firmware.sampling import AXES, Sampling
from tests.support.collar_on_pc import SimulatedCollar
from tests.support.device import export_of, peak_model, tampered
from tests.support.sequences import gru_model


def simulated(folder, model, collar, export=None):
    return SimulatedCollar(folder, export or export_of(model, folder), collar.plan(model))


@pytest.fixture(scope="module", params=IMUS)
def collar(request, tmp_path_factory):
    model = peak_model(channels=AXES if request.param == "lsm6dso" else ACCELEROMETER)
    return simulated(tmp_path_factory.mktemp("collar"), model, Collar("labels", 5, sensor=request.param))


def periods(collar, life):
    return [period for uplink in life.uplinks for period in collar.plan.schedule.layout.decode(uplink)]


def expected_uplinks(collar, life):
    """By the PC, from the windows that the sampler gave."""
    schedule, model, lost = collar.plan.schedule, collar.plan.schedule.layout.model, life.lost
    outcomes, answers = np.full(len(lost), LOST), model.run(life.windows)
    vectors = dict(zip(np.flatnonzero(~lost).tolist(), answers.vectors, strict=True))
    outcomes[~lost] = 0
    if model.head:
        decided = model.decide(life.windows, np.append(True, lost[:-1])[~lost])
        outcomes[~lost] = np.where(decided.flags, LOST - decided.flags.astype(int), decided.labels)
    each, boot = schedule.period_windows, periods(collar, life)[0].boot
    return [
        schedule.layout.encode(schedule.kind, boot, n, [outcomes[n * each :][:each].tolist()], vectors.get(n))
        for n in range((len(lost) - model.delay) // each)
    ]


def test_windows_and_uplinks_are_the_references(collar):
    counts = collar.noise(100, g=14)  # much of it at the rails
    life = collar.run(counts, 90, clock=1.07)
    assert (len(life.uplinks) >= 16, life.lost.any()) == (True, False)
    np.testing.assert_array_equal(life.windows, collar.sampling.windows(counts, life.drains))
    assert life.uplinks == expected_uplinks(collar, life)


@pytest.mark.parametrize(
    ("uplink", "period", "head"),
    [("budget", 8.4, True), ("labels", 6, True), ("vector", None, True), (None, None, False)],
)
def test_a_late_label_counts_in_its_own_period_and_a_lost_window_ends_the_sequence(tmp_path, uplink, period, head):
    model = gru_model() if head else peak_model(100.0, 50, ("gy", "ax", "az"), head=None)
    collar = simulated(tmp_path, model, Collar(uplink, period))
    life = collar.run(collar.noise(150, g=0.2) + 1000, 150, {"stalled": (40, 47), "frozen": (80, 110)})
    expected, heard = expected_uplinks(collar, life), periods(collar, life)
    assert life.uplinks[: len(expected)] == expected
    assert sum(period.lost for period in heard) == life.lost.sum() > 0
    if head:
        frozen = sum(period.flagged for period in heard if period.flag == 1) * model.shape.seconds
        assert 20 < frozen < 45
        assert all(period.windows == period.lost + period.flagged + sum(period.counts) for period in heard)


def test_overlapping_behaviours_are_each_counted_and_a_kernels_error_loses_its_window(tmp_path):
    model = peak_model(multi_label=True)
    body = "static int n; decision->flag = 0; decision->label = 21 * n % 64; return n++ == 4 ? -1 : decision->label;"
    collar = simulated(tmp_path, model, Collar("budget", 25), tampered(export_of(model, tmp_path), body, "step"))
    first = periods(collar, collar.run(collar.noise(35), 35))[0]  # of the masks 0, 21, 42 and 63
    assert (first.windows, first.lost, first.counts) == (5, 1, (2,) * 6)


@pytest.mark.parametrize("clock", [1, 1.1, 0.9])
def test_a_chips_own_rate_and_range_become_the_models(collar, clock):
    sampling = collar.sampling
    seconds = (np.arange(round(1300 * sampling.sensor_hz)) - sampling.lead) / (sampling.sensor_hz * clock)

    def motion(seconds):
        return np.array([0.1, 0.2, 1, 0, 50, -100]) + np.sin(2 * seconds)[:, None] * [0, 0.02, 1, 0, 9, 200]

    units = np.resize(sampling.imu.counts_per_unit, 6)
    life = collar.run(np.rint(motion(seconds) * units), 1100, clock=clock)
    values = life.windows.reshape(-1, len(sampling.axes)) / sampling.shape.counts_per_unit
    error = np.abs(values - motion(np.arange(len(values)) / 10)[:, sampling.axes])
    assert (len(values) >= 10_900, life.lost.any()) == (True, False)
    # The sine moves by 0.1 of its height in 50 ms: about one of the sensor's samples.
    assert (error[1500:].max(axis=0) < np.array([0.003, 0.006, 0.1, 0.1, 1, 20])[sampling.axes]).all()


@pytest.mark.parametrize("rate_hz", [0.5, 1, 5, 10, 12.5, 13, 25, 26, 50, 100, 200])
def test_the_filter_keeps_gravity_stops_aliases_and_cannot_overflow(rate_hz):
    sampling = Sampling(WindowShape(rate_hz, 100, ("az", "gx")))
    seconds = np.arange(round(250 / rate_hz * sampling.sensor_hz)) / sampling.sensor_hz
    counts = np.zeros((len(seconds), 6), np.int16)
    counts[:, 2], counts[:, 3] = 2048, 10_000 * np.sin(2 * np.pi * 0.7 * rate_hz * seconds)
    windows = sampling.windows(counts)
    assert len(windows) == 2
    assert (windows[..., 0] == 2048).all()
    assert np.abs(windows[..., 1]).max() < 0.004 * 10_000 * 0.07 * COUNTS_PER_DPS
    assert np.abs(sampling.taps.astype(int)).sum(axis=1).max() < 2**16


@pytest.mark.parametrize("fault", ["unplugged", "power", "stalled", "garbled", "deaf"])
def test_windows_that_a_fault_touches_are_lost_and_time_goes_on(collar, fault):
    sampling = collar.sampling
    if (fault, sampling.imu.name) == ("garbled", "lis2dw12"):
        pytest.skip("its words have no tag")
    seconds = (np.arange(round(160 * sampling.sensor_hz)) - sampling.lead) / (sampling.sensor_hz * 1.05)
    clock = np.outer(seconds / 25 * sampling.imu.counts_per_g, np.ones(6))  # each sample says when it was taken
    life = collar.run(np.rint(clock), 150, {fault: (42, 47 if fault == "deaf" else 73)}, clock=1.05)
    lost = np.flatnonzero([period.lost for period in periods(collar, life)])
    assert len(life.uplinks) >= 28
    assert lost.tolist() == list(range(lost[0], lost[-1] + 1))
    assert 7 <= lost[0] <= 8
    assert 13 <= lost[-1] <= 15
    taken_at = life.windows[..., 0] / 2048 * 25
    np.testing.assert_allclose(taken_at, np.add.outer(np.flatnonzero(~life.lost), np.arange(50) / 50) * 5, atol=0.25)


def test_a_sensor_that_is_missing_at_the_start_is_found_later(collar):
    heard = periods(collar, collar.run(collar.noise(30), 60, {"unplugged": (0, 20), "no_flash": (0, 60)}))
    assert [period.lost for period in heard[:4]] == [1] * 4
    assert not any(period.lost for period in heard[5:])
    assert len(heard) >= 10


@pytest.mark.parametrize("sensor", IMUS)
def test_a_model_that_outlasts_the_fifo_loses_no_window(tmp_path, sensor):
    model = peak_model(100.0, 1000, AXES if sensor == "lsm6dso" else ACCELEROMETER)
    collar = simulated(tmp_path, model, Collar("labels", 10, sensor=sensor))
    assert 2 * 4 * collar.sampling.drain_ms / 1000 < 9.5
    life = collar.run(counts := collar.noise(125), 120, model_seconds=9.5)
    assert (len(life.uplinks) >= 10, life.lost.any()) == (True, False)
    np.testing.assert_array_equal(life.windows, collar.sampling.windows(counts, life.drains)[: len(life.windows)])


@pytest.mark.parametrize("classes", range(2, 9))
@pytest.mark.parametrize("seconds", [1, 2, 5, 10])
def test_the_default_uplink_keeps_to_fair_use_and_a_modem_repeats_each_period(classes, seconds):
    model = replace(peak_model(25.0, 25 * seconds, ACCELEROMETER), classes=tuple("abcdefgh"[:classes]))
    for region in ("EU868", "US915", "AU915", "AS923"):
        wired, modem = (Collar(radio=radio, region=region).plan(model) for radio in ("uart", "rak3172"))
        assert wired.schedule.airtime_a_day(wired.rate) <= 30
        assert modem.schedule.airtime_a_day(modem.rate) <= 8
        assert modem.schedule.periods_carried == 2 * modem.schedule.periods_apart
        assert modem.schedule.uplink_bytes <= (115 if region == "EU868" else 53)


def test_three_behaviours_fit_the_eleven_bytes_of_the_slowest_rate_with_no_repeats():
    plan = Collar(radio="rak3172", region="US915", spreading_factor=10).plan(peak_model(channels=ACCELEROMETER))
    assert (plan.schedule.uplink_bytes, plan.schedule.periods_carried, plan.rate.number) == (11, 1, 0)
    assert plan.schedule.airtime_a_day(plan.rate) <= 30


@pytest.mark.parametrize(
    ("collar", "message"),
    [
        *((Collar("labels", period), "must be 5 to 1275 seconds") for period in (0, -5, 1, 1300, float("nan"))),
        (Collar("labels", 1000, radio="rak3172", region="US915"), "106 bytes, and US915 at SF9 carries at most 53"),
        (Collar("vector", radio="rak3172"), "EU868 allows 1%"),
        (Collar(region="AU915", spreading_factor=12), "in AU915 is 7 to 10"),
        (Collar(radio="rak3172", region="US915", spreading_factor=10), "207 s of airtime a day"),
        (Collar(region="EU433"), "choose from EU868, US915"),
        (Collar(radio="sx1262"), "choose from uart, rak3172"),
        (Collar(sensor="adxl362"), "has no gyroscope"),
        (Collar(low_power=True, mode="low-power"), "does not go with"),
    ],
)
def test_impossible_settings_name_their_limit(collar, message):
    with pytest.raises(AarError, match=message):
        collar.plan(peak_model())


def test_impossible_models_name_their_limit():
    with pytest.raises(ModelError, match="only its vector"):
        Collar("budget").plan(peak_model(head=None))
    with pytest.raises(ModelError, match=r"0\.5 to 208 Hz"):
        Collar().plan(peak_model(400.0, channels=ACCELEROMETER))
