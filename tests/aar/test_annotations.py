import datetime

import polars as pl
import pytest

from aar.errors import DataError
from tests.support.recordings import CHANNELS, MORNING_SECONDS, bouts_of, moments, only, read, saved, tidy

GOAT = tidy([(None, 20)], rate=10).drop("label")
DATED = GOAT.with_columns(moments("%Y-%m-%d %H:%M:%S%.3f"))
OTHER = tidy([(None, 20)], rate=10, animal="Bo", seed=1).drop("label")
BOUTS = [(None, 20), ("eat", 45), (None, 35), ("lie down", 50), (None, 50)]
PLAIN = "start,stop,label\n2,6.5,eat\n10,15,lie down\n"
RULE = '[[annotations]]\nfiles = "notes.txt"\n'

AGGREGATED = (
    "Observation id\tObservation date\tSubject\tBehavior\tBehavior type\tStart (s)\tStop (s)\tDuration (s)\r\n"
    "one\t2024-05-17 10:00:00\tZoé\teat\tSTATE\t2.000\t6.500\t4.500\r\n"
    "one\t2024-05-17 10:00:00\tZoé\tbleat\tPOINT\t8.000\t8.000\tNA\r\n"
    "one\t2024-05-17 10:00:00\tNo focal subject\train\tSTATE\t1.000\t19.000\t18.000\r\n"
    "one\t2024-05-17 10:00:00\tZoé\tlie down\tSTATE\t10.000\t15.000\t5.000\r\n"
)
EVENTS = [
    (2, "eat", "START"),
    (6.5, "eat", "STOP"),
    (8, "bleat", "POINT"),
    (10, "lie down", "START"),
    (15, "lie down", "STOP"),
]
FORMS = {
    "BORIS aggregated": AGGREGATED,
    "BORIS tabular": "Observation id,one,,,\n,,,,\nObservation date,2024-05-17 10:00:00,,,\n"
    "Time offset (s),0.0,,,\n"
    "Time,FPS,Subject,Behavior,Status\n" + "".join(f"{t},25,Zoé,{b},{s}\n" for t, b, s in EVENTS),
    "BORIS tabular, recent": "Observation id,Time offset (s),Subject,Behavior,Behavior type,Time\n"
    + "".join(f"one,0,No focal subject,{b},{s},{t}\n" for t, b, s in EVENTS),
    "Audacity": "2.000000\t6.500000\teat\n\\\t100.0\t200.0\n10.000000\t15.000000\tlie down\n",
    "plain": PLAIN,
    "BORIS tabular, with variables": "Observation id,Duration,Label,Animal,Start time,Start (s),Status,Time,Subject,"
    "Behavior,Behavior type,Time\n" + "".join(f"one,30,red,goat,9,4,dry,am,Zoé,{b},{s},{t}\n" for t, b, s in EVENTS),
    "BORIS aggregated, with variables": "Observation id,Start,End,Date,Behavior,Subject,Behavior,Start (s),Stop (s)\n"
    "one,1,2,3,calm,Zoé,eat,2,6.5\none,1,2,3,calm,Zoé,lie down,10,15\n",
    "ELAN": "acts\t\t00:00:02.000\t2.0\t00:00:06.500\t6.5\t00:00:04.500\t4.5\teat\n"
    "acts\t\t00:00:10.000\t10.0\t00:00:15.000\t15.0\t00:00:05.000\t5.0\tlie down\n",
    "ELAN in milliseconds": '"#file:///a.eaf -- Friday"\n\nacts\tZoé\t2000\t6500\teat\ta.eaf\n'
    "acts\tZoé\t10000\t15000\tlie down\ta.eaf\n",
    "ELAN with a header": "Begin Time - ss.msec,End Time - ss.msec,acts\n2.0,6.5,eat\n10.0,15.0,lie down\n",
    "BORIS with its columns moved": "Time,Behavior type,Behavior,Subject,Label,Observation id\n"
    + "".join(f"{t},{s},{b},Zoé,red,one\n" for t, b, s in EVENTS),
    "ELAN without participants": "acts,2.0,6.5,4.5,eat\nacts,10.0,15.0,5.0,lie down\n",
    "ELAN with a column for the tier": "Begin Time - hh:mm:ss.ms\tEnd Time - hh:mm:ss.ms\tDuration - msec\tacts\tFile\n"
    "00:00:02.000\t00:00:06.500\t4500\teat\ta\n00:00:10.000\t00:00:15.000\t5000\tlie down\ta\n",
    "decimal commas": "Behaviour;Begin;End\neat;2,0;6,5\n;;\nlie down;10,0;15,0\nTotal;12,0;21,5\n",
    "milliseconds": "start_ms,end_ms,activity\n2000,6500,eat\n10000,15000,lie down\n",
    "durations": "onset,duration,behavior\n2,4.5,eat\n10,5,lie down\n",
    "durations in the starts' unit": "onset_ms,duration,behavior\n2000,4500,eat\n10000,5000,lie down\n",
    "thousands points": "start_ms;end_ms;label\n2.000;6.500;eat\n10.000;15.000;lie down\n50,5;50,5;bleat\n",
    "a variable of the user's": "Observation id,start time,Behavior,Start (s),Stop (s)\n"
    "one,9,eat,2,6.5\none,9,lie down,10,15\n",
    "two dates and two times": "Start date,Start time,End date,End time,label\n"
    "2024-05-17,10:00:02,2024-05-17,10:00:06.5,eat\n2024-05-17,10:00:10,2024-05-17,10:00:15,lie down\n",
    "dates": "animal,start time,end time,label\nzoé,17/05/2024 10:00:02,17/05/2024 10:00:06.5,eat\n"
    "zoé,17/05/2024 10:00:10,17/05/2024 10:00:15,lie down\n",
    "a date and times": "date,from,to,label\n2024-05-17,10:00:02,10:00:06.5,eat\n"
    "2024-05-17,10:00:10,10:00:15,lie down\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_kind_of_annotation_file_gives_the_same_labels(tmp_path, form):
    assert bouts_of(only(saved(tmp_path, {"goat.csv": DATED, "notes.txt": FORMS[form]}, RULE))) == BOUTS


@pytest.mark.parametrize("form", ["BORIS aggregated", "BORIS tabular"])
@pytest.mark.parametrize(
    "rule", ["offset = 1", "start = 2024-05-17T10:00:01", 'start = "observation date"\noffset = 1']
)
def test_the_annotations_clock_can_be_set(tmp_path, form, rule):
    recording = only(saved(tmp_path, {"goat.csv": DATED, "notes.txt": FORMS[form]}, RULE + rule))
    assert bouts_of(recording) == [(None, 30), *BOUTS[1:-1], (None, 40)]


def test_labels_of_a_track_may_be_numbers(tmp_path):
    recording = only(saved(tmp_path, {"goat.csv": GOAT, "notes.txt": "0\t5\t1\n5\t20\t2\n"}, RULE))
    assert bouts_of(recording) == [("1", 50), ("2", 150)]


def test_a_workbook_of_annotations_with_cells_of_dates_and_times(tmp_path):
    pl.read_csv(FORMS["a date and times"].replace("06.5", "06").encode(), try_parse_dates=True).write_excel(
        tmp_path / "notes.xlsx"
    )
    recording = only(saved(tmp_path, {"goat.csv": DATED}, 'sheet = "raw"\n' + RULE.replace("txt", "xlsx")))
    assert bouts_of(recording) == [(None, 20), ("eat", 40), (None, 40), *BOUTS[3:]]


def test_annotations_have_their_own_encoding(tmp_path):
    files = {"goat.csv": GOAT.write_csv().encode("cp1252"), "notes.txt": "0\t20\tkäuen\n"}
    assert bouts_of(only(saved(tmp_path, files, 'encoding = "cp1252"\n' + RULE))) == [("käuen", 200)]
    files = {"goat.csv": GOAT, "notes.txt": files["notes.txt"].encode("utf-16")}
    assert bouts_of(only(saved(tmp_path, files, RULE + 'encoding = "utf-16"'))) == [("käuen", 200)]


@pytest.mark.parametrize(
    "files",
    [
        {"goat.csv": DATED.with_columns(pl.when(pl.int_range(pl.len()) >= 10).then(pl.col(CHANNELS)))},
        {"acc.csv": DATED.drop(CHANNELS[3:]), "gyro.csv": DATED.drop(CHANNELS[:3])[10:]},
    ],
)
def test_seconds_count_from_the_files_first_row_even_if_that_is_dropped(tmp_path, files):
    assert bouts_of(only(saved(tmp_path, files | {"notes.txt": PLAIN}, RULE))) == [(None, 10), *BOUTS[1:]]


def test_times_of_day_follow_a_recording_past_midnight(tmp_path):
    files = {
        "goat.csv": GOAT.with_columns(moments("%H:%M:%S%.3f", datetime.datetime(2024, 5, 17, 23, 59, 55))),
        "notes.txt": "start,stop,label\n23:59:57,00:00:01.5,eat\n00:00:05,00:00:10,lie down\n",
    }
    assert bouts_of(only(saved(tmp_path, files, RULE))) == BOUTS


def test_local_times_are_not_laid_on_unix_times_by_guess(tmp_path):
    files = {"goat.csv": GOAT.with_columns(pl.col("time") + MORNING_SECONDS - 7200), "notes.txt": FORMS["dates"]}
    with pytest.raises(DataError, match=r"without a time zone.*offset"):
        read(saved(tmp_path, files, RULE))
    assert bouts_of(only(saved(tmp_path, files, RULE + "offset = -7200"))) == BOUTS


@pytest.mark.parametrize(("covers", "outside"), [("observation", None), ("recording", "other")])
def test_the_rest_class_fills_only_time_that_was_watched(tmp_path, covers, outside):
    rule = f'labels.rest = "other"\n{RULE}covers = "{covers}"'
    files = {"goats.csv": pl.concat([GOAT, OTHER]), "notes.txt": AGGREGATED}
    (watched, unwatched), _ = read(saved(tmp_path, files, rule))
    assert bouts_of(watched) == [(outside, 20), ("eat", 45), ("other", 35), ("lie down", 50), (outside, 50)]
    assert bouts_of(unwatched) == [(None, 200)]


@pytest.mark.parametrize("field", ["animal", "recording"])
def test_annotation_files_find_their_recordings_by_name(tmp_path, field):
    files = {"Zoé.csv": GOAT, "Bo.csv": OTHER, "notes/Zoé.txt": PLAIN, "notes/Bo.txt": "0\t20\teat\n"}
    (bo, zoe), _ = read(saved(tmp_path, files, f'[[annotations]]\nfiles = "notes/{{{field}}}.txt"'))
    assert (bouts_of(zoe), bouts_of(bo)) == (BOUTS, [("eat", 200)])


@pytest.mark.parametrize("second", [OTHER, OTHER.with_columns(animal=pl.lit("Zoé"))])
def test_annotations_that_fit_two_recordings_are_refused(tmp_path, second):
    with pytest.raises(DataError, match="could belong to"):
        read(saved(tmp_path, {"a.csv": GOAT, "b.csv": second, "notes.txt": PLAIN}, RULE))


def test_subjects_that_match_no_animal_are_named(tmp_path):
    files = {"collar-7.csv": GOAT.drop("animal"), "notes.txt": AGGREGATED}
    with pytest.raises(DataError, match=r"(?s)Annotated: Zoé.*Recorded: collar-7"):
        read(saved(tmp_path, files, RULE))
    assert bouts_of(only(saved(tmp_path, files, RULE + 'subjects = { "Zoé" = "collar-7" }'))) == BOUTS


def test_each_observation_needs_its_own_start(tmp_path):
    files = {
        "goat.csv": DATED,
        "notes.txt": "Observation id,Behavior,Start (s),Stop (s)\na,eat,2,6.5\nb,lie down,0,5\n",
    }
    with pytest.raises(DataError, match="each with its own clock"):
        read(saved(tmp_path, files, RULE))
    starts = "start = { a = 2024-05-17T10:00:00, b = 2024-05-17T10:00:10 }"
    assert bouts_of(only(saved(tmp_path, files, RULE + starts))) == BOUTS


def test_overlapping_intervals_are_dropped_if_slight_and_otherwise_need_a_decision(tmp_path):
    slight = saved(tmp_path, {"goat.csv": GOAT, "notes.txt": "0\t10.2\teat\n10\t20\tlie\n"}, RULE)
    assert bouts_of(only(slight)) == [("eat", 100), (None, 2), ("lie", 98)]
    with pytest.raises(DataError, match="multi_label = true"):
        read(saved(tmp_path, {"notes.txt": "0\t15\teat\n5\t20\tlie\n"}))
    both = only(saved(tmp_path, {}, "labels.multi_label = true\n" + RULE))
    assert bouts_of(both) == [("eat", 50), ("eat+lie", 100), ("lie", 50)]


@pytest.mark.parametrize(
    ("notes", "complaint"),
    [
        ("start,stop,label\n6,2,eat\n", "line 2.*stops before it starts"),
        ("start,stop,label\n1,2,eat\n6,,eat\n", "line 3.*lacks its start or its stop"),
        ("Time,Behavior,Status\n1,eat,START\n", "line 2.*lacks its start or its stop"),
        ("Time,Behavior,Status\n1,eat,STOP\n", "no START before it"),
        ("start,stop,label\n10:02,10:06,eat\n", "hours and minutes, or minutes and seconds"),
        ("start,stop,label\n10:00:02,10:00:06,eat\n", "times of day.*give start"),
        ("start,stop,label\n500,600,eat\n", "No annotation falls on a recording"),
        ("\t2\teat\n3\t4\tlie\n", "line 1.*lacks its start or its stop"),
        ("start,stop,label\n45429.41669,45429.41674,eat\n", 'unit = "days"'),
        ("a,b,c\n1,2,eat\n", "no columns of start, stop and label"),
    ],
)
def test_bad_annotations_are_refused_with_their_cause(tmp_path, notes, complaint):
    with pytest.raises(DataError, match=complaint):
        read(saved(tmp_path, {"goat.csv": DATED, "notes.txt": notes}, RULE))


@pytest.mark.parametrize(
    ("header", "per_second", "setting"),
    [
        ("start,stop", 1000, 'unit = "ms"'),
        ("start,stop", 30, "rate_hz = 30"),
        ("Start frame,End frame", 2, "rate_hz = 2"),
    ],
)
def test_milliseconds_and_frames_are_not_taken_for_seconds(tmp_path, header, per_second, setting):
    rows = [(0, 2, "-"), (0, 6.5, "eat"), (10, 15, "lie down")]
    notes = f"{header},label\n" + "".join(f"{a * per_second:g},{b * per_second:g},{label}\n" for a, b, label in rows)
    with pytest.raises(DataError, match=f"time = {{ {setting.split()[0]}"):
        read(saved(tmp_path, {"goat.csv": DATED, "notes.txt": notes}, RULE))
    assert bouts_of(only(saved(tmp_path, {}, f"{RULE}time = {{ {setting} }}"))) == [("eat", 65), *BOUTS[2:]]


def test_annotated_time_that_misses_the_recording_is_reported(tmp_path):
    files = {
        "goat.csv": GOAT.filter(~pl.col("time").is_between(2.95, 5.95)),
        "notes.txt": PLAIN + "18,50,walk\n60,70,run",
    }
    assert read(saved(tmp_path, files, RULE))[1].notes == [
        "Annotated time that lies outside the recordings, or in their gaps: "
        + ", ".join(f"{what} for Zoé in notes.txt" for what in ("10 s of run", "3 s of eat", "30 s of walk"))
    ]


@pytest.mark.parametrize(
    "notes",
    [
        "Zoé\t\t2.0\t6.5\teat\nZoé\t\t10.0\t15.0\tlie down\nBo\t\t0.0\t20.0\teat\n",
        "Begin Time - msec,End Time - msec,Zoé,Bo\n2000,6500,eat,\n10000,15000,lie down,\n0,20000,,eat\n",
    ],
)
def test_several_elan_tiers_need_a_meaning(tmp_path, notes):
    with pytest.raises(DataError, match=r'tiers \["Zoé", "Bo"\]'):
        read(saved(tmp_path, {"goat.csv": GOAT, "notes.txt": notes}, RULE))
    assert bouts_of(only(saved(tmp_path, {}, RULE + 'tiers = ["Zoé"]'))) == BOUTS
    (bo, zoe), _ = read(saved(tmp_path, {"bo.csv": OTHER}, RULE + 'columns = { animal = "tier" }'))
    assert (bouts_of(zoe), bouts_of(bo)) == (BOUTS, [("eat", 200)])


def test_an_elan_participant_and_label_may_be_numbers(tmp_path):
    files = {"goat.csv": GOAT.with_columns(animal=1), "notes.txt": "acts\t1\t2.0\t6.5\t4.5\t7\n"}
    assert bouts_of(only(saved(tmp_path, files, RULE))) == [(None, 20), ("7", 45), (None, 135)]


def test_an_observation_that_began_during_the_recording_is_not_laid_on_its_start(tmp_path):
    files = {"goat.csv": DATED, "notes.txt": AGGREGATED.replace("10:00:00", "10:00:03")}
    with pytest.raises(DataError, match='start = "observation date"'):
        read(saved(tmp_path, files, RULE))
    assert bouts_of(only(saved(tmp_path, {}, RULE + 'start = "observation date"')))[0] == (None, 50)
    assert bouts_of(only(saved(tmp_path, {}, RULE + 'start = "recording"'))) == BOUTS
