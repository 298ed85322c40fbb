"""The public files in AAR_DATASETS. Expected values are read from the files here, without the product's readers."""

import csv
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from aar.curation.draft import write_draft
from aar.curation.survey import survey
from aar.dataset import load_windows
from aar.dataset.description import toml
from aar.errors import DataError
from aar.windows import Windowing
from tests.support.recordings import bouts_of, only, read, saved, tidy

COW_TASK = Path(__file__).parents[2] / "benchmarks/cow-walking.toml"


def test_the_cow_task(datasets, tmp_path):
    windows = load_windows(COW_TASK, Windowing(5), tmp_path)
    counts = dict(zip(windows.classes, np.bincount(windows.labels), strict=True))
    assert (counts, len(windows.animals)) == ({"Grazing": 1623, "Resting": 2079, "Walking": 553}, 10)
    first = np.loadtxt(min(datasets.glob("cow-walking/Grazing/*")), delimiter=",", skiprows=1, usecols=range(17, 23))
    np.testing.assert_allclose(windows.samples[0], first[:50] * ([2048 / 9.80665] * 3 + [16.384] * 3), atol=0.51)
    assert np.linalg.norm(windows.samples.mean(axis=1)[:, :3], axis=1).max() < 1.6 * 2048


def test_the_17_faulty_cow_files_are_named_and_the_shaking_cow_is_not(datasets, tmp_path):
    task = COW_TASK.read_text().split("[labels]")[0]
    saved(tmp_path, {}, re.sub("(?m)^files = .*", 'files = ["*_*_1319_*", "*_Shaking_*"]', task))
    with pytest.raises(DataError, match=r"reads 7\.[67]\d? g in 17 files") as refusal:
        read(tmp_path)
    faulty = {path.name for path in datasets.glob("cow-walking/*/*_1319_20240517_*")}
    assert set(re.findall(r"\w+\.csv", str(refusal.value))) == faulty
    assert "accelerometer = 0.125" in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "layout", "rate_hz", "first_time"),
    [
        ("msr145.csv", {"delimiter": ";", "skiprows": 10, "usecols": (1, 2, 3)}, 1, "2015-10-19T10:00:00.049"),
        ("geneactiv.csv", {"skiprows": 100, "usecols": (1, 2, 3)}, 100, "2011-10-09T10:25:02.500"),
        ("actigraph-raw.csv", {"skiprows": 11}, 100, "2019-09-17T18:40:00.000"),
        ("axivity-ax3.csv", {"usecols": (1, 2, 3)}, 100, "2019-02-26T10:55:06.000Z"),
        ("axivity-ax6.csv", {"usecols": range(1, 7)}, 100, "2019-12-23T21:04:06.690"),
        ("metamotion-accelerometer.csv", {"skiprows": 1, "usecols": (3, 4, 5)}, 12.5, "2019-01-11T15:10:08.431Z"),
        ("metamotion-gyroscope.csv", {"skiprows": 1, "usecols": (3, 4, 5)}, 25, "2019-01-11T15:10:08.351Z"),
    ],
)
def test_logger_files_load_without_a_description(datasets, name, layout, rate_hz, first_time):
    recording = only(path := datasets / "logger-files" / name)
    np.testing.assert_allclose(recording.values, np.loadtxt(path, **{"delimiter": ","} | layout), atol=1e-5)
    assert recording.rate_hz == pytest.approx(rate_hz, rel=0.01)
    assert recording.clock.written(recording.time[0]) == first_time


def test_the_two_metamotion_files_are_one_recording(datasets, tmp_path):
    recording = only(saved(tmp_path, {}, f'folder = {toml(str(datasets / "logger-files"))}\nfiles = "metamotion-*"'))
    assert (recording.animal, recording.values.shape) == ("metamotion", (206, 6))
    turning = np.loadtxt(
        datasets / "logger-files/metamotion-gyroscope.csv", delimiter=",", skiprows=3, usecols=(3, 4, 5)
    )
    assert np.corrcoef(recording.values[:, 3:].ravel(), turning[::2].ravel())[0, 1] > 0.97


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("boris-aggregated.tsv", {"subject1": 10.525 + 13.25, "subject2": 5.85 + 2.975}),
        ("boris-tabular.csv", {"subject1": 4.45 + 6.3 + 6.125, "subject2": 7.675}),
    ],
)
def test_boris_exports(datasets, tmp_path, name, expected):
    shutil.copy(datasets / "annotation-files" / name, tmp_path)
    files = {f"{animal}.csv": tidy([(None, 330)], animal=animal, seed=n) for n, animal in enumerate(expected)}
    found = survey(saved(tmp_path, files, f'[[annotations]]\nfiles = "{name}"'), Windowing())
    assert {animal: labels["s"] for animal, labels in found.labelled.items()} == pytest.approx(expected, abs=0.08)


def test_audacity_labels(datasets, tmp_path):
    path = Path(shutil.copy(datasets / "annotation-files/audacity-labels.txt", tmp_path))
    expected = {}
    for start, stop, label in csv.reader(path.read_text().splitlines(), delimiter="\t"):
        expected[label] = expected.get(label, 0) + float(stop) - float(start)
    saved(
        tmp_path,
        {"bird.csv": tidy([(None, 35)], rate=200)},
        f'labels.multi_label = true\n[[annotations]]\nfiles = "{path.name}"',
    )
    assert survey(tmp_path, Windowing()).labels == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(("name", "samples", "rate_hz"), [("axivity.cwa", 2400, 98.9), ("geneactiv.bin", 1450, 85.7)])
def test_the_loggers_own_files(datasets, name, samples, rate_hz):
    recording = only(datasets / "logger-files" / name)
    assert (len(recording), len(recording.segments), round(recording.rate_hz, 1)) == (samples, 1, rate_hz)
    if name == "axivity.cwa":
        exported = np.loadtxt(datasets / "logger-files/axivity-ax3.csv", delimiter=",")
        np.testing.assert_allclose(recording.values[:20], exported[:20, 1:])  # the export is resampled to 100 Hz


def with_lines(datasets, folder, name, lines):
    """A copy of a faulty input, with more lines in its dataset.toml."""
    for path in (datasets / "faults" / name).rglob("*.*"):
        saved(folder, {path.relative_to(datasets / "faults" / name): path.read_bytes()})
    with (folder / "dataset.toml").open("a") as file:
        file.write(lines)
    return folder


@pytest.mark.parametrize(
    ("name", "labels", "said"),
    [
        ("annotation-outside", {"grazing": 30}, "outside the recordings, or in their gaps: 3600 s of lying"),
        ("boris-variables", {"grazing": 18, "walking": 40}, ""),
        ("elan", {"grazing": 20, "walking": 30}, ""),
        ("cut-last-row.csv", {"grazing": 20}, "Dropped 1 samples, a half-written last row"),
        ("excel-unicode.txt", {"Wiederkäuen": 20}, ""),
        ("excel-western.csv", {"Wiederkäuen": 20}, ""),
        ("activity-flag.tsv", {}, "Activity"),
    ],
)
def test_faulty_inputs_give_the_right_labels(datasets, name, labels, said):
    found = survey(datasets / "faults" / name, Windowing())
    assert (found.labels, said in "\n".join(found.audit.lines)) == (labels, True)


@pytest.mark.parametrize(
    "name",
    ["date-holds-a-time.csv", "compact-times", "zone-name.csv", "header-longer-than-rows.csv", "missing-as-999.csv"],
)
def test_faulty_inputs_give_the_right_samples(datasets, name):
    recording = only(datasets / "faults" / name)
    assert (len(recording), recording.rate_hz) == (200, pytest.approx(10))
    assert abs(recording.values - (0, 0, 1)).max() < 0.4


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("annotations-in-ms", 'unit = "ms"'),
        ("autumn-clock", "zone"),
        ("row-counter.csv", "rate_hz"),
        ("bursts", "zero"),
    ],
)
def test_faulty_inputs_that_cannot_be_settled_stop(datasets, name, cause):
    with pytest.raises(DataError, match=cause):
        read(datasets / "faults" / name)


def test_faulty_inputs_once_they_are_described(datasets, tmp_path):
    in_ms = with_lines(datasets, tmp_path / "ms", "annotations-in-ms", 'time = { unit = "ms" }')
    assert survey(in_ms, Windowing()).labels == {"grazing": 12, "lying": 28, "walking": 20}
    autumn = with_lines(datasets, tmp_path / "autumn", "autumn-clock", 'repeated_hour = "first"\n[time]\nzone = "CET"')
    assert survey(autumn, Windowing()).labels == {"grazing": 120}
    bursts = only(with_lines(datasets, tmp_path / "bursts", "bursts", "units = { zero = 2048, counts_per_g = 1024 }"))
    assert ([part.stop - part.start for part in bursts.segments], round(bursts.rate_hz, 3)) == ([40] * 10, 10.54)


def test_faulty_inputs_keep_their_order_and_their_animals(datasets, tmp_path):
    assert [label for label, _ in bouts_of(only(datasets / "faults/gap-at-midnight.csv"))] == ["grazing", "lying"]
    assert len(survey(datasets / "faults/movebank.csv", Windowing()).seconds) == 3
    (with_lines(datasets, tmp_path, "two-word-labels", "") / "dataset.toml").unlink()
    draft = write_draft(tmp_path).read_text().replace("# files", "files", 1)
    found = survey(saved(tmp_path, {}, draft), Windowing())
    assert (sorted(found.seconds), list(found.labels)) == (["21", "22"], ["active mount", "head nodding", "walking"])
