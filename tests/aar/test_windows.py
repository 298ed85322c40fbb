import os
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from aar import dataset
from aar.dataset import labelled, timed_windows
from aar.dataset.description import read_description
from aar.errors import DataError
from aar.sensor import WindowShape
from aar.windows import Windowing
from tests.support.recordings import (
    AXES,
    CHANNELS,
    MORNING_SECONDS,
    bouts_of,
    moments,
    only,
    read,
    saved,
    tidy,
    windows_of,
)


def names(windows):
    return [windows.classes[label] for label in windows.labels]


def test_windows_are_counts_that_span_neither_a_gap_nor_two_labels(tmp_path):
    table = tidy([("rest", 5), ("graze", 8)]).filter(~pl.col("time").is_between(8, 8.5))
    windows = windows_of(saved(tmp_path, {"goat.csv": table}))
    assert (windows.shape, windows.samples.dtype) == (WindowShape(25, 50, tuple(CHANNELS)), np.int16)
    assert (names(windows), windows.start.tolist()) == (["rest"] * 2 + ["graze"] * 3, [0, 50, 125, 200, 250])
    counts = table.select(CHANNELS).to_numpy() * windows.shape.counts_per_unit
    np.testing.assert_allclose(windows.samples, [counts[at : at + 50] for at in windows.start], atol=0.501)
    assert not windows.synthetic


def test_readings_beyond_full_scale_saturate(tmp_path, capsys):
    table = tidy()
    windows = windows_of(saved(tmp_path, {"goat.csv": table.with_columns(table["ax"].scatter([3, 4], [20, -20]))}))
    assert windows.samples[0, 3:5, 0].tolist() == [32767, -32768]
    assert "beyond 16 g" in capsys.readouterr().err


def test_starts_are_close_exactly_where_windows_share_samples(tmp_path):
    files = {f"{n}.csv": tidy([("graze", 5), ("rest", 4)], animal=f"goat {n % 2}", seed=n) for n in range(3)}
    windows = windows_of(saved(tmp_path, files), overlap=0.75)
    rows = [{sample.tobytes() for sample in window} for window in windows.samples]
    shared = [[bool(one & other) for other in rows] for one in rows]
    np.testing.assert_array_equal(shared, abs(windows.start[:, None] - windows.start) < 50)
    assert len(windows) == 3 * (7 + 5)


def test_a_file_without_the_middle_class_keeps_its_labels(tmp_path):
    files = {"1.csv": tidy([("c", 2), ("a", 2)]), "2.csv": tidy([("b", 2), ("C", 2)], animal="Bo", seed=1)}
    windows = windows_of(saved(tmp_path, files))
    assert (windows.classes, names(windows)) == (("a", "b", "c"), ["c", "a", "b", "c"])
    assert [windows.animals[index] for index in windows.animal] == ["Zoé", "Zoé", "Bo", "Bo"]


def test_a_bout_shorter_than_the_window_is_reported_on_every_load(tmp_path, capsys):
    saved(tmp_path, {"goat.csv": tidy([("rest", 10), ("sneeze", 2), ("graze", 10)])})
    for _ in range(2):
        assert windows_of(tmp_path, 10).classes == ("graze", "rest")
        said = capsys.readouterr().err
        assert "50 samples, bouts shorter than the 10 s window" in said
        assert "Labels without a single window: sneeze" in said


def test_the_map_the_marker_and_the_rest_class(tmp_path):
    table = tidy([(label, 1) for label in ("Standing", "BLN", None, "graze", "lick", "junk")])
    rules = '[labels]\nmap = { standing = "lie", junk = "" }\nkeep = ["lie", "graze", "fly"]\nunlabelled = "BLN"\n'
    (recording,), audit = read(saved(tmp_path, {"goat.csv": table}, rules))
    assert bouts_of(recording) == [("lie", 25), (None, 50), ("graze", 25), (None, 50)]
    assert audit.notes == ["[labels] names labels that no recording has: fly"]
    with_rest = only(saved(tmp_path, {}, rules + 'rest = "other"'))
    assert [label for label, _ in bouts_of(with_rest)] == ["lie", None, "other", "graze", "other", None]


def test_a_file_without_labels_does_not_become_the_rest_class(tmp_path):
    assert bouts_of(only(saved(tmp_path, {"goat.csv": tidy().drop("label")}, 'labels.rest = "other"'))) == [(None, 400)]


@pytest.mark.parametrize(("rest", "expected"), [("", "aaacc"), ('labels.rest = "c"', "aaaccc")])
def test_short_bouts_are_dropped_or_join_the_rest_class(tmp_path, rest, expected):
    saved(tmp_path, {"goat.csv": tidy([("a", 6), ("b", 2), ("c", 4)])}, f"windows.shortest_bout = 4\n{rest}")
    assert "".join(names(windows_of(tmp_path))) == expected
    assert "b" in windows_of(tmp_path, shortest_bout=0).classes


def test_a_majority_window_takes_the_label_that_fills_more_than_half(tmp_path):
    saved(tmp_path, {"goat.csv": tidy([("a", 3.2), ("b", 1.8), ("c", 3)])})
    windows = windows_of(tmp_path, majority=True)
    assert (names(windows), windows.start.tolist()) == (["a", "a", "c"], [0, 50, 150])


def test_labels_that_hold_at_once_give_a_mask_of_those_above_half(tmp_path):
    table = tidy([(None, 8)]).with_columns(lying=pl.col("time") < 3.2, chewing=pl.col("time").is_between(0.99, 5.5))
    windows = windows_of(saved(tmp_path, {"goat.csv": table}, 'columns.label = ["lying", "chewing"]'))
    assert (windows.multi_label, windows.classes) == (True, ("chewing", "lying"))
    assert windows.labels.tolist() == [0b10, 0b11, 0b01, 0]


def test_balancing_thins_only_what_is_trained_on(tmp_path):
    saved(tmp_path, {"goat.csv": tidy([("a", 20), ("b", 6), ("c", 2)])}, "windows.balance = true")
    balanced, plain, some = windows_of(tmp_path), windows_of(tmp_path, balance=False), np.arange(2, 12)
    assert names(balanced) == names(plain) == list("aaaaaaaaaabbbc")
    assert plain.to_train_on(some, 0).tolist() == some.tolist()
    kept = balanced.to_train_on(some, 0)
    assert ([names(plain)[index] for index in kept], set(kept) < set(some)) == (list("aabb"), True)


def test_an_animal_is_one_however_its_number_is_typed(tmp_path):
    written = ["Cow_07", "cow 7", "COW7", "cow 70", "1.05", "1.5", "017"]
    files = {f"{n}.csv": tidy(animal=animal, seed=n) for n, animal in enumerate(written)}
    recordings, audit = read(saved(tmp_path, files, 'exclude_animals = [17, "Bo"]'))
    assert [each.animal for each in recordings] == ["Cow_07"] * 3 + ["cow 70", "1.05", "1.5"]
    assert "exclude_animals names animals that no file has: Bo" in audit.notes


def test_files_that_differ_need_a_common_rate_and_common_channels(tmp_path):
    saved(tmp_path, {"a.csv": tidy(), "b.csv": tidy(rate=50, animal="Bo", seed=1).drop(CHANNELS[3:])})
    with pytest.raises(DataError, match="--rate"):
        windows_of(tmp_path)
    with pytest.raises(DataError, match="--channels"):
        windows_of(tmp_path, rate_hz=25)
    assert windows_of(tmp_path, rate_hz=25, channels=("az", "ax")).samples.shape == (16, 50, 2)


def test_the_cache_is_mapped_reused_and_rebuilt_when_an_input_changes(tmp_path, monkeypatch):
    text = tidy().write_csv()
    first = windows_of(saved(tmp_path, {"goat.csv": text}))
    assert isinstance(first.samples.base, np.memmap)
    with monkeypatch.context() as patch:
        patch.delattr(labelled, "read_recordings")
        np.testing.assert_array_equal(windows_of(tmp_path).samples, first.samples)

    before = (tmp_path / "goat.csv").stat()
    saved(tmp_path, {"goat.csv": text.replace("rest", "walk")})
    os.utime(tmp_path / "goat.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert windows_of(tmp_path).classes == ("graze", "walk")
    assert windows_of(saved(tmp_path, {}, 'labels.map = { walk = "move" }')).classes == ("graze", "move")
    assert windows_of(saved(tmp_path, {"more.csv": tidy(animal="Bo", seed=1)})).animals == ("Bo", "Zoé")
    assert len(list(tmp_path.glob(".cache/windows-*"))) == 1


@pytest.mark.parametrize("part", ["samples.int16", "timeline.int16", "timeline-labels.int32", "index.npz"])
@pytest.mark.parametrize("damage", [lambda held: held[:40], lambda held: held[:300] + b"damage" + held[306:]])
def test_a_damaged_cache_is_rebuilt(tmp_path, part, damage):
    expected = windows_of(saved(tmp_path, {"goat.csv": tidy()})).samples.copy()
    (path,) = tmp_path.glob(f".cache/*/{part}")
    path.write_bytes(damage(path.read_bytes()))
    np.testing.assert_array_equal(windows_of(tmp_path).samples, expected)
    assert not path.exists()


def test_timed_windows_cover_unlabelled_time_and_carry_the_clock(tmp_path):
    table = tidy([("graze", 3.2), (None, 5)], rate=50).with_columns(moments())
    (batch,) = timed_windows(saved(tmp_path, {"goat.csv": table}), WindowShape(25, 50, tuple(AXES)))
    assert (batch.animal, batch.samples.shape, batch.clock.dated) == ("Zoé", (4, 50, 3), True)
    np.testing.assert_allclose(batch.time - MORNING_SECONDS, [0, 2, 4, 6], atol=1e-3)
    assert batch.labels == [{"graze"}, {"graze"}, None, None]


def test_timed_windows_of_a_recording_without_labels(tmp_path):
    (batch,) = timed_windows(saved(tmp_path, {"goat.csv": tidy().drop("label")}), WindowShape(25, 200, tuple(AXES)))
    assert batch.labels == [None, None]


@pytest.mark.parametrize(
    ("table", "seconds", "complaint"),
    [
        (tidy().drop("label"), 2, "No sample has a label"),
        (tidy(), 60, "No bout is as long as a window"),
        (tidy(), 0.01, "has 0 samples"),
        (tidy().with_columns(label="time"), 2, "more than 255 classes"),
    ],
)
def test_data_that_gives_no_windows_says_why(tmp_path, table, seconds, complaint):
    with pytest.raises(DataError, match=complaint):
        windows_of(saved(tmp_path, {"goat.csv": table}), seconds)


@pytest.mark.parametrize(
    "rules", [{"seconds": 0}, {"seconds": float("nan")}, {"rate_hz": -1}, {"overlap": 50}, {"channels": ("ax", "q")}]
)
def test_impossible_rules_are_refused(rules):
    with pytest.raises(DataError):
        Windowing(**rules)


@pytest.mark.parametrize(
    ("description", "complaint"),
    [
        ("[units]\nacelerometer = 'g'", "use accelerometer"),
        ("[units]\naccelerometer = 'furlongs'", "units.accelerometer: 'furlongs' is not one of"),
        ("[time]\nexclude = ['a']", "top of the file"),
        ("files = “a.csv”", "line 1.*straight quotes"),
        ("[[rescale]]\nfiles = 'typo*'\naccelerometer = 2", r"matches 'typo\*'"),
        ("[[rescale]]\nfiles = '*'\naccelerometer = 0", "rescale.accelerometer.*greater than 0"),
        ("columns.ax = 'surge'", "no columns 'surge'. Its columns are animal, time"),
        ("folder = '$NO_SUCH_PLACE/cows'", "NO_SUCH_PLACE is not set"),
    ],
)
def test_a_bad_description_is_refused_with_its_cause(tmp_path, description, complaint):
    with pytest.raises(DataError, match=complaint):
        read(saved(tmp_path, {"goat.csv": tidy()}, description))


def test_the_path_names_animal_and_label_and_stray_files_are_left_alone(tmp_path):
    files = {
        "graze/cow 7_a.csv": tidy().drop("animal", "label"),
        "graze/._cow 7_a.csv": b"\0\5",
        "trial/cow 7_b.csv": "not a table",
        "summary.csv": "a,b,c",
    }
    (recording,), audit = read(saved(tmp_path, files, "files = '{label}\\{animal}_*.CSV'\nexclude = 'trial/*'"))
    assert (recording.animal, bouts_of(recording)) == ("cow 7", [("graze", 400)])
    assert audit.notes[0].endswith("summary.csv")


def test_files_count_as_animals_only_where_their_names_or_a_pattern_say_so(tmp_path):
    def folder(name, stems, description=None):
        files = {f"{stem}.csv": tidy(seed=seed).drop("animal") for seed, stem in enumerate(stems)}
        return dataset.load_windows(saved(tmp_path / name, files, description), Windowing(2), tmp_path / "cache")

    assert folder("cows", ["Cow1", "Cow2"]).animals == ("Cow1", "Cow2")
    assert folder("names", ["bella", "dot"], 'files = "{animal}.*"').animals == ("bella", "dot")
    with pytest.raises(DataError, match="which animal"):
        folder("days", ["cow1_monday", "cow1_tuesday"])


@pytest.mark.parametrize("page", ["dataset-toml.md", "annotations.md"])
def test_the_manuals_descriptions_are_valid(tmp_path, page):
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    examples = re.findall(r"```toml\n(.*?)```", text, re.DOTALL)
    assert examples
    for example in examples:
        assert read_description(saved(tmp_path, {}, example) / "dataset.toml").model_fields_set
