import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

from aar.dataset import Truth, load_windows, timed_windows, whole
from aar.dataset.reading import rows, tables
from aar.errors import DataError
from aar.sensor import WindowShape
from aar.windows import Windowing
from tests.support.recordings import CHANNELS, MORNING_SECONDS, bouts_of, moments, only, read, saved, tidy, windows_of

SHAPE = WindowShape(25, 50, tuple(CHANNELS))
TABLE = tidy([("graze", 5), (None, 2), ("sneeze", 0.4), ("rest", 5.6), ("graze", 4)])


def counts(table):
    return table.select(CHANNELS).to_numpy() * SHAPE.counts_per_unit


def assert_continuous(samples, table):
    np.testing.assert_allclose(samples.reshape(-1, 6), counts(table)[: len(table) // 50 * 50], atol=0.501)


def streamed(data, **options):
    batches = list(timed_windows(data, SHAPE, **options))
    return (np.concatenate([getattr(batch, name) for batch in batches]) for name in ("samples", "starts", "time"))


def test_the_timeline_holds_every_sample_with_its_label_and_accounts_for_the_rest(tmp_path):
    windows = windows_of(saved(tmp_path, {"goat.csv": TABLE.with_columns(moments())}))
    timeline = windows.whole
    assert_continuous(timeline.samples, TABLE)
    assert (windows.classes, timeline.classes) == (("graze", "rest"), ("graze", "rest", "sneeze"))
    assert timeline.labels.ravel().tolist() == [0] * 125 + [-1] * 60 + [1] * 140 + [0] * 75
    np.testing.assert_allclose(timeline.seconds[2:4], [[1, 0, 0], [0, 0.6, 0.4]], atol=1e-5)
    np.testing.assert_allclose(timeline.labelled[2:5], [1, 1, 2], atol=1e-5)
    np.testing.assert_allclose([*timeline.uncovered[0], *timeline.uncovered_labelled], [1, 0, 0, 1], atol=1e-4)
    assert (timeline.true_bouts.tolist(), timeline.sequences) == ([[2, 1, 1]], [slice(0, 8)])
    assert (timeline.files, timeline.written([1])) == (("goat.csv",), ["2024-05-17T10:00:02.000"])
    assert windows.recorded_hz == pytest.approx(25)


def test_a_gap_and_a_new_animal_start_a_sequence(tmp_path):
    herd = pl.concat([TABLE.filter(~pl.col("time").is_between(8.5, 8.99)), tidy(animal="Bo", seed=1)])
    timeline = windows_of(saved(tmp_path, {"herd.csv": herd})).whole
    assert timeline.sequences == [slice(0, 8), slice(8, 12), slice(12, 16)]
    assert (timeline.animal.tolist(), timeline.time[12]) == ([0] * 8 + [1] * 8, 9)
    assert timeline.true_bouts.tolist() == [[1, 1, 0], [2, 1, 1]]


@pytest.mark.parametrize("time", [moments(), pl.col("time")])
def test_files_that_follow_each_other_are_one_sequence_whatever_their_names(tmp_path, time):
    table = TABLE.with_columns(time)
    saved(tmp_path, {"31-05.csv": table[:110], "01-06.csv": table[110:130], "02-06.csv": table[130:]})
    timeline = windows_of(tmp_path).whole
    for samples, starts, times in (timeline.samples, timeline.starts, timeline.time), streamed(tmp_path):
        assert_continuous(samples, TABLE)
        assert starts.tolist() == [True] + [False] * 7
        np.testing.assert_allclose(times - times[0], np.arange(8) * 2, atol=1e-3)
    assert [timeline.files[index] for index in timeline.file] == ["31-05.csv"] * 3 + ["02-06.csv"] * 5


@pytest.mark.parametrize("overlap", [0, 0.7])
def test_the_pieces_of_a_long_file_are_one_sequence(tmp_path, monkeypatch, overlap):
    expected = list(streamed(saved(tmp_path, {"goat.csv": TABLE}), overlap=overlap))
    monkeypatch.setattr(tables, "BLOCK_CHARACTERS", 2003)
    monkeypatch.setattr(rows, "MAX_HELD_ROWS", 60)
    assert len(read(tmp_path)[0]) > 4
    for found, wanted in zip(streamed(tmp_path, overlap=overlap), expected, strict=True):
        np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize("files", ["one for each bout", "one for each label", "one"])
def test_clips_of_one_bout_are_joined_in_order_of_time_for_scoring_only(tmp_path, files):
    clips = [
        tidy([(label, seconds)], seed=n).with_columns(pl.col("time") + MORNING_SECONDS + 100 * n)
        for n, (label, seconds) in enumerate([("rest", 3), ("graze", 5), ("rest", 2.4), ("graze", 4)])
    ]
    table = pl.concat(clips)
    parts = {"one for each bout": clips[::-1], "one for each label": table.partition_by("label"), "one": [table]}[files]
    timeline = windows_of(saved(tmp_path, {f"{n}.csv": part for n, part in enumerate(parts)})).whole
    assert_continuous(timeline.samples, table)
    assert (timeline.starts.sum(), timeline.true_bouts.tolist()) == (1, [[2, 2]])
    assert list(streamed(tmp_path))[1].sum() == 4
    if files != "one for each label":
        np.testing.assert_array_equal(next(streamed(tmp_path, truth=Truth())), timeline.samples)


def test_a_logger_that_sleeps_between_bursts_starts_a_sequence_with_each(tmp_path):
    table = tidy([("rest", 3), ("graze", 3)] * 3).with_columns(pl.col("time") + pl.int_range(pl.len()) // 75 * 57)
    assert windows_of(saved(tmp_path, {"goat.csv": table})).whole.starts.tolist() == [True] * 6


def test_unlabelled_time_far_from_any_label_is_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr(whole, "CONTEXT_WINDOWS", 2)
    table = tidy([(None, 21), ("rest", 3), (None, 30), ("graze", 2), (None, 20)])
    timeline = windows_of(saved(tmp_path, {"goat.csv": table})).whole
    assert [timeline.time[part].tolist() for part in timeline.sequences] == [[*range(16, 28, 2)], [*range(50, 60, 2)]]


def test_classes_that_hold_at_once_have_a_mask_for_each_sample(tmp_path):
    table = tidy([(None, 6)]).with_columns(lying=pl.col("time") < 3, chewing=pl.col("time").is_between(0.99, 4.99))
    timeline = windows_of(saved(tmp_path, {"goat.csv": table}, 'columns.label = ["lying", "chewing"]')).whole
    assert timeline.labels.ravel()[::25].tolist() == [0b10, 0b11, 0b11, 0b01, 0b01, 0]
    np.testing.assert_allclose(np.c_[timeline.seconds, timeline.labelled], [[1, 2, 2], [2, 1, 2], [1, 0, 2]], 1e-5)


def test_windows_without_recordings_are_laid_end_to_end_without_their_overlap(tmp_path):
    table = tidy([("rest", 4), ("graze", 4), ("rest", 2)])
    timeline = replace(windows_of(saved(tmp_path, {"goat.csv": table}), overlap=0.5), timeline=None).whole
    assert_continuous(timeline.samples, table)
    assert (timeline.seconds.sum(axis=0).tolist(), timeline.true_bouts.tolist()) == ([4, 6], [[1, 2]])


def test_batches_and_their_truth_agree_with_the_timeline(tmp_path):
    timeline, truth = windows_of(saved(tmp_path, {"goat.csv": TABLE})).whole, Truth()
    (batch,) = timed_windows(tmp_path, SHAPE, truth=truth)
    assert batch.classes == timeline.classes
    np.testing.assert_array_equal(batch.seconds, timeline.seconds)
    seconds, labelled, bouts = truth.totals(["Zoé", "Bo"], ["rest", "graze"])
    np.testing.assert_allclose(np.c_[seconds, labelled, bouts], [[5.6, 9, 15, 1, 2], [0] * 5])
    assert truth.bouts().select(pl.col("start", "stop").round(3), "labels").row(1) == (7, 7.4, ["sneeze"])


def test_new_windows_are_cached_beside_old_ones_that_cannot_be_removed(tmp_path, monkeypatch):
    """As on Windows, while they are mapped."""
    monkeypatch.setattr(shutil, "rmtree", lambda *_, **__: None)
    old = windows_of(saved(tmp_path, {"goat.csv": TABLE}))
    assert windows_of(saved(tmp_path, {"goat.csv": tidy([("walk", 2)])})).classes == ("walk",)
    assert old.samples.base.filename.exists()
    assert len(list(tmp_path.glob(".cache/*/samples.int16"))) == 2


@pytest.mark.parametrize("annotated", [False, True])
def test_an_offset_moves_the_labels_of_one_animal(tmp_path, annotated):
    files = {"herd.csv": pl.concat([tidy(animal="Cow_07"), tidy(animal="Bo", seed=1)])}
    rules = '[labels.offset]\n"cow 7" = -2.0\n'
    if annotated:
        files["notes.txt"] = "animal,start,stop,label\nBo,0,8,graze\nBo,8,16,rest\ncow7,0,8,graze\ncow7,8,16,rest\n"
        rules += '[[annotations]]\nfiles = "notes.txt"'
    (cow, bo), _ = read(saved(tmp_path, files, rules))
    assert (bouts_of(cow), bouts_of(bo)) == ([("graze", 150), ("rest", 200), (None, 50)], bouts_of(only(tidy())))


def test_paths_as_text_and_frames_give_the_same_windows(tmp_path, monkeypatch):
    monkeypatch.chdir(saved(tmp_path, {"goat.csv": (table := tidy([("a", 12), (None, 1), ("b", 11)]))}, ""))
    expected, frame = load_windows("dataset.toml"), pd.DataFrame(table.with_columns(moments()).to_dict(as_series=False))
    indexed = frame.astype({"label": "category", "ax": "Float64"}).set_index("time").tz_localize("Europe/Paris")
    for data in table, table.lazy(), frame, indexed, indexed.rename_axis(None), frame.set_index(["animal", "time"]):
        windows = load_windows(data)
        assert (windows.classes, windows.animals) == (("a", "b"), ("Zoé",))
        np.testing.assert_array_equal(windows.samples, expected.samples)
    assert load_windows(indexed).whole.written([0]) == ["2024-05-17T08:00:00.000Z"]
    assert load_windows(table.with_columns(pl.col("label").replace("b", "c")), Windowing(), "runs").classes[1] == "c"
    with pytest.raises(DataError, match="not as ndarray"):
        load_windows(table.to_numpy())
