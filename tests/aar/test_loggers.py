"""Columns as loggers write them, and columns that are not what they seem."""

import io
import struct
import zipfile

import numpy as np
import polars as pl
import pytest

from aar.clocks import Clock
from aar.errors import DataError
from tests.support.recordings import (
    AXES,
    CHANNELS,
    MORNING_SECONDS,
    assert_holds,
    labels_of,
    moments,
    only,
    read,
    saved,
    tidy,
    windows_of,
)

TABLE = tidy()
ROW = pl.int_range(pl.len())
NOISE = pl.Series(np.random.default_rng(1).normal(size=len(TABLE)).round(2))
UNLABELLED = TABLE.with_columns(label=None)


def headless(*columns):
    return TABLE.select("time", *AXES, **{f"c{n}": c for n, c in enumerate(columns)}).write_csv(include_header=False)


def test_light_a_button_and_temperature_are_no_gyroscope(tmp_path):
    (recording,), audit = read(saved(tmp_path, {"goat.csv": headless(48 + NOISE, 0, 24.5 + NOISE)}))
    assert_holds(recording, UNLABELLED, AXES)
    assert "Unnamed columns" in audit.notes[0]


@pytest.mark.parametrize("others", [(NOISE - 20, NOISE + 5, NOISE + 43), (NOISE + 48, NOISE + 24, NOISE + 1013)])
def test_unnamed_columns_that_may_be_another_sensor_are_not_guessed(tmp_path, others):
    with pytest.raises(DataError, match="columns 5 to 7 may or may not be a gyroscope"):
        read(saved(tmp_path, {"goat.csv": headless(*others)}))
    assert_holds(only(saved(tmp_path, {}, "columns = { time = 1, ax = 2, ay = 3, az = 4 }")), UNLABELLED, AXES)


def test_an_unnamed_battery_voltage_is_no_label(tmp_path):
    assert_holds(only(saved(tmp_path, {"goat.csv": headless((NOISE + 3700).cast(int))})), UNLABELLED, AXES)


@pytest.mark.parametrize("flag", [pl.lit("Active/Dry"), pl.lit("inactive"), ROW // 200, abs(NOISE)])
def test_a_loggers_own_activity_is_a_label_only_if_stated(tmp_path, flag):
    assert set(labels_of(only(saved(tmp_path, {"goat.csv": TABLE.drop("label").with_columns(Activity=flag)})))) == {
        None
    }
    assert None not in labels_of(only(saved(tmp_path, {}, 'columns.label = "Activity"')))


def test_activities_in_words_are_labels(tmp_path):
    assert_holds(only(saved(tmp_path, {"goat.csv": TABLE.rename({"label": "Activity"})})), TABLE)


@pytest.mark.parametrize("counter", [ROW.alias("time"), (ROW + 1.0).alias("timestep"), (ROW + 5000).alias("t")])
def test_a_row_counter_needs_a_rate_and_is_offered_none(tmp_path, counter):
    herd = pl.concat([table.drop("time").with_columns(counter) for table in (TABLE, tidy(animal="Bo", seed=1))])
    with pytest.raises(DataError, match=r"may count samples.*rate_hz = \.\.\.$"):
        read(saved(tmp_path, {"herd.csv": herd.sort(herd.columns[-1], maintain_order=True)}))
    assert_holds(read(saved(tmp_path, {}, "time.rate_hz = 25"))[0][0], TABLE)


def test_a_row_counter_yields_to_a_clock_and_whole_seconds_with_a_unit_are_seconds(tmp_path):
    assert_holds(only(TABLE.select(ROW.alias("timestep"), pl.all()).with_columns(pl.col("time").floor())), TABLE)
    assert only(TABLE.drop("time").with_columns(time_s=ROW)).rate_hz == 1


@pytest.mark.parametrize(
    ("marker", "axes", "per_g"),
    [
        (-999, AXES, 1),
        (9999, ["ay"], 9.8),
        (-999.9, ["gx"], 1),
        (-99, ["az"], 1),
        (-32768, AXES, 1),
        (-999, AXES, 1000),
        (-999, ["az"], 1000),
    ],
)
def test_a_marker_for_a_missing_reading_reaches_no_window(tmp_path, marker, axes, per_g):
    table = TABLE.with_columns(pl.col(AXES) * per_g)
    marked = table.with_columns(
        pl.when(ROW.is_between(60, 80) | (ROW == 7)).then(marker).otherwise(c).alias(c) for c in axes
    )
    recording = only(saved(tmp_path, {"goat.csv": marked}, f"units.counts_per_g = {per_g}"))
    assert recording.segments == [slice(0, 60), slice(60, 379)]
    assert (abs(recording.values).max(axis=0) <= abs(TABLE.select(CHANNELS).to_numpy()).max(axis=0) + 1e-4).all()


def test_counts_that_happen_to_be_nines_are_kept_and_any_marker_can_be_stated(tmp_path):
    table = TABLE.drop(CHANNELS[3:]).with_columns(az=0.997 + ROW % 5 / 1000, ay=0.0 + NOISE / 100)
    saved(tmp_path, {"goat.csv": table.with_columns((pl.col(AXES) * 1000).round(1))}, 'units.accelerometer = "mg"')
    assert read(tmp_path)[1].dropped.total() == 0
    assert read(saved(tmp_path, {}, 'units = { accelerometer = "mg", missing = 997 }'))[1].dropped.total() == 80


ROWS = TABLE.select("time", *AXES, temp=21.5).write_csv(include_header=False)


@pytest.mark.parametrize(
    "header", ["#Columns,time,ax,ay,az,temp", "Data:,Date,Time,ax,ay,az,temp", "time,ax,ay,az,temp,remark"]
)
@pytest.mark.parametrize("end", ["\n", ",\n"])
def test_a_header_longer_than_its_rows_is_laid_where_it_fits(tmp_path, header, end):
    assert_holds(only(saved(tmp_path, {"goat.csv": f"{header}\n" + ROWS.replace("\n", end)})), UNLABELLED, AXES)


def test_a_header_that_fits_in_two_ways_is_refused(tmp_path):
    text = "Columns,ax,ay,az,temp\n" + TABLE.select(*AXES, temp=21.5).write_csv(include_header=False)
    with pytest.raises(DataError, match="more names than the rows have cells"):
        read(saved(tmp_path, {"goat.csv": text}, "time.rate_hz = 25"))


BIRDS = pl.concat([tidy(animal=str(800 + n), seed=n) for n in range(3)])


@pytest.mark.parametrize("name", ["individual-local-identifier", "tag.local.identifier", "Ring No", "user_id"])
def test_the_names_that_animals_columns_have(name):
    assert [each.animal for each in read(BIRDS.rename({"animal": name}))[0]] == ["800", "801", "802"]


@pytest.mark.parametrize("order", ["Tier", "time"])
def test_several_animals_under_an_unknown_heading_do_not_become_one(tmp_path, order):
    table = BIRDS.rename({"animal": "Tier"}).with_columns(state=ROW % 7).sort(order, maintain_order=True)
    with pytest.raises(DataError, match='animal = "Tier"'):
        read(saved(tmp_path, {"birds.csv": table}))
    assert len(read(saved(tmp_path, {}, 'columns.animal = "Tier"'))[0]) == 3


@pytest.mark.parametrize(
    "end",
    [
        "Zo",
        "Zoé,16.0",
        "Zoé,16.000,0.1,0.",
        "Zoé,16.000,0.100,0.600,0.800,re",
        'Zoé,16.0,0.1,0.6,0.8,"re',
        "Zoé,16.0\n",
    ],
)
@pytest.mark.parametrize("padding", ["", "\0" * 500])
def test_a_half_written_last_row_is_dropped_and_counted(tmp_path, end, padding):
    text = TABLE.select("animal", "time", *AXES, "label").write_csv()
    (recording,), audit = read(saved(tmp_path, {"goat.csv": text + end + padding}))
    assert_holds(recording, TABLE, AXES)
    assert audit.dropped == {"a half-written last row": 1}


def test_a_last_reading_that_is_cut_short_is_dropped(tmp_path):
    assert_holds(only(saved(tmp_path, {"goat.csv": TABLE.write_csv(float_precision=3)[:-3]})), TABLE[:-1])


ACTIGRAPH = (
    "------------ Data File Created By ActiGraph GT3X+ ActiLife v6 date format {} at 25 Hz  Filter Normal ------\n"
    "Serial Number: 1\nStart Time 10:00:00\nStart Date {}\nDownload Time 19:20:05\nDownload Date 1/1/2025\n-----\n"
)
RAW = TABLE.select(pl.col(axis).alias(f"Accelerometer {axis[1].upper()}") for axis in AXES)


@pytest.mark.parametrize(
    "text",
    [
        ACTIGRAPH.format("M/d/yyyy", "5/7/2024") + RAW.write_csv(),
        ACTIGRAPH.format("dd/MM/yyyy", "07/05/2024") + RAW.write_csv(include_header=False),
        ACTIGRAPH.format("dd.MM.yyyy", "07.05.2024") + RAW.write_csv(decimal_comma=True),
        ACTIGRAPH.format("M/d/yyyy", "5/7/2024")
        + RAW.with_columns(Timestamp=TABLE.select(moments("5/7/2024 %T%.3f"))["time"]).write_csv(),
        "# Sampling rate (Hz): 25\n# GPS sample rate: 1 Hz\n# Start time: 2024-05-07 10:00:00\n" + RAW.write_csv(),
    ],
    ids=range(5),
)
def test_the_rate_the_start_and_the_order_of_dates_come_from_the_lines_above_the_table(tmp_path, text):
    assert_holds(recording := only(saved(tmp_path, {"goat.csv": text})), UNLABELLED, AXES)
    assert recording.clock.written(recording.time[0]) == "2024-05-07T10:00:00.000"


def test_a_stated_rate_must_agree_with_the_files_own(tmp_path):
    with pytest.raises(DataError, match="says that it has 25 Hz"):
        read(saved(tmp_path, {"goat.csv": ACTIGRAPH.format("M/d/yyyy", "") + RAW.write_csv()}, "time.rate_hz = 100"))


@pytest.mark.parametrize(
    ("time", "axis"),
    [
        ("Date Time, GMT+01:00", "{} Accel, m/s² (LGR S/N: 20, SEN S/N: 20)"),
        ("Date-Time (CEST)", "Ch:1 - {} Accel (m/s²)"),
    ],
)
def test_a_hobo_leg_logger_at_one_sample_a_minute(tmp_path, time, axis):
    slow = tidy([(None, 12_000)], rate=1 / 60).with_columns(az=pl.when(ROW == 9).then(3).otherwise("az"))
    table = slow.select(
        (ROW + 1).alias("#"),
        moments("%m/%d/%y %I:%M:%S %p").alias(time),
        *((pl.col(name) * 9.80665).alias(axis.format(name[1].upper())) for name in AXES),
        pl.lit(80.5).alias("X Tilt, ° (LGR S/N: 20)"),
    )
    assert_holds(only(saved(tmp_path, {"cow1.csv": '"Plot Title: 20"\n' + table.write_csv()})), slow, AXES)


def bursts(axes="XYZ"):
    counts = (TABLE.select(AXES).to_numpy() * (1000, 1024, 500) + (2048, 2000, 2100)).round().astype(int)
    return pl.DataFrame(
        {
            "timestamp": [f"2024-05-17 10:{minute:02}:00.000" for minute in range(11)],
            "eobs:acceleration-axes": axes,
            "eobs:acceleration-sampling-frequency-per-axis": 10.54,
            "eobs:accelerations-raw": [None, *(" ".join(map(str, burst)) for burst in counts.reshape(10, -1))],
            "individual-local-identifier": "stork",
        }
    )


def test_bursts_in_one_cell_each_need_a_zero_and_a_scale(tmp_path):
    with pytest.raises(DataError, match=r"\(zero\)"):
        read(saved(tmp_path, {"tag.csv": bursts()}, "units.counts_per_g = 4096"))
    recording = only(saved(tmp_path, {}, "[units]\nzero = [2048, 2000, 2100]\ncounts_per_g = [1000, 1024, 500]"))
    assert (recording.animal, len(recording.segments), recording.rate_hz) == ("stork", 10, pytest.approx(10.54))
    np.testing.assert_allclose(recording.values, TABLE.select(AXES), atol=0.0011)
    assert recording.time[41] - MORNING_SECONDS == pytest.approx(120 + 1 / 10.54)
    with pytest.raises(DataError, match="'Z' lacks an axis"):
        read(saved(tmp_path, {"tag.csv": bursts("Z")}))


def test_unsigned_counts_are_not_offered_a_scale_that_would_hide_their_zero(tmp_path):
    with pytest.raises(DataError, match=r"\(zero\)") as refusal:
        read(saved(tmp_path, {"goat.csv": TABLE.with_columns(pl.col(AXES) * 1024 + 2048)}))
    assert "counts_per_g =" not in str(refusal.value)
    assert_holds(only(saved(tmp_path, {}, "units = { zero = 2048, counts_per_g = 1024 }")), TABLE)


def gt3x(record_type=0, parameters=True):
    """As github.com/actigraph/GT3X-File-Format describes it: a record for each second, of 12-bit y, x and z."""

    def record(kind, second, payload):
        body = struct.pack("<BBIH", 0x1E, kind, MORNING_SECONDS + second, len(payload)) + payload
        return body + bytes([~int(np.bitwise_xor.reduce(list(body))) & 0xFF])

    log = record(0x15, 0, struct.pack("<HHIHHI", 1, 10, 40, 0, 55, 0x09400000)) * parameters  # 40 Hz, 256 a g
    counts = (TABLE.select("ay", "ax", "az").to_numpy() * 256).round().astype(int) & 0xFFF
    for second, samples in enumerate(counts.reshape(10, -1)):
        log += record(record_type, second, bytes.fromhex("".join(f"{count:03x}" for count in samples)))
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("info.txt", "Sample Rate: 40\nStart Date: 1\nLast Sample Time: 2\n")
        archive.writestr("log.bin", log)
    return content.getvalue()


def test_an_actigraph_file(tmp_path):
    recording = only(saved(tmp_path, {"cow1.gt3x": gt3x(), "firmware.bin": b"\0\1\2\3"}))
    assert (recording.rate_hz, recording.time[0], recording.clock) == (pytest.approx(40), MORNING_SECONDS, Clock.LOCAL)
    np.testing.assert_allclose(recording.values, TABLE.select(AXES), atol=0.002)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.gt3x", gt3x(record_type=0x1A)),
        ("a.gt3x", gt3x(parameters=False)),
        ("a.gt3x", gt3x()[:900]),
        ("a.cwa", b"MD"),
        ("a.bin", b"hello"),
    ],
    ids=range(5),
)
def test_a_device_file_that_cannot_be_read_rightly_is_refused(tmp_path, name, content):
    with pytest.raises(DataError, match=f"{name} .*be read"):
        read(saved(tmp_path, {name: content}))


SOURCES = """
[labels]
map = { Grazing = "graze" }
[units]
accelerometer = "mg"
[[sources]]
folder = "north"
files = "{animal}.csv"
animal_prefix = "north-"
columns = { ax = "surge", ay = "sway", az = "heave" }
time = { rate_hz = 25 }
labels.map = { 0 = "graze", 1 = "rest" }
[[sources]]
folder = "../south"
units = { counts_per_g = 256 }
time = { zone = "Europe/Paris" }
[[sources.annotations]]
files = "notes.txt"
"""


def test_sources_have_their_own_columns_units_clocks_and_labels(tmp_path):
    north = TABLE.select(
        label=ROW // 200, surge=pl.col("ax") * 1000, sway=pl.col("ay") * 1000, heave=pl.col("az") * 1000
    )
    south = (other := tidy(animal="7", seed=1)).select("animal", moments(), pl.col(AXES) * 256)
    saved(tmp_path / "south", {"7.csv": south, "notes.txt": "0\t8\tGrazing\n8\t16\trest\n"})
    (first, second), _ = read(trial := saved(tmp_path / "trial", {"north/7.csv": north}, SOURCES))
    assert_holds(first, TABLE, AXES)
    assert_holds(second, other, AXES)
    assert (first.file, second.file, second.time[0]) == ("north/7.csv", "south/7.csv", MORNING_SECONDS - 7200)
    assert windows_of(trial).animals == ("7", "north-7")
    with pytest.raises(DataError, match=r"(?s)south/7.csv.*\[sources.units\]"):
        read(saved(trial, {}, SOURCES.replace("= 256", "= 2048")))
    with pytest.raises(DataError, match=r"Several .* claim north/7\.csv"):
        read(saved(trial, {}, "[[sources]]\n[[sources]]\nfolder = 'north'"))


def test_a_samples_place_in_its_packet_names_no_animal():
    table = TABLE.drop("animal").with_columns(pl.col("time").floor(), place=ROW % 25, battery=3700 + NOISE.cast(int))
    assert_holds(only(table), TABLE)


def test_a_marker_for_a_missing_time_starts_no_recording():
    assert only(TABLE.with_columns(time=pl.when(ROW == 50).then(-999).otherwise("time"))).segments == [slice(0, 400)]
