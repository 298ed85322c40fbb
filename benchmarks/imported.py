"""Public models as their authors published them: our kernels beside CMSIS-NN, on an emulated Cortex-M4.

Usage: AAR_DATASETS=... python benchmarks/imported.py [name ...]

It reads models/*.tflite. One that is not int8 is quantised on windows of herds/hapt.parquet, at the model's own rate
and in its units where those are known. Those people did not train it, so this measures quantisation and not accuracy.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from costs import cost_of, table

from aar_export.imported.inputs import Inputs
from aar_export.imported.run import import_model
from aar_export.imported.statement import Statement
from aar_export.imported.tflite.reader import read_tflite

MAX_SHARES = {"ign-24": 0.5, "gmp-24": 0.5, "magic-wand": 0.5}  # of CMSIS-NN's cycles; 1 for any other
MAX_CYCLES = {"mlperf-kws": 3_500_000, "mlperf-ad": 420_000}
MIN_AGREEMENT = 0.99
STATED = {"magic-wand": (25, "mg")}


def rows(datasets: Path, names: list[str], failures: list[str]) -> Iterator[list[object]]:
    for path in sorted((datasets / "models").glob("*.tflite")):
        if names and path.stem not in names:
            continue
        inputs = statement = None
        if not read_tflite(path.read_bytes()).int8_file:
            rate, unit = STATED.get(path.stem, (50, "g"))
            inputs = Inputs(datasets / "herds" / "hapt.parquet")
            statement = Statement(rate, ("ax", "ay", "az"), (unit,), layout="step")
        with tempfile.TemporaryDirectory() as runs:
            run = import_model(path, Path(runs), "model", inputs=inputs, statement=statement)
        tuned, layered = (cost_of(run.int8_model, run.check_windows, kernels) for kernels in ("tuned", "cmsis-nn"))
        share, same = tuned.cycles / layered.cycles, run.description.scores.get("original", {}).get("same")
        if share > MAX_SHARES.get(path.stem, 1) or tuned.cycles > MAX_CYCLES.get(path.stem, tuned.cycles):
            failures.append(f"{path.stem} takes {tuned.cycles:,} cycles, {share:.2f} of CMSIS-NN's")
        if same is not None and same < MIN_AGREEMENT:
            failures.append(f"{path.stem} keeps {same:.1%} of its labels")
        kept = "int8 already" if same is None else f"{same:.1%}"
        yield [path.stem, kept, tuned.cycles, layered.cycles, f"{share:.2f}", tuned.flash, tuned.ram]


if __name__ == "__main__":
    failed: list[str] = []
    columns = "Model", "Same label", "Cycles (est.)", "With CMSIS-NN", "Share", "Flash, B", "RAM, B"
    print(table(columns, rows(Path(os.environ["AAR_DATASETS"]), sys.argv[1:], failed)))
    sys.exit("\n".join(failed) or None)
