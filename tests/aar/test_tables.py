import bz2
import datetime
import gzip
import io
import lzma
import os
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter
import zstandard

from aar.clocks import Clock
from aar.dataset.reading import rows, tables, text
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
TEXT = TABLE.write_csv()
HEADER, BODY = TEXT.split("\n", 1)
LINES = TEXT.splitlines(keepends=True)


def zipped(table):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("goat.csv", table)
    return content.getvalue()


SAVED_FORMS = {
    "tabs.tsv": TABLE.write_csv(separator="\t"),
    "pipes.txt": TABLE.write_csv(separator="|"),
    "aligned.txt": TEXT.replace(",", "   "),
    "decimal-commas.csv": TABLE.write_csv(separator=";", decimal_comma=True),
    "quoted-decimal-commas.csv": TABLE.write_csv(decimal_comma=True),
    "excel-hint.csv": "sep=;\n" + TABLE.write_csv(separator=";"),
    "windows.CSV": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "old-mac.csv": TEXT.replace("\n", "\r"),
    "all-quoted.csv": TABLE.write_csv(quote_style="always"),
    "padded.csv": TEXT.replace(",", " , "),
    "capitals.csv": HEADER.upper() + "\n" + BODY,
    "title.csv": "Trial 3, barn B\nLogger,1,2,3\n\n" + TEXT,
    "empty-rows.csv": "".join(line + ",,,,,,,,\n\n" * (n % 50 == 0) for n, line in enumerate(LINES)),
    "trailing-commas.csv": TEXT.replace("\n", ",\n"),
    "joined-exports.csv": "".join([*LINES[:100], LINES[0], *LINES[100:]]) + "End of export\n",
    "totals.csv": TEXT + ",Total,,1.5,240.2,320.1,3,4,5\n",
    "row-numbers.csv": TABLE.with_row_index("").write_csv(),
    "row-names-of-r.csv": HEADER + "\n" + TABLE.with_row_index().write_csv(include_header=False),
    "no-last-newline.csv": TEXT.rstrip(),
    "other-order.csv": TABLE.select(reversed(TABLE.columns)).write_csv(),
    "newest-first.csv": TABLE.reverse().write_csv(),
    "shuffled.csv": TABLE.sample(fraction=1, shuffle=True, seed=1).write_csv(),
    "no-header.csv": BODY,
    "minus-sign.csv": TEXT.replace("-", "\N{MINUS SIGN}"),
    "remarks.csv": TABLE.with_columns(remark=pl.lit('said "no",\nthen left')).write_csv(),
    "goat [1].csv.gz": gzip.compress(TEXT.encode()),
    "goat.csv.bz2": bz2.compress(TEXT.encode()),
    "goat.csv.xz": lzma.compress(TEXT.encode()),
    "goat.csv.zst": zstandard.compress(TEXT.encode()),
    "goat.zip": zipped(TEXT),
}


@pytest.mark.parametrize("name", SAVED_FORMS)
def test_every_usual_way_of_saving_gives_the_clean_table(tmp_path, name):
    recording = only(saved(tmp_path, {name: SAVED_FORMS[name]}) / name)
    assert_holds(recording, TABLE)
    assert (recording.animal, round(recording.rate_hz, 3)) == ("Zoé", 25)


@pytest.mark.parametrize("name", ["remarks.csv", "empty-rows.csv", "decimal-commas.csv"])
def test_block_boundaries_change_nothing(tmp_path, monkeypatch, name):
    monkeypatch.setattr(tables, "BLOCK_CHARACTERS", 2003)
    assert_holds(only(saved(tmp_path, {name: SAVED_FORMS[name]})), TABLE)


@pytest.mark.parametrize("order", [["animal", "time"], ["time", "animal"]])
def test_a_table_too_long_to_hold_gives_the_same_windows(tmp_path, monkeypatch, order):
    bouts = [("graze", 3), ("rest", 3)] * 8
    herd = pl.concat([tidy(bouts, animal=f"goat {n}", seed=n) for n in range(3)]).sort(order)
    whole = windows_of(saved(tmp_path / "whole", {"herd.csv": herd}))
    monkeypatch.setattr(tables, "BLOCK_CHARACTERS", 10_000)
    monkeypatch.setattr(rows, "MAX_HELD_ROWS", 700)
    pieces = windows_of(saved(tmp_path / "pieces", {"herd.csv": herd}))
    assert max(map(len, read(tmp_path / "pieces")[0])) < 900
    np.testing.assert_array_equal(pieces.samples[np.argsort(pieces.animal, kind="stable")], whole.samples)


@pytest.mark.parametrize("time", [pl.col("time"), moments(), moments().dt.replace_time_zone("Europe/Paris")])
def test_parquet_keeps_its_types(tmp_path, time):
    TABLE.with_columns(time, pl.col("label").cast(pl.Categorical), animal=7).write_parquet(tmp_path / "ewe.parquet")
    assert_holds(recording := only(tmp_path), TABLE)
    assert recording.animal == "7"


def test_a_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "goat.xlsx") as book:
        book.add_worksheet("notes").write(0, 0, "Recorded in May")
        (sheet := book.add_worksheet("data")).write(0, 0, "Trial 3")
        TABLE.with_columns(moments()).write_excel(book, sheet, position="B3")
    assert_holds(recording := only(tmp_path), TABLE)
    assert recording.time[0] == MORNING_SECONDS


def test_a_workbook_with_two_tables_asks_which(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "goats.xlsx") as book:
        for name in ("Ada", "Bo"):
            tidy([("rest", 2)], animal=name).write_excel(book, name)
    with pytest.raises(DataError, match=r'"Ada", "Bo".*sheet = '):
        read(tmp_path)
    assert only(saved(tmp_path, {}, 'sheet = "Bo"')).animal == "Bo"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_the_encoding_is_read_even_if_it_shows_late(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(text, "_SAMPLE_BYTES", 1000)
    table = tidy([("graze", 15), ("käuen", 1)], animal="Bo")
    assert_holds(only(saved(tmp_path, {"goat.csv": table.write_csv().encode(encoding)})), table)


def test_an_encoding_that_spreadsheets_do_not_save_can_be_stated(tmp_path):
    with pytest.raises(DataError, match="encoding = "):
        read(saved(tmp_path, {"goat.csv": TEXT.replace("Zoé", "、牛").encode("cp932")}))
    assert only(saved(tmp_path, {}, 'encoding = "cp932"')).animal == "、牛"


@pytest.mark.parametrize(
    ("time", "first", "clock"),
    [
        (moments("%Y-%m-%dT%H:%M:%S%.f"), MORNING_SECONDS, Clock.LOCAL),
        (moments("%Y-%m-%d %H:%M:%S%.3f+02:00"), MORNING_SECONDS - 7200, Clock.UTC),
        (moments("%Y-%m-%dT%H:%M:%S%.6fZ"), MORNING_SECONDS, Clock.UTC),
        (moments("%Y/%m/%d %H:%M:%S%.3f"), MORNING_SECONDS, Clock.LOCAL),
        (moments("%d.%m.%Y %H:%M:%S,%3f"), MORNING_SECONDS, Clock.LOCAL),
        (moments("%d/%m/%y %H:%M:%S%.3f"), MORNING_SECONDS, Clock.LOCAL),
        (moments("%-m/%-d/%Y %-I:%M:%S%.3f %p"), MORNING_SECONDS, Clock.LOCAL),
        (moments("%d-%b-%Y %H:%M:%S%.3f"), MORNING_SECONDS, Clock.LOCAL),
        (moments("%H:%M:%S%.3f"), 36000, Clock.TIME_OF_DAY),
        (moments("%H:%M:%S%.3f", datetime.datetime(2024, 5, 17, 23, 59, 55)), 86395, Clock.TIME_OF_DAY),
        (moments("%Y-%m-%d %H:%M:%S%.3f CEST"), MORNING_SECONDS - 7200, Clock.UTC),
        (moments("%Y-%m-%d %H:%M:%S%.3f+0100 [Europe/London]"), MORNING_SECONDS - 3600, Clock.UTC),
        (moments("%Y-%m-%dT%H:%M:%S%.3f-04:00[America/New_York]"), MORNING_SECONDS + 14400, Clock.UTC),
        (moments("%Y-%m-%d %H:%M:%S%.3f America/Port_of_Spain"), MORNING_SECONDS + 14400, Clock.UTC),
        (moments("%-m/%-d/%Y %-I:%M:%S%.3f %p GMT+05:30"), MORNING_SECONDS - 19800, Clock.UTC),
        (moments("%Y-%m-%d %H:%M:%S%.3f GMT+0200 (Central European Summer Time)"), MORNING_SECONDS - 7200, Clock.UTC),
        (pl.col("time") + MORNING_SECONDS, MORNING_SECONDS, Clock.UTC),
        (moments().dt.epoch("ms"), MORNING_SECONDS, Clock.UTC),
        (moments().dt.epoch("ns"), MORNING_SECONDS, Clock.UTC),
    ],
)
def test_times_in_every_usual_spelling(tmp_path, time, first, clock):
    assert_holds(recording := only(saved(tmp_path, {"goat.csv": TABLE.with_columns(time)})), TABLE)
    assert (recording.time[0], recording.clock) == (pytest.approx(first, abs=1e-3), clock)


@pytest.mark.parametrize("header", [True, False])
def test_date_and_time_in_two_columns(tmp_path, header):
    table = TABLE.select(pl.lit("17/05/2024").alias("Date"), moments("%H:%M:%S%.3f"), *CHANNELS, "label")
    assert_holds(recording := only(saved(tmp_path, {"gyro-test.csv": table.write_csv(include_header=header)})), TABLE)
    assert recording.time[0] == MORNING_SECONDS


def test_a_workbooks_time_cells_take_their_date_from_the_date_column(tmp_path):
    TABLE.with_columns(moments().dt.time(), Date=datetime.date(2024, 5, 17)).write_excel(tmp_path / "goat.xlsx")
    assert only(tmp_path).time[0] == MORNING_SECONDS


def test_a_column_of_milliseconds_is_the_clock_unless_it_goes_round(tmp_path):
    table = TABLE.with_columns(millis=(pl.col("time") * 1000).round())
    assert_holds(only(saved(tmp_path, {"goat.csv": table.drop("time")})), TABLE)
    beside = table.with_columns(moments("%Y-%m-%d %H:%M:%S"), pl.col("millis") % 1000)
    assert_holds(only(saved(tmp_path, {"goat.csv": beside})), TABLE)


def test_200_hz_in_milliseconds_is_not_taken_for_a_slow_logger(tmp_path):
    with pytest.raises(DataError, match='unit = "ms"'):
        read(saved(tmp_path, {"goat.csv": TABLE.with_columns(time=pl.int_range(pl.len()) * 5)}))
    assert only(saved(tmp_path, {}, "time.rate_hz = 0.2")).rate_hz == pytest.approx(0.2)


def test_times_of_day_go_on_from_one_piece_of_a_long_file_to_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_CHARACTERS", 2003)
    monkeypatch.setattr(rows, "MAX_HELD_ROWS", 100)
    table = TABLE.with_columns(moments("%H:%M:%S%.3f", datetime.datetime(2024, 5, 17, 23, 59, 58)))
    pieces, _ = read(saved(tmp_path, {"goat.csv": table}))
    np.testing.assert_allclose(np.concatenate([piece.time for piece in pieces]) - 86398, TABLE["time"], atol=1e-3)


def test_a_pipe_and_cells_of_lists_are_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe.csv")
    TABLE.with_columns(pl.concat_list("label")).write_parquet(tmp_path / "lists.parquet")
    for name, complaint in ("pipe.csv", "is a pipe"), ("lists.parquet", "label holds several values"):
        with pytest.raises(DataError, match=complaint):
            read(tmp_path / name)


@pytest.mark.parametrize(("order", "month"), [("day-first", 4), ("month-first", 3)])
def test_a_date_that_reads_both_ways_is_not_guessed(tmp_path, order, month):
    saved(tmp_path, {"goat.csv": TABLE.with_columns(moments("03/04/2024 %H:%M:%S%.3f"))})
    with pytest.raises(DataError, match=r'(?s)03/04/2024.*dates = "day-first"'):
        read(tmp_path)
    recording = only(saved(tmp_path, {}, f'[time]\ndates = "{order}"'))
    assert datetime.datetime.fromtimestamp(recording.time[0], datetime.UTC).month == month


@pytest.mark.parametrize(
    ("time", "setting", "complaint"),
    [
        (pl.col("time") * 1000, 'unit = "ms"', "0.025 samples a second"),
        (pl.col("time") / 86400 + 45429, 'unit = "days"', "days for spreadsheet dates"),
        (moments("%Y_%j_%H%M%S%.3f"), 'format = "%Y_%j_%H%M%S%.f"', "format = "),
        (None, "rate_hz = 25", "no time column"),
    ],
)
def test_times_that_need_a_setting_ask_for_it(tmp_path, time, setting, complaint):
    saved(tmp_path, {"goat.csv": TABLE.drop("time") if time is None else TABLE.with_columns(time)})
    with pytest.raises(DataError, match=complaint):
        read(tmp_path)
    assert_holds(only(saved(tmp_path, {}, f"[time]\n{setting}")), TABLE)


@pytest.mark.parametrize(
    ("per_g", "per_dps", "headers", "setting"),
    [
        (9.80665, np.pi / 180, ("{} (m/s²)", "{} [rad/s]"), ""),
        (1000, 1, ("{}_mg", "{} (°/s)"), ""),
        (9.80665, np.pi / 180, ("{}", "{}"), 'accelerometer = "m/s^2"\ngyroscope = "rad/s"'),
        (4096, 65.5, ("{}", "{}"), "counts_per_g = 4096\ncounts_per_dps = 65.5"),
    ],
)
def test_units_come_from_the_header_or_the_description(tmp_path, per_g, per_dps, headers, setting):
    table = TABLE.with_columns(pl.col(AXES) * per_g, pl.col(CHANNELS[3:]) * per_dps)
    table = table.rename({name: headers[index // 3].format(name) for index, name in enumerate(CHANNELS)})
    assert_holds(only(saved(tmp_path, {"goat.csv": table}, f"[units]\n{setting}")), TABLE, tolerance=1e-4)


def test_thousands_are_never_read_as_fractions(tmp_path):
    def grouped(mark):
        counts = (pl.col(AXES) * 1000).round().cast(pl.Int64).cast(pl.String)
        table = TABLE.with_columns(counts.str.replace(r"(\d)(\d{3})$", f"${{1}}{mark}$2"))
        return saved(tmp_path, {"goat.csv": table}, '[units]\naccelerometer = "mg"')

    assert_holds(only(grouped(",")), TABLE)
    with pytest.raises(DataError, match="thousands point"):
        read(grouped("."))


def test_an_empty_cell_is_bridged_and_reported(tmp_path):
    table = TABLE.with_columns(TABLE["ay"].clone().scatter(50, None))
    (recording,), audit = read(saved(tmp_path, {"goat.csv": table}))
    assert (len(recording), len(recording.segments)) == (len(TABLE), 1)
    assert recording.values[50, 1] == pytest.approx((TABLE["ay"][49] + TABLE["ay"][51]) / 2)
    assert audit.dropped == {"rows with a missing time or reading": 1}


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("a.csv", "", "a.csv is empty"),
        ("a.csv", HEADER, "header but no samples"),
        ("a.csv", "".join([*LINES[:9], "\n", "Zoé,0.32,graze,0.1g,0,1,0,0,0\n"]), "line 11, column ax: '0.1g' is not"),
        ("a.csv", "".join([*LINES[:9], "Zoé,0,32,graze,0,1,0,1,0,0,0\n"]), "line 10: there are more cells"),
        ("a.csv", "".join([*LINES[:9], 'Zoé,0.32,"graze,0,1,0,1,0,0\n', *LINES[10:]]), "a.csv"),
        ("a.csv", TABLE.drop("az"), "no column for az"),
        ("a.csv", TABLE.with_columns(AccX="ax"), r'ax = "ax"  # or AccX'),
        ("a.csv", "when,surge,sway,heave\n0,0,0,1\n1,0,0,1\n", r'"surge".*\[columns\]'),
        ("a.csv", "x" * 100_000, "line of over"),
        ("a.csv.gz", gzip.compress(TEXT.encode())[:-200], "a.csv.gz cannot be read"),
        ("a.parquet", TEXT, "a.parquet cannot be read"),
        ("a.xlsx", TEXT, "a.xlsx cannot be read"),
    ],
    ids=range(12),
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, name, content, complaint):
    with pytest.raises(DataError, match=complaint):
        read(saved(tmp_path, {name: content}))


SI = pl.col(AXES) * 9.80665
ISO = moments("%Y-%m-%d %H:%M:%S%.3f")
EVERY_OTHER = pl.when(pl.int_range(pl.len()) % 2 == 0).then(0.3)
PUBLIC_LAYOUTS = {
    "Kamminga": (
        TABLE.with_columns(SI).select(
            "label",
            pl.col("animal").alias("animal_ID"),
            pl.lit(1).alias("segment_ID"),
            (pl.col("time") * 1000).round().alias("timestamp_ms"),
            *AXES,
            *(pl.lit(9.0).alias(f"a{axis}hg") for axis in "xyz"),
            *(EVERY_OTHER.alias(f"c{axis}") for axis in "xyz"),
            *CHANNELS[3:],
            pressure=1013,
            temp=21,
        ),
        'units.accelerometer = "m/s2"',
    ),
    "Horsing Around": (
        TABLE.select(pl.col(CHANNELS).name.map(str.capitalize), "label"),
        'files = "subject_*_{animal}_part_*.csv"\ntime.rate_hz = 25',
    ),
    "Japanese Black cattle": (
        TABLE.select(
            TimeStamp_UNIX=moments().dt.epoch("ms"), TimeStamp_JST=ISO, AccX="ax", AccY="ay", AccZ="az", Label="label"
        ),
        'files = "*_*_{animal}_*_*.csv"',
    ),
    "AcTBeCalf": (
        TABLE.select(dateTime=ISO, calfId="animal", accX="ax", accY="ay", accZ="az", behaviour="label", segId=1),
        "",
    ),
    "CabriTrack": (
        TABLE.select(
            Time=ISO, Animal_id="animal", Behaviour="label", Behaviour_num=2, X="ax", Y="ay", Z="az", Sequence_num=1
        ),
        "",
    ),
    "EweAcT": (TABLE.select(AnimalID="animal", DateTime=ISO, AccX="ax", AccY="ay", AccZ="az", Behaviour="label"), ""),
    "CowBhave": (
        TABLE.select(
            moments("%Y-%m-%dT%H:%M:%S%.3f"),
            (pl.col(AXES) * 1000).round().cast(pl.Int32),
            (pl.col("label") == "rest").cast(pl.Int8),
        ).write_csv(separator=";", include_header=False),
        'files = "*_*_{animal}_*_*.csv"\nunits.counts_per_g = 1000\nlabels.map = { 0 = "graze", 1 = "rest" }',
    ),
}


@pytest.mark.parametrize("name", PUBLIC_LAYOUTS)
def test_the_layouts_of_public_sets(tmp_path, name):
    table, description = PUBLIC_LAYOUTS[name]
    recording = only(saved(tmp_path, {"subject_2_Zoé_part_1.csv": table}, description))
    assert_holds(recording, TABLE, CHANNELS if name in ("Kamminga", "Horsing Around") else AXES)
    assert recording.animal == "Zoé"


def test_the_ear_tag_layout_has_labels_that_hold_at_once(tmp_path):
    columns = {
        "position_behav_data_goat": pl.lit("lying"),
        "feeding_behav_data_goat": pl.col("label").replace("rest", "no"),
    }
    table = TABLE.select(TIME=ISO, ACCx="ax", ACCy="ay", ACCz="az", **columns)
    recording = only(saved(tmp_path, {"goat.csv": table}))
    assert recording.multi_label
    assert labels_of(recording) == ["graze+lying"] * 200 + ["lying"] * 200


def test_columns_by_position(tmp_path):
    table = TABLE.select("az", "time", pl.lit(3.7), "ay", "label", "ax").write_csv(include_header=False)
    columns = "[columns]\naz = 1\ntime = 2\nay = 4\nlabel = 5\nax = 6"
    assert_holds(only(saved(tmp_path, {"goat.csv": table}, columns)), TABLE, AXES)


@pytest.mark.parametrize("names", [("7_Accelerometer_25Hz.csv", "7_Gyroscope_100Hz.csv"), ("acc/7.csv", "gyro/7.csv")])
def test_two_files_at_two_rates_become_one_recording(tmp_path, names):
    time = np.arange(-100, 1200) / 100
    slow, fast = 50 * np.sin(2 * np.pi * time), 50 * np.sin(2 * np.pi * 24 * time)
    gyroscope = pl.DataFrame({"time": time, "x": slow + fast, "y": -slow, "z": time})
    accelerometer = TABLE.select("time", "label", x="ax", y="ay", z="az")
    recording = only(saved(tmp_path, dict(zip(names, (accelerometer, gyroscope), strict=True))))
    assert (recording.animal, list(recording.channels), round(recording.time[-1])) == ("7", CHANNELS, 12)
    np.testing.assert_allclose(recording.values[:, :3], TABLE.select(AXES)[: len(recording)], atol=1e-6)
    np.testing.assert_allclose(recording.values[:280, 3], 50 * np.sin(2 * np.pi * recording.time[:280]), atol=0.2)
