"""What each sensor's mode costs the default model in accuracy: the table of docs/sensors.md.

AAR_DATASETS=/path/to/data python benchmarks/sensors.py

Models learn from the recordings as they are, as in new_animals.py, and label held-out animals through each mode. The
one sheep's bouts are dealt into three parts, which stand in for animals.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from new_animals import SETS, fitted, load, tally

from aar.dataset import load_windows
from aar.hardware.imus import IMUS, Sensor, through_sensor
from aar.sensor import ACCELEROMETER
from aar.windows import Windowing, Windows

SHEEP, RUMINATING = "sheep", "ruminating"
SHEEP_LABELS = {
    **dict.fromkeys((RUMINATING, "ruminating_hd"), RUMINATING),
    **dict.fromkeys(("vigilance", "vigilance_down"), "still"),
    **dict.fromkeys(("walk", "fast_walk"), "walking"),
    "eating": "eating",
}
SENSORS = [Sensor(imu, mode) for imu in IMUS.values() for mode in imu.modes]


def load_sheep(scratch: Path, rate_hz: float) -> Windows:
    table = pl.read_parquet(Path(os.environ["AAR_DATASETS"]) / "herds" / "sheep.parquet")
    table = table.with_columns(label=pl.col("label").replace_strict(SHEEP_LABELS, default=None))
    bouts = table.with_columns(bout=pl.col("label").rle_id())
    part = pl.format("part-{}", pl.col("bout").rank("dense").over("label") % 3)
    bouts.with_columns(animal=part).drop("bout").sort("animal", "time").write_parquet(scratch / "sheep.parquet")
    return load_windows(scratch / "sheep.parquet", Windowing(3, rate_hz, ACCELEROMETER), scratch)


def scores(windows: Windows, seeds: list[int], behaviour: str | None) -> list[float]:
    """As recorded, and then through each sensor: the macro F1, or that of one `behaviour`."""
    rows, samples = [], windows.whole.samples
    for seed in seeds:
        held_out = fitted(windows, "collar", seed, {})
        versions = (samples, *(through_sensor(samples, windows.shape, sensor, seed=seed) for sensor in SENSORS))
        tallies = [tally(windows, held_out, version) for version in versions]
        rows.append([t.measures["f1"][windows.classes.index(behaviour)] if behaviour else t.macro_f1 for t in tallies])
    return list(np.mean(rows, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=[SHEEP, *SETS], default=[SHEEP, *SETS])
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    arguments = parser.parse_args()
    print("| Set | As recorded |", " | ".join(map(str, SENSORS)), "|")
    for name in arguments.sets:
        for rate_hz in (10, 20) if name == SHEEP else (None,):
            with tempfile.TemporaryDirectory() as scratch:
                windows = load_sheep(Path(scratch), rate_hz) if rate_hz else load(name, Path(scratch))
                first, *others = scores(windows, arguments.seeds, RUMINATING if name == SHEEP else None)
                changes = " | ".join(f"{other - first:+.3f}" for other in others)
                print(f"| {name}, {windows.shape.rate_hz:g} Hz | {first:.3f} | {changes} |", flush=True)


if __name__ == "__main__":
    main()
