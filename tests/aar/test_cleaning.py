import re

import numpy as np
import polars as pl
import pytest

from aar.dataset.cleaning.timing import nominal_rate
from aar.errors import DataError
from tests.support.recordings import AXES, CHANNELS, assert_holds, only, read, saved, tidy, windows_of

TABLE = tidy([("graze", 30), ("rest", 30)])
TIME = TABLE["time"].to_numpy()
NOISE = np.random.default_rng(5).uniform(-1, 1, len(TIME))


def stretch(start, stop):
    return pl.col("time").is_between(start, stop, closed="left")


def fixed_as_told(folder):
    """Paste the lines that the error gives into dataset.toml."""
    with pytest.raises(DataError) as refusal:
        read(folder)
    saved(folder, {}, re.search(r"(?ms)^(\[|exclude).*", str(refusal.value))[0])
    return str(refusal.value)


STAMPS = {
    "slight jitter": TIME + 0.003 * NOISE,
    "heavy jitter": TIME + 0.019 * NOISE,
    "arrival times": np.sort(TIME + 0.15 * NOISE),
    "whole seconds": np.floor(TIME + 0.3),
    "tenths of a second": np.floor(TIME * 10) / 10,
    "twentieths of a second": np.floor(TIME * 20) / 20,
    "pairs": TIME[np.arange(len(TIME)) // 2 * 2],
    "packets": np.arange(len(TIME)) // 10 * 0.4 + np.arange(len(TIME)) % 10 * 0.001,
    "late packets": np.arange(len(TIME)) // 10 * 0.4 + np.repeat(NOISE[:150], 10) * 0.12,
    "an odd repeat": np.where(np.arange(len(TIME)) % 97 == 5, TIME - 0.04, TIME),
    "a slow crystal": TIME * 1.004,
}


@pytest.mark.parametrize("stamps", STAMPS)
def test_the_rate_and_every_sample_survive_poor_time_stamps(tmp_path, stamps):
    recording = only(saved(tmp_path, {"goat.csv": TABLE.with_columns(time=STAMPS[stamps])}))
    assert (nominal_rate(recording.rate_hz), len(recording.segments)) == (25, 1)
    np.testing.assert_allclose(recording.values, TABLE.select(CHANNELS), atol=1e-5)


@pytest.mark.parametrize("burst", [75, 10])
def test_a_logger_that_sleeps_between_bursts_keeps_its_rate_and_its_gaps(tmp_path, burst):
    recording = only(saved(tmp_path, {"goat.csv": TABLE.with_columns(time=TIME + np.arange(len(TIME)) // burst * 57)}))
    assert nominal_rate(recording.rate_hz) == 25
    assert [segment.stop - segment.start for segment in recording.segments] == [burst] * (1500 // burst)


def test_random_losses_do_not_lower_the_rate(tmp_path):
    recording = only(saved(tmp_path, {"goat.csv": TABLE.filter(NOISE > -0.8)}))
    assert recording.rate_hz == pytest.approx(25, abs=0.01)


def test_a_change_of_rate_inside_a_file_is_refused(tmp_path):
    table = TABLE.with_columns(time=np.where(TIME < 20, TIME * 2, TIME + 20))
    with pytest.raises(DataError, match=r"not steady.*12\.5 Hz"):
        read(saved(tmp_path, {"goat.csv": table}))


def test_a_clock_that_is_set_back_does_not_shuffle_two_passes_together(tmp_path):
    recordings, _ = read(saved(tmp_path, {"goat.csv": TABLE.with_columns(time=np.where(TIME < 30, TIME, TIME - 20))}))
    assert_holds(recordings[0], TABLE[:750])
    assert_holds(recordings[1], TABLE[750:])


@pytest.mark.parametrize(
    "files",
    [
        {"a.csv": TABLE, "a - Copy.csv": TABLE},
        {"a.csv": pl.concat([TABLE, TABLE])},
        {"a.csv": pl.concat([TABLE, TABLE]).sort("time")},
        {"a.csv": pl.concat([TABLE, TABLE[100:103]]).sort("time")},
        {"a.csv": TABLE[:900], "b.csv": TABLE[700:]},
    ],
)
def test_samples_given_twice_count_once(tmp_path, files):
    recordings, audit = read(saved(tmp_path, files))
    np.testing.assert_allclose(np.concatenate([each.values for each in recordings]), TABLE.select(CHANNELS), atol=1e-5)
    assert audit.dropped.total() == sum(map(len, files.values())) - len(TABLE)


def test_recordings_that_only_share_their_times_are_both_kept(tmp_path):
    recordings, _ = read(saved(tmp_path, {"a.csv": tidy(seed=1), "b.csv": tidy(seed=2)}))
    assert list(map(len, recordings)) == [400, 400]


def test_one_file_under_two_animals_is_refused(tmp_path):
    saved(tmp_path, {"Ada.csv": TABLE.drop("animal"), "Bo.csv": TABLE.drop("animal")})
    assert "Ada.csv and Bo.csv hold the same readings" in fixed_as_told(tmp_path)
    assert only(tmp_path).animal == "Ada"


def test_one_recording_under_two_animals_of_a_table_is_refused(tmp_path):
    saved(tmp_path, {"herd.csv": pl.concat([tidy(), tidy(animal="Bo")])})
    assert "same readings for Zoé and Bo" in fixed_as_told(tmp_path)
    assert only(tmp_path).animal == "Zoé"


@pytest.mark.parametrize("gravity", [9.80665, 1000, 8, 2, 0.5, 256])
def test_a_wrong_unit_stops_and_the_given_line_mends_it(tmp_path, gravity):
    saved(tmp_path, {"goat.csv": TABLE.with_columns(pl.col(AXES) * gravity)})
    assert "Gravity should read 1 g" in fixed_as_told(tmp_path)
    assert_holds(only(tmp_path), TABLE)


def test_only_the_files_with_a_wrong_range_are_named(tmp_path):
    goats = {f"{n}.csv": tidy(animal=str(n), seed=n) for n in range(4)}
    wrong = {name: goats[name].with_columns(pl.col(AXES) * 8) for name in ("1.csv", "3.csv")}
    message = fixed_as_told(saved(tmp_path, goats | wrong))
    assert set(re.findall(r"\d\.csv", message)) == {"1.csv", "3.csv"}
    for recording in read(tmp_path)[0]:
        assert_holds(recording, goats[recording.file])


def test_a_wrong_range_in_part_of_a_table_is_found_and_mended(tmp_path):
    table = TABLE.with_columns(pl.col(AXES) * pl.when(stretch(20, 35)).then(8).otherwise(1))
    assert "start = 20.000" in fixed_as_told(saved(tmp_path, {"goat.csv": table}))
    assert_holds(only(tmp_path), TABLE)


def test_violent_movement_is_no_wrong_range(tmp_path):
    table = TABLE.with_columns(ax=6 * np.sin(2 * np.pi * 5.3 * TIME), az=pl.col("az") + 0.5)
    assert_holds(only(saved(tmp_path, {"goat.csv": table})), table)


def test_a_table_in_si_units_must_say_so_for_its_gyroscope_too(tmp_path):
    table = TABLE.with_columns(pl.col(CHANNELS[:3]) * 9.80665, pl.col(CHANNELS[3:]).radians())
    with pytest.raises(DataError, match='gyroscope = "rad/s"'):
        read(saved(tmp_path, {"goat.csv": table}, 'units.accelerometer = "m/s2"'))


@pytest.mark.parametrize(
    ("per_g", "per_dps", "unit"), [(2048, 16.4, "counts_per_g = 2048"), (1000, 1000, 'accelerometer = "mg"')]
)
def test_a_gyroscopes_counts_are_not_taken_for_degrees(tmp_path, per_g, per_dps, unit):
    table = TABLE.with_columns((pl.col(AXES) * per_g).round(), (pl.col(CHANNELS[3:]) * per_dps).round())
    with pytest.raises(DataError, match="counts_per_dps"):
        read(saved(tmp_path, {"goat.csv": table}, f"[units]\n{unit}"))
    assert_holds(only(saved(tmp_path, {}, f"[units]\n{unit}\ncounts_per_dps = {per_dps}")), TABLE, tolerance=0.04)


def test_a_gyroscope_in_radians_is_remarked_on(tmp_path):
    _, audit = read(saved(tmp_path, {"goat.csv": TABLE.with_columns(pl.col(CHANNELS[3:]).radians())}))
    assert "too little for deg/s" in audit.notes[0]
    assert not read(saved(tmp_path, {}, 'units.gyroscope = "rad/s"'))[1].notes


def test_acceleration_without_gravity_is_not_mistaken_for_another_unit(tmp_path):
    table = TABLE.with_columns(pl.col(AXES) - pl.col(AXES).mean())
    assert "filtered out" in fixed_as_told(saved(tmp_path, {"goat.csv": table}))
    assert_holds(only(tmp_path), table)


@pytest.mark.parametrize(("axes", "value", "reason"), [(["ay"], 0.6, "stuck"), (AXES, 0.0, "only zeros")])
def test_a_stretch_with_a_dead_sensor_becomes_a_gap(tmp_path, axes, value, reason):
    table = TABLE.with_columns(pl.when(stretch(10, 25)).then(value).otherwise(axis).alias(axis) for axis in axes)
    (recording,), audit = read(saved(tmp_path, {"goat.csv": table}))
    assert [recording.time[segment][[0, -1]].round(2).tolist() for segment in recording.segments] == [
        [0, 9.96],
        [25, 59.96],
    ]
    assert [reason in why and samples for why, samples in audit.dropped.items()] == [375]


def test_a_file_with_a_stuck_axis_is_named(tmp_path):
    saved(tmp_path, {"a.csv": tidy(), "b.csv": tidy(animal="Bo", seed=1).with_columns(az=0.8)})
    assert re.match(r"az is stuck.*in b\.csv", fixed_as_told(tmp_path))
    assert only(tmp_path).file == "a.csv"


def test_an_animal_with_a_stuck_axis_can_be_left_out_of_a_shared_table(tmp_path):
    saved(tmp_path, {"herd.csv": pl.concat([tidy(), tidy(animal="Bo", seed=1).with_columns(az=0.8)])})
    assert 'exclude_animals = ["Bo"]' in fixed_as_told(tmp_path)
    assert only(tmp_path).animal == "Zoé"


TURNING = 50 * np.sin(2 * np.pi * 0.31 * TIME)
SMOOTH = TABLE.with_columns(gx=TURNING)
ROW = pl.int_range(pl.len())
HALF_RATE = SMOOTH.with_columns(pl.when(ROW % 2 == 0).then(pl.col(CHANNELS[3:])))
TWO_BEATS = {
    "every other row": HALF_RATE,
    "rows of its own": pl.concat([SMOOTH.drop(CHANNELS[3:]), SMOOTH[::2].drop(AXES)], how="diagonal").sort("time"),
    "a clock set back": HALF_RATE.with_columns(time=np.where(TIME < 30, TIME, TIME - 20)),
}


@pytest.mark.parametrize("name", TWO_BEATS)
def test_a_slower_gyroscope_in_the_same_table_costs_the_accelerometer_nothing(tmp_path, name):
    recordings, audit = read(saved(tmp_path, {"goat.csv": TWO_BEATS[name]}, "time.rate_hz = 25"))
    values = np.concatenate([each.values for each in recordings])
    np.testing.assert_allclose(values[:, :3], TABLE.select(AXES), atol=1e-6)
    assert np.count_nonzero(abs(values[:, 3] - TURNING) > 0.2) <= len(recordings)  # a last reading is held
    assert not audit.dropped


def test_a_faster_gyroscope_in_the_same_table_does_not_fold_back(tmp_path):
    table = TABLE.with_columns(
        pl.when(ROW % 2 == 0).then(pl.col(AXES)), gx=TURNING + 50 * np.sin(2 * np.pi * 11 * TIME)
    )
    recording = only(saved(tmp_path, {"goat.csv": table}))
    np.testing.assert_allclose(recording.values[20:-20, 3], TURNING[::2][20:-20], atol=0.2)


def test_an_animal_without_a_gyroscope_keeps_its_samples_and_the_others_their_gyroscope(tmp_path):
    herd = pl.concat([tidy(animal="Bo", seed=1).drop(CHANNELS[3:]), TABLE], how="diagonal")
    (bo, zoe), _ = read(saved(tmp_path, {"herd.csv": herd}))
    assert_holds(bo, tidy(seed=1), AXES)
    assert_holds(zoe, TABLE)


def test_two_files_without_times_are_joined_only_at_one_rate(tmp_path):
    files = {"7_acc.csv": TABLE.select("label", *AXES), "7_gyro.csv": TABLE.select(CHANNELS[3:])}
    assert_holds(only(saved(tmp_path, files, "time.rate_hz = 25")), TABLE)
    with pytest.raises(DataError, match="same rate and length"):
        read(saved(tmp_path, {"7_gyro.csv": tidy([("graze", 60)], rate=50).select(CHANNELS[3:])}))


def test_clipping_is_reported(tmp_path):
    _, audit = read(saved(tmp_path, {"goat.csv": TABLE.with_columns((pl.col("ax") * 6).clip(-2, 2))}))
    assert audit.notes == ["Readings are clipped at the end of the sensor's range in: goat.csv"]


@pytest.mark.parametrize(("recorded", "wanted"), [(100, 25), (25, 10), (97, 25), (10, 25)])
def test_resampling_keeps_slow_movement_and_lets_nothing_fold_back(tmp_path, recorded, wanted):
    table = tidy([("graze", 20)], rate=recorded)
    time = table["time"].to_numpy()
    too_fast = np.sin(2 * np.pi * 0.8 * wanted * time) * (wanted < recorded)
    table = table.with_columns(ax=0.3 * np.sin(2 * np.pi * 1.5 * time) + 0.5 * too_fast)
    windows = windows_of(saved(tmp_path, {"goat.csv": table}), rate_hz=wanted)
    expected = 0.3 * np.sin(2 * np.pi * 1.5 * np.arange(20 * wanted) / wanted)
    np.testing.assert_allclose(
        windows.samples[:, :, 0].ravel()[wanted:-wanted] / 2048, expected[wanted:-wanted], atol=0.002
    )
