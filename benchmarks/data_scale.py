"""Time and memory from synthetic recordings to cached windows, and of training on those.

python benchmarks/data_scale.py [--days 10] [--scratch DIR]

Exits with 1 if a target is missed.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import polars as pl

from aar.curation.simulate import simulate_herd

SECONDS_FOR_A_DAY = 3.0
MAX_MEGABYTES = 1500

# Each case has a process of its own, so that its peak memory is its own and its time includes the imports.
LOAD = """
import json, sys, time
from pathlib import Path
from aar.curation.metrics import metrics
from aar.dataset import load_windows
from aar.windows import Windowing
data, cache, rate_hz = sys.argv[1:]
windows = load_windows(data, Windowing(rate_hz=float(rate_hz) or None), cache) if cache else metrics(data)
status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
print(json.dumps([len(windows), time.process_time(), int(status["VmHWM"].split()[0]) / 1000]))
"""
TRAIN = """
import sys, time
from pathlib import Path
from aar.dataset import load_windows
from aar.windows import Windowing
from aar_train.settings import Settings
from aar_train.training import train
cache = Path(sys.argv[2])
windows = load_windows(Path(sys.argv[1]), Windowing(), cache)
train(windows, Settings("collar", epochs=1), "none", cache.parent / "runs", force=True)
print(len(windows), time.process_time())
"""


def measure(case: str, data: Path, cache: Path | None, rate_hz: float = 0) -> tuple[float, float]:
    """Print a row of the table, and return the CPU seconds and the peak megabytes. With no cache: of `metrics`."""
    began = time.perf_counter()
    command = [sys.executable, "-c", LOAD, str(data), str(cache or ""), str(rate_hz)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    windows, cpu, megabytes = json.loads(done.stdout)
    print_row(case, windows, cpu, began, megabytes)
    return cpu, megabytes


def measure_training(case: str, data: Path, cache: Path) -> float:
    """The peak of anonymous memory, which leaves out the mapped cache. Linux keeps no such peak, so it is sampled."""
    began, megabytes = time.perf_counter(), 0.0
    with subprocess.Popen([sys.executable, "-c", TRAIN, data, cache], stdout=subprocess.PIPE, text=True) as training:
        while training.poll() is None:
            if found := re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{training.pid}/status").read_text()):
                megabytes = max(megabytes, int(found[1]) / 1000)
            time.sleep(0.02)
        said = training.communicate()[0]
    if training.returncode:
        sys.exit("Training failed.")
    windows, cpu = said.split()
    print_row(case, int(windows), float(cpu), began, megabytes)
    return megabytes


def print_row(case: str, windows: int, cpu: float, began: float, megabytes: float) -> None:
    print(f"| {case} | {windows:,} | {cpu:.1f} | {time.perf_counter() - began:.1f} | {megabytes:.0f} |", flush=True)


def write_days(day: pl.DataFrame, days: int, folder: Path) -> None:
    """One file for each animal-day. They differ by a small offset, or they would be refused as copies."""
    folder.mkdir()
    for number in range(days):
        animal = pl.lit(f"synthetic-goat-{number}")
        other = day.with_columns(animal=animal, ax=pl.col("ax") + number / 1000)
        other.write_csv(folder / f"{number:03}.csv", float_precision=4)


def join_files(folder: Path, joined: Path) -> None:
    with joined.open("wb") as target:
        for number, path in enumerate(sorted(folder.iterdir())):
            with path.open("rb") as source:
                if number:
                    source.readline()
                shutil.copyfileobj(source, target)
            path.unlink()


def run(days: int, scratch: Path) -> bool:
    cache = scratch / "cache"
    simulate_herd(scratch / "day.csv", animals=1, minutes=24 * 60)
    day = pl.read_csv(scratch / "day.csv")
    day.write_parquet(scratch / "day.parquet")
    sparse = pl.when(pl.col("time") % (8 * 3600) < 300).then("label")
    day.with_columns(sparse).write_csv(scratch / "sparse.csv", float_precision=4)
    moments = pl.from_epoch((pl.col("time") * 1000).round().cast(pl.Int64) + 1_715_904_000_000, "ms")
    day.with_columns(time=moments).write_csv(scratch / "iso.csv", float_precision=4)
    german: dict[str, Any] = {"separator": ";", "decimal_comma": True, "datetime_format": "%d.%m.%Y %H:%M:%S%.3f"}
    day.with_columns(time=moments).write_csv(scratch / "german.csv", float_precision=4, **german)
    write_days(day, days, scratch / "days")

    print("| Case | Windows | CPU s | Wall s | Peak MB |\n|---|---|---|---|---|")
    one, _ = measure("One animal-day, tidy CSV", scratch / "day.csv", cache)
    measure("The same, from the cache", scratch / "day.csv", cache)
    measure("The same, resampled to 10 Hz", scratch / "day.csv", cache, 10)
    measure("The same, to ODBA, VeDBA, pitch and roll", scratch / "day.csv", None)
    measure("One animal-day, of which 15 minutes are labelled", scratch / "sparse.csv", cache)
    measure("One animal-day, ISO times", scratch / "iso.csv", cache)
    measure("One animal-day, day-first dates and decimal commas", scratch / "german.csv", cache)
    measure("One animal-day, Parquet", scratch / "day.parquet", cache)
    many = [measure(f"{days} animal-days, a file each", scratch / "days", cache)]
    join_files(scratch / "days", scratch / "days.csv")
    many.append(measure(f"{days} animal-days in one file", scratch / "days.csv", cache))
    measure_training("Training the default model for one epoch on one animal-day", scratch / "day.csv", cache)
    training = measure_training(f"The same on {days} animal-days", scratch / "days.csv", cache)
    linear = all(cpu < 1.25 * days * one for cpu, _ in many)
    return one < SECONDS_FOR_A_DAY and linear and max(training, *(peak for _, peak in many)) < MAX_MEGABYTES


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=10)
    parser.add_argument("--scratch", type=Path, help="needs about 0.25 GB for each day")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
        sys.exit(0 if run(options.days, Path(folder)) else "A target was missed.")
