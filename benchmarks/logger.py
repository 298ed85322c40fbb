"""Records a herd through the emulated logger, downloads it, and trains on what came back.

    python benchmarks/logger.py FOLDER [--sensor adxl362] [--animals 3] [--minutes 6]

The herd is synthetic, so the score says only that the path works.
"""

import argparse
import json
import subprocess
import time
from pathlib import Path

import numpy as np
import polars as pl

from aar.curation.simulate import simulate_herd
from aar.hardware.imus import find_sensor
from aar_firmware.build import build
from aar_firmware.logger import Logger
from aar_host.collar.download import recordings, write_recordings
from aar_host.collar.flash_log import read_log
from aar_host.collar.stimulus import read_stimulus
from aar_host.emulators.collar import emulated_hz, run_collar
from aar_host.link import open_link
from aar_host.link.frames import FrameKind


def record(logger: Logger, folder: Path, animal: str, labels: pl.Series) -> pl.DataFrame:
    """What a download wrote, with the labels of the recording that the sensor was fed."""
    sampling, out = logger.sampling, folder / f"{animal}.csv"
    windows = len(labels) // sampling.shape.steps
    stimulus = read_stimulus(folder / "herd.csv", sampling, windows, animal, emulated_hz(sampling))
    firmware = build(None, "nrf52840dk", logger.application, into=folder)
    running = run_collar(firmware, sampling, stimulus.samples, host_waits_s=len(labels) / logger.rate_hz + 5)
    with running as emulated, open_link(emulated.url) as link:
        link.request(FrameKind.LOG_READ, bytes(4), patience_s=900)  # until the cable is plugged in
        write_recordings(recordings(read_log(link), animal), out)
    fed = stimulus.windows.reshape(-1, 3) / sampling.shape.counts_per_unit
    table = pl.read_csv(out).head(len(fed))
    error = table.select(sampling.shape.channels).to_numpy() - fed
    print(
        f"{animal}: {len(table):,} samples, {1000 * np.std(error):.0f} mg from the {1000 * fed.std(0).mean():.0f} fed"
    )
    return table.with_columns(label=labels.head(len(table)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sensor", default="adxl362")
    parser.add_argument("--animals", type=int, default=3)
    parser.add_argument("--minutes", type=float, default=6)
    options = parser.parse_args()
    folder, started = options.folder, time.monotonic()
    folder.mkdir(parents=True)
    simulate_herd(folder / "herd.csv", animals=options.animals, minutes=options.minutes)
    logger = Logger(find_sensor(options.sensor))
    herd = pl.read_csv(folder / "herd.csv").partition_by("animal")
    pl.concat(record(logger, folder, own["animal"][0], own["label"]) for own in herd).write_csv(folder / "logged.csv")
    train = ["aar-train", "--data", str(folder / "logged.csv"), "--runs", str(folder / "runs"), "--json"]
    print(json.dumps(json.loads(subprocess.run(train, check=True, stdout=subprocess.PIPE).stdout))[:1500])
    print(f"{time.monotonic() - started:.0f} s")


if __name__ == "__main__":
    main()
