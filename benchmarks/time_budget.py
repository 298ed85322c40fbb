"""Adds a day's uplinks to a herd's time budget of a year: the figures of docs/time-budgets.md.

    python benchmarks/time_budget.py FOLDER [--collars 200] [--days 365]

The budget is synthetic and of version 1, whose 5-minute periods make the most rows. A year takes 2.3 GB in FOLDER.
"""

import argparse
import base64
import json
import os
import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

from aar_export.stored import open_export
from aar_export.uplink import UplinkLayout, pack

STORED = Path(__file__).parents[1] / "tests" / "stored"
START, PERIOD_S, A_DAY = int(datetime(2026, 1, 1, tzinfo=UTC).timestamp()), 300, 288
RADIO_DETAILS = {"rx_metadata": [{"gateway_ids": {"gateway_id": "barn", "eui": "0" * 16}, "rssi": -99, "snr": 3.5}] * 8}


def day_of(layout: UplinkLayout, collars: int, day: int, payloads: pl.Series) -> pl.DataFrame:
    place = np.repeat(np.arange(day * A_DAY, (day + 1) * A_DAY), collars)
    eating, seconds = place % 4096 % 200, layout.model.shape.seconds
    return pl.DataFrame({"collar": np.tile(np.arange(collars), A_DAY), "period": place}).select(
        pl.format("cow-{}", "collar").alias("collar"),
        pl.from_epoch(START + PERIOD_S * (pl.col("period") + 1)).dt.strftime("%Y-%m-%dT%H:%M:%SZ").alias("received"),
        restarts=0,
        period="period",
        event=None,
        missed_before=0,
        period_seconds=PERIOD_S,
        lost_seconds=0,
        eating_s=pl.Series(seconds * eating).round(1),
        other_s=pl.Series(PERIOD_S - seconds * eating).round(1),
        rumination_s=0,
        payload=payloads.gather(place % 4096),
    )


def decode(folder: Path, day: pl.DataFrame, title: str) -> None:
    with (folder / "day.json").open("w", encoding="utf-8") as file:
        for collar, received, payload in day.select("collar", "received", "payload").iter_rows():
            uplink = {"frm_payload": base64.b64encode(bytes.fromhex(payload[2:])).decode(), **RADIO_DETAILS}
            message = {"end_device_ids": {"device_id": collar}, "received_at": received, "uplink_message": uplink}
            print(json.dumps(message), file=file)
    command = ["aar-host", "decode", "day.json", "--model", "format-1", "--runs", "runs", "--json"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        assert process.stdout
        result, usage = json.loads(process.stdout.read()), os.wait4(process.pid, 0)[2]
    seconds = usage.ru_utime + usage.ru_stime
    print(
        f"{title}: added {result['added']:,} to {result['uplinks'] - result['added']:,} rows, with "
        f"{result['missing']} missing, in {seconds:.1f} CPU s and {usage.ru_maxrss / 1024:.0f} MB",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--collars", type=int, default=200)
    parser.add_argument("--days", type=int, default=365)
    options = parser.parse_args()
    shutil.copytree(STORED / "format-1", options.folder / "runs" / "format-1")
    layout = UplinkLayout(open_export(options.folder / "runs", "format-1").model)
    header, width = [(1, 3), (0, 2), (layout.tag, 7), (7, 8)], layout.first_count_bits
    bodies = ([(n, 12), *((count, width) for count in (0, n % 200, 250 - n % 200, 0))] for n in range(4096))
    payloads = pl.Series([f"0x{pack(header + body).hex()}" for body in bodies])
    with (options.folder / "time-budget.csv").open("wb") as file:
        for day in range(options.days):
            day_of(layout, options.collars, day, payloads).write_csv(file, include_header=not day)
    for day, title in enumerate(["With no index yet", "The next day", "The day after"], options.days):
        decode(options.folder, day_of(layout, options.collars, day, payloads), title)


if __name__ == "__main__":
    main()
