"""Each command, and the Python call behind it, on a small and a large synthetic herd."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path

import polars as pl
from commands import wait_for
from costs import table

from aar.curation.draft import write_draft
from aar.curation.simulate import simulate_herd
from aar.curation.survey import survey
from aar.curation.tidy import write_tidy
from aar.dataset import load_windows
from aar.windows import Windowing
from aar_export.export import Request, export_run
from aar_export.stored import open_export
from aar_firmware.build import build
from aar_host.bench import bench
from aar_host.collar.replay import replay
from aar_host.predict.predict import predict
from aar_train.labeller.labelling import Rules, label
from aar_train.labeller.stages import teach
from aar_train.refit import refit
from aar_train.runs import open_run
from aar_train.settings import Settings
from aar_train.study.grid import make_study
from aar_train.study.study import run_study
from aar_train.training import train

HERDS = ((4, 10), (8, 100))  # goats, and minutes of each
BOARD = "mps2-an386"
RUNS, HERD, RAW = Path("runs"), Path("farm/herd.csv"), Path("raw.parquet")
CACHE = RUNS / ".cache"


def steps(animals: int, minutes: int) -> dict[str, Callable[[], object]]:
    """In an order in which each finds what it needs."""

    def windows():
        return load_windows(HERD, Windowing(), CACHE)

    def export():
        return open_export(RUNS, "collar")

    study = make_study({"model": "collar", "cv": "grouped"})
    return {
        f"aar-data simulate {HERD} --animals {animals} --minutes {minutes}": lambda: simulate_herd(
            HERD, animals, minutes
        ),
        "aar-data init farm": lambda: write_draft(HERD.parent),
        f"aar-data inspect {HERD}": lambda: survey(HERD, Windowing()),
        f"aar-data convert {HERD} tidy.parquet": lambda: write_tidy(HERD, Path("tidy.parquet")),
        f"aar-train --model collar --data {HERD}": lambda: train(windows(), Settings("collar")),
        f"aar-train --model a --data {HERD}": lambda: train(windows(), Settings("a")),
        f"aar-train refit --model a --data {HERD} --name again": lambda: refit(open_run(RUNS, "a"), windows(), "again"),
        f"aar-train study --model collar --cv grouped --data {HERD}": lambda: run_study(study, HERD),
        f"aar-train label --labelled {HERD} --data {RAW} --rest other --epochs 1": lambda: label(
            teach(windows(), "other", Settings("e", epochs=1)), RAW, Path("labels"), Rules()
        ),
        "aar-export --model collar --int8": lambda: export_run(RUNS, "collar", Request()),
        "aar-export --model a --int8": lambda: export_run(RUNS, "a", Request()),
        f"aar-firmware build --model collar --board {BOARD}": lambda: build(export(), BOARD),
        f"aar-host bench --model collar --board {BOARD} --windows 100": lambda: bench(export(), BOARD, 100),
        f"aar-host replay --model collar --data {HERD}": lambda: replay(export(), HERD),
        f"aar-host predict --model collar --data {RAW}": lambda: predict(export(), RAW, Path("predictions"), CACHE),
    }


def timed(animals: int, minutes: int, as_commands: bool) -> Iterator[float]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for command, call in steps(animals, minutes).items():
            if str(RAW) in command and not RAW.exists():
                pl.read_parquet("tidy.parquet").drop("label").write_parquet(RAW)
            started = time.perf_counter()
            wait_for(command, folder) if as_commands else call()
            yield time.perf_counter() - started


def herds_table() -> str:
    columns = [
        [f"{seconds:.1f}" for seconds in timed(*herd, as_commands)] for herd in HERDS for as_commands in (True, False)
    ]
    names = (f"`{command.partition(' --animals')[0]}`" for command in steps(*HERDS[0]))
    return table(("Command", "Small", "Small, Python", "Large", "Large, Python"), zip(names, *columns, strict=True))
