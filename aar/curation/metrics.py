"""How much an animal moves and how it is tilted, for each epoch. No labels or model are needed."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from aar.arrays import Array
from aar.clocks import DAY
from aar.dataset.audit import Audit
from aar.dataset.loading import read_recordings
from aar.dataset.recording import Recording, changes, runs
from aar.dataset.sources import Data, open_dataset
from aar.dataset.timed import in_order_of_time
from aar.errors import DataError
from aar.sensor import ACCELEROMETER

MIN_SMOOTHED_SAMPLES = 3
_SUMS = ("samples", "seconds", "odba", "vedba", "surge", "sway", "heave")


@dataclass(frozen=True)
class _Rules:
    epoch: float
    smoothing: float
    axes: list[tuple[int, int]]  # the column and the sign of surge, sway and heave


def metrics(
    data: Data, epoch: float = 60.0, smoothing: float = 2.0, axes: str = "x,y,z", audit: Audit | None = None
) -> pl.DataFrame:
    """A row for each animal and epoch: the seconds recorded, mean ODBA and VeDBA in g, and pitch and roll in degrees.

    Static acceleration is the running mean over `smoothing` seconds, and dynamic acceleration is the rest. ODBA is
    the sum of the dynamic axes' sizes, and VeDBA their length. Pitch and roll are those of the epoch's mean static
    acceleration. `axes` names the logger's axes that point forward, right and up, such as "-y,x,z".
    """
    if not 0.1 <= epoch <= DAY or not 0 < smoothing <= 3600:
        raise DataError("An epoch must last 0.1 to 86,400 seconds, and the running mean more than 0 and at most 3,600.")
    rules, audit = _Rules(epoch, smoothing, _body_axes(axes)), audit or Audit()
    recordings = read_recordings(in_order_of_time(open_dataset(data)), audit)
    sums = pl.concat([_epoch_sums(recording, rules, audit) for recording in recordings]).sort(
        "animal", maintain_order=True
    )
    surge, sway, heave = map(pl.col, _SUMS[-3:])
    return (
        # An epoch may span files or pieces of one. A time that comes again after the clock was set back is another.
        sums.group_by(pl.struct("animal", "source", "start").rle_id().alias("epoch"), maintain_order=True)
        .agg(pl.col("animal", "file", "start").first(), pl.col(_SUMS).sum())
        .select(
            "animal",
            "file",
            "start",
            pl.col("seconds").round(3),
            (pl.col("odba", "vedba") / pl.col("samples")).round(5).fill_nan(None),
            pitch=pl.arctan2(surge, (sway**2 + heave**2).sqrt()).degrees().round(2),
            roll=pl.arctan2(sway, heave).degrees().round(2),
        )
    )


def _body_axes(written: str) -> list[tuple[int, int]]:
    found = re.fullmatch(r"([-+]?)a?([xyz]),([-+]?)a?([xyz]),([-+]?)a?([xyz])", written.lower().replace(" ", ""))
    if not found or len(set(found.groups()[1::2])) < 3:
        raise DataError(f"Name the axes that point forward, right and up, each once, as in x,-y,z; not {written!r}.")
    return [("xyz".index(found[at + 1]), -1 if found[at] == "-" else 1) for at in (1, 3, 5)]


def _epoch_sums(recording: Recording, rules: _Rules, audit: Audit) -> pl.DataFrame:
    if recording.channels[:3] != ACCELEROMETER:
        raise DataError(f"{recording.file} has no accelerometer.")
    epochs = np.floor(recording.time / rules.epoch + 1e-5 / rules.epoch)
    first, samples = runs(changes(epochs))
    width = round(rules.smoothing * recording.rate_hz)
    if too_slow := width < MIN_SMOOTHED_SAMPLES:
        remark = f"ODBA and VeDBA are left empty, as {rules.smoothing:g} s are under {MIN_SMOOTHED_SAMPLES} samples in"
        audit.note(remark, recording.file)
    low, high = _spans(recording, 1 if too_slow else width)
    sizes, squares, statics = np.zeros(len(recording)), np.zeros(len(recording)), []
    for column, sign in rules.axes:
        raw = recording.values[:, column]
        total = np.append(0, np.cumsum(raw, dtype=np.float64))
        static = (total[high] - total[low]) / (high - low)
        dynamic = raw - static
        sizes += abs(dynamic)
        squares += dynamic * dynamic
        statics.append(sign * np.add.reduceat(static, first))
    movement = [np.add.reduceat(each, first) * (np.nan if too_slow else 1) for each in (sizes, np.sqrt(squares))]
    return pl.DataFrame(
        {
            "animal": recording.animal,
            "file": recording.file,
            "source": "" if recording.clock.dated else recording.file,
            "start": [recording.clock.written(start) for start in (epochs[first] * rules.epoch).tolist()],
        }
        | dict(zip(_SUMS, [samples, samples / recording.rate_hz, *movement, *statics], strict=True))
    )


def _spans(recording: Recording, width: int) -> tuple[Array, Array]:
    """From and to which sample each running mean goes: centred, and cut short at a gap."""
    first, lengths = runs(recording.after_gap)
    low = np.arange(len(recording)) - width // 2
    return np.maximum(low, np.repeat(first, lengths)), np.minimum(low + width, np.repeat(first + lengths, lengths))
