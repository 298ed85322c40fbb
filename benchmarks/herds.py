"""Each command, and the Python call behind it, in CPU seconds on a synthetic herd and on one ten times its size."""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path

import polars as pl
from commands import wait_for
from costs import table

from aar.curation.draft import write_draft
from aar.curation.metrics import metrics
from aar.curation.simulate import simulate_herd
from aar.curation.survey import survey
from aar.curation.tidy import write_tidy
from aar.dataset import load_windows
from aar.windows import Windowing
from aar_deploy.deploy import deploy
from aar_deploy.request import Request as DeployRequest
from aar_export.export import Request, export_run
from aar_export.stored import open_export
from aar_firmware.build import build
from aar_host.bench import bench
from aar_host.collar.replay import replay
from aar_host.predict.evaluate import evaluate
from aar_host.predict.predict import predict
from aar_train.crossval.pools import local_cores
from aar_train.labeller.labelling import Rules, label
from aar_train.labeller.stages import teach
from aar_train.refit import refit
from aar_train.runs import open_run
from aar_train.settings import Settings
from aar_train.study.grid import make_study
from aar_train.study.study import run_study
from aar_train.training import train

HERDS = ((4, 10), (8, 50))  # goats, and minutes of each
BOARD = "mps2-an386"
RUNS, HERD, RAW = Path("runs"), Path("farm/herd.csv"), Path("raw.parquet")
CACHE, UPLINKS = RUNS / ".cache", Path("uplinks.txt")


def steps(animals: int, minutes: int) -> dict[str, Callable[[], object] | None]:
    """In an order in which each finds what it needs. Fits run in one process, and --minutes is too short to add any."""

    def windows():
        return load_windows(HERD, Windowing(), CACHE)

    def export():
        return open_export(RUNS, "collar")

    study = make_study({"model": "svm", "cv": "grouped"})
    return {
        f"aar-data simulate {HERD} --animals {animals} --minutes {minutes}": lambda: simulate_herd(
            HERD, animals, minutes
        ),
        "aar-data init farm": lambda: write_draft(HERD.parent),
        f"aar-data inspect {HERD}": lambda: survey(HERD, Windowing()),
        f"aar-data convert {HERD} tidy.parquet": lambda: write_tidy(HERD, Path("tidy.parquet")),
        f"aar-data metrics {HERD}": lambda: metrics(HERD),
        f"aar-train --model collar --data {HERD}": lambda: train(windows(), Settings("collar")),
        f"aar-train --model a --data {HERD}": lambda: train(windows(), Settings("a")),
        f"aar-train refit --model a --data {HERD} --name again": lambda: refit(open_run(RUNS, "a"), windows(), "again"),
        f"aar-train study --model svm --cv grouped --jobs 1 --data {HERD}": lambda: run_study(
            study, HERD, pool=local_cores(CACHE, 1)
        ),
        f"aar-train label --labelled {HERD} --data {RAW} --rest other --epochs 1": lambda: label(
            teach(windows(), "other", Settings("e", epochs=1)), RAW, Path("labels"), Rules()
        ),
        "aar-export --model collar --int8": lambda: export_run(RUNS, "collar", Request()),
        "aar-export --model a --int8": lambda: export_run(RUNS, "a", Request()),
        f"aar-firmware build --model collar --board {BOARD}": lambda: build(export(), BOARD),
        f"aar-firmware new project --model collar --board {BOARD}": None,
        "aar-host doctor": None,
        f"aar-host bench --model collar --board {BOARD} --windows 100": lambda: bench(export(), BOARD, 100),
        f"aar-host replay --model collar --data {HERD}": lambda: replay(export(), HERD),
        f"aar-host decode {UPLINKS} --model collar": None,
        f"aar-host predict --model collar --data {RAW}": lambda: predict(export(), RAW, Path("predictions"), CACHE),
        f"aar-host evaluate --model collar --data {HERD}": lambda: evaluate(export(), HERD, CACHE),
        f"aar-deploy --data {HERD} --board {BOARD} --minutes 0.01 --jobs 1": lambda: deploy(
            DeployRequest(HERD, BOARD, minutes=0.01, jobs=1)
        ),
    }


def cpu_seconds() -> float:
    """Of this process, and of the compilers, emulators and commands that it has waited for."""
    return sum(os.times()[:4])


def timed(animals: int, minutes: int, as_commands: bool) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for command, call in steps(animals, minutes).items():
            if str(RAW) in command and not RAW.exists():
                pl.read_parquet("tidy.parquet").drop("label").write_parquet(RAW)
            started = cpu_seconds()
            printed = wait_for(f"{command} --json", folder) if as_commands else call and call()
            seconds = f"{cpu_seconds() - started:.1f}" if as_commands or call else ""
            print(seconds, command, file=sys.stderr)
            if as_commands and "replay" in command:
                UPLINKS.write_text("\n".join(json.loads(printed)["payloads"]))
            yield seconds


def herds_table() -> str:
    columns = [list(timed(*herd, as_commands)) for herd in HERDS for as_commands in (True, False)]
    names = (f"`{command.partition(' --animals')[0]}`" for command in steps(*HERDS[0]))
    return table(("Command", "Small", "Small, Python", "Large", "Large, Python"), zip(names, *columns, strict=True))
