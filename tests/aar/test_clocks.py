import datetime

import numpy as np
import polars as pl
import pytest

from aar.clocks import Clock
from aar.curation.survey import survey
from aar.errors import DataError
from aar.windows import Windowing
from tests.support.recordings import MORNING_SECONDS, assert_holds, bouts_of, moments, only, read, saved, tidy

TABLE = tidy()


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize(("hour", "gap"), [(23.9, 0.2), (18, 14), (6, 14), (10, 22)])
def test_times_of_day_keep_their_order_across_any_gap(tmp_path, hour, gap, newest_first):
    table = TABLE.with_columns(pl.col("time") + (pl.col("label") == "rest") * gap * 3600)
    written = table.with_columns(moments("%T%.3f", datetime.datetime(2024, 5, 17) + datetime.timedelta(hours=hour)))
    assert_holds(
        recording := only(saved(tmp_path, {"goat.csv": written.reverse() if newest_first else written})), table
    )
    assert recording.time[0] == pytest.approx(hour * 3600)


@pytest.mark.parametrize(
    ("date", "first"),
    [
        (moments("%T%.3f"), 36000),
        (moments("%F %T"), MORNING_SECONDS),
        (pl.lit("20240517"), MORNING_SECONDS),
        (pl.lit("17 May 2024"), MORNING_SECONDS),
        (pl.lit(3), 36000),
    ],
)
def test_a_column_named_date_gives_a_date_only_if_it_holds_one(tmp_path, date, first):
    assert_holds(recording := only(saved(tmp_path, {"a.csv": TABLE.with_columns(moments("%T%.3f"), date=date)})), TABLE)
    assert recording.time[0] == first


EARLY = datetime.datetime(2024, 5, 17, 9, 59, 55)


@pytest.mark.parametrize(
    ("time", "layout"),
    [
        (moments("%H%M%S%.3f", EARLY), "%H%M%S%.f"),
        (moments("%H%M%S%.3f", EARLY).cast(pl.Float64), "%H%M%S%.f"),
        (moments("%H%M%S", EARLY).cast(pl.Int64), "%H%M%S"),
        (moments("%H%M%S%3f", EARLY).cast(pl.Int64), "%H%M%S%3f"),
        (moments("%Hh%Mm%S%.3f", EARLY), "%Hh%Mm%S%.f"),
    ],
)
def test_times_of_day_in_a_stated_format(tmp_path, time, layout):
    table = TABLE.with_columns(time, Date=pl.lit("2024-05-17"))
    assert_holds(recording := only(saved(tmp_path, {"goat.csv": table}, f'time.format = "{layout}"')), TABLE)
    assert recording.time[0] == MORNING_SECONDS - 5


def test_times_of_day_without_colons_are_not_taken_for_seconds():
    with pytest.raises(DataError, match='format = "%H%M%S'):
        read(TABLE.with_columns(moments("%H%M%S%.3f", EARLY)))


def test_a_zone_name_with_several_meanings_must_be_settled(tmp_path):
    with pytest.raises(DataError, match="IST' has a time zone that is unknown or ambiguous"):
        read(saved(tmp_path, {"goat.csv": TABLE.with_columns(moments("%F %T%.3f IST"))}))
    assert only(saved(tmp_path, {}, 'time.zone = "Europe/Dublin"')).time[0] == MORNING_SECONDS - 3600


def test_durations_follow_the_loggers_own_rate():
    found = survey(TABLE.with_columns(time=pl.int_range(pl.len()) / 4.92), Windowing())
    assert found.labels == pytest.approx({"graze": 200 / 4.92, "rest": 200 / 4.92}, abs=0.001)


# 01:50 to 03:10 on a wall clock in Berlin, which went from 03:00 back to 02:00.
AUTUMN_START = datetime.datetime(2024, 10, 26, 23, 50, tzinfo=datetime.UTC)
NIGHT = tidy([(None, 140 * 60)], rate=0.1).drop("label")
WALL = moments(start=AUTUMN_START).dt.convert_time_zone("Europe/Berlin")
AUTUMN = NIGHT.with_columns(WALL.dt.to_string("%F %T"))
SPLITS = {"one file": {"a.csv": AUTUMN}, "a file an hour": {"a.csv": AUTUMN[:420], "b.csv": AUTUMN[420:]}}
RULE = '[[annotations]]\nfiles = "notes.txt"\n'
BERLIN = 'time.zone = "Europe/Berlin"\n'


def notes(start, stop):
    return {"notes.txt": f"start,stop,label\n2024-10-27 {start}:00,2024-10-27 {stop}:00,eat\n"}


def eating(folder):
    """The minutes since the start of the night."""
    times = np.concatenate([each.time[each.labelled] for each in read(folder)[0]])
    return ((times - AUTUMN_START.timestamp())[[0, -1]] // 60).tolist()


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("interval", [("02:52", "02:54"), ("02:00", "03:00"), ("01:55", "02:01")])
def test_an_annotation_in_the_hour_that_comes_twice_asks_for_the_zone(tmp_path, split, interval):
    with pytest.raises(DataError, match=r"either pass.*zone = "):
        read(saved(tmp_path, SPLITS[split] | notes(*interval), RULE))


@pytest.mark.parametrize("split", SPLITS)
def test_with_the_zone_the_night_is_continuous_and_the_pass_is_asked_for(tmp_path, split):
    with pytest.raises(DataError, match="repeated_hour"):
        read(saved(tmp_path, SPLITS[split] | notes("02:52", "02:54"), BERLIN + RULE))
    assert eating(saved(tmp_path, {}, BERLIN + RULE + 'repeated_hour = "first"')) == [62, 63]
    assert eating(saved(tmp_path, {}, BERLIN + RULE + 'repeated_hour = "second"')) == [122, 123]
    assert eating(saved(tmp_path, notes("01:55", "03:05"), BERLIN + RULE)) == [5, 134]
    video = BERLIN + RULE + "start = 2024-10-27T01:50:00"
    assert eating(saved(tmp_path, {"notes.txt": "7200\t7800\teat\n"}, video)) == [120, 129]
    times = np.concatenate([each.time for each in read(tmp_path)[0]])
    np.testing.assert_array_equal(times - AUTUMN_START.timestamp(), NIGHT["time"])


def test_an_interval_around_the_repeated_hour_needs_no_zone(tmp_path):
    recordings, _ = read(saved(tmp_path, SPLITS["one file"] | notes("01:55", "03:05"), RULE))
    assert [bouts_of(each) for each in recordings] == [[(None, 30), ("eat", 390)], [("eat", 390), (None, 30)]]


@pytest.mark.parametrize("layout", ["%F %T %Z", "%F %T Europe/Berlin"])
def test_times_that_name_their_zone_run_through_the_change(layout):
    recording = only(NIGHT.with_columns(WALL.dt.to_string(layout)))
    np.testing.assert_array_equal(recording.time - AUTUMN_START.timestamp(), NIGHT["time"])
    assert recording.clock is Clock.UTC


@pytest.mark.parametrize(("day", "fixed"), [((10, 27), "+02:00"), ((3, 31), "+01:00")])
def test_a_logger_that_ignores_summer_time_is_not_given_a_false_gap(tmp_path, day, fixed):
    saved(tmp_path, {"goat.csv": NIGHT.with_columns(moments(start=datetime.datetime(2024, *day, 1, 50)))}, BERLIN)
    with pytest.raises(DataError, match=f'zone = "\\{fixed}"'):
        read(tmp_path)
    assert len(only(saved(tmp_path, {}, f'time.zone = "{fixed}"')).segments) == 1


def test_a_time_of_day_with_a_zone_takes_its_date_from_the_date_column():
    assert only(TABLE.with_columns(moments("%T%.3f CEST"), date=pl.lit("17.05.2024"))).time[0] == MORNING_SECONDS - 7200


def test_a_date_that_stays_behind_at_midnight_is_not_sorted_to_the_morning():
    late = moments("%T%.3f", datetime.datetime(2024, 5, 17, 23, 59, 55))
    with pytest.raises(DataError, match="passes midnight, but its date"):
        read(TABLE.with_columns(late, date=pl.lit("2024-05-17")))
