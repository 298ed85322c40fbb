"""Small tables with known contents, and short ways to read them back."""

import datetime

import numpy as np
import polars as pl

from aar.dataset import load_windows
from aar.dataset.audit import Audit
from aar.dataset.loading import read_recordings
from aar.dataset.sources import open_dataset
from aar.windows import Windowing

AXES = ["ax", "ay", "az"]
CHANNELS = [*AXES, "gx", "gy", "gz"]
MORNING = datetime.datetime(2024, 5, 17, 10)
MORNING_SECONDS = 1_715_940_000


def tidy(bouts=(("graze", 8), ("rest", 8)), rate=25, animal="Zoé", seed=0):
    """One animal's tidy table, from bouts given as a label and its seconds."""
    labels = [label for label, seconds in bouts for _ in range(round(seconds * rate))]
    values = np.random.default_rng(seed).normal((0, 0.6, 0.8, 0, 0, 0), (0.15,) * 3 + (20,) * 3, (len(labels), 6))
    columns = {"time": np.arange(len(labels)) / rate, "label": pl.Series(labels, dtype=pl.String)}
    table = pl.DataFrame(columns | dict(zip(CHANNELS, values.round(3).T, strict=True)))
    return table.select(pl.lit(animal).alias("animal"), pl.all())


def moments(layout=None, start=MORNING):
    """The time column as dates, or as text in `layout`."""
    moment = pl.lit(start) + pl.duration(microseconds=(pl.col("time") * 1e6).round().cast(pl.Int64))
    return (moment.dt.to_string(layout) if layout else moment).alias("time")


def saved(folder, files, description=None):
    """Write tables and texts by name, with a dataset.toml if one is given."""
    for name, content in (files | ({} if description is None else {"dataset.toml": description})).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        text = content.write_csv() if isinstance(content, pl.DataFrame) else content
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def read(data):
    audit = Audit()
    return list(read_recordings(open_dataset(data), audit)), audit


def only(data):
    (recording,), _ = read(data)
    return recording


def labels_of(recording):
    """Each sample's label, with + between those that hold at once."""
    names = [None if state is None else "+".join(sorted(state)) for state in recording.states]
    return [names[index] for index in recording.state]


def bouts_of(recording):
    """The label and the number of samples of each bout."""
    return [(run["value"], run["len"]) for run in pl.Series(labels_of(recording), dtype=pl.String).rle()]


def windows_of(data, seconds=2, **rules):
    return load_windows(data, Windowing(seconds, **rules), (data if data.is_dir() else data.parent) / ".cache")


def assert_holds(recording, table, channels=CHANNELS, tolerance=1e-5):
    assert list(recording.channels) == channels
    np.testing.assert_allclose(recording.values, table.select(channels).to_numpy(), atol=tolerance, rtol=1e-6)
    np.testing.assert_allclose(recording.time - recording.time[0], table["time"] - table["time"][0], atol=2e-3)
    assert labels_of(recording) == table["label"].to_list()
