"""Three typical Keras networks, each from one file: our kernels, CMSIS-NN layer by layer, and BakeNN."""

import subprocess
import sys
from collections.abc import Iterator
from dataclasses import astuple, replace
from pathlib import Path

import bakenn
from ai_edge_litert import schema_py_generated as schema
from bakenn.frontends.tflite import import_tflite
from costs import WINDOWS, Cost, cost_of, measure, table

from aar.arrays import Array
from aar.graph.model import Model
from aar_export.export import write_export
from aar_export.imported.run import import_model
from aar_export.tflite.builder import pack

NETWORKS = {"cnn": "Small CNN", "separable": "Depthwise-separable CNN", "mlp": "MLP"}
_KERAS = Path(__file__).parents[1] / "tests" / "support" / "keras_models.py"

_BAKENN_CALL = """
#include "aar_model.h"
#include "bknn_peer.h"
int32_t aar_run(const aar_input window[AAR_STEPS * AAR_CHANNELS], aar_answer *answer) {
    static _Alignas(BKNN_PEER_ARENA_ALIGNMENT) uint8_t arena[BKNN_PEER_ARENA_SIZE];
    aar_answer unwanted;
    bknn_peer_infer(arena, window, (answer ? answer : &unwanted)->vector);
    return 0;
}
"""


def with_reshape_options(content: bytes) -> bytes:
    """BakeNN refuses a RESHAPE that has its shape only as an input, which is how the converter writes it."""
    model = schema.ModelT.InitFromPackedBuf(content)
    graph = model.subgraphs[0]
    for operator in graph.operators:
        if model.operatorCodes[operator.opcodeIndex].builtinCode == schema.BuiltinOperator.RESHAPE:
            operator.builtinOptionsType = schema.BuiltinOptions.ReshapeOptions
            operator.builtinOptions = schema.ReshapeOptionsT(graph.tensors[operator.outputs[0]].shape)
    return pack(model)


def network(key: str, folder: Path) -> tuple[Path, Model, Array]:
    """One of NETWORKS: its file, which is kept in `folder`, its imported model and windows for it."""
    path = folder / f"{key}.tflite"
    if not path.exists():
        subprocess.run([sys.executable, _KERAS, folder, *NETWORKS], check=True, capture_output=True)
    path.write_bytes(with_reshape_options(path.read_bytes()))
    run = import_model(path, folder, key, force=True)
    return path, replace(run.int8_model, head=None), run.check_windows


def bakenn_cost(path: Path, model: Model, windows: Array, use_cmsis: bool) -> Cost:
    """BakeNN's C in our bench firmware, with the same compiler and flags."""
    export = write_export(model, path.with_suffix(f".{use_cmsis}") / "export", windows[:WINDOWS])
    policy = bakenn.KernelPolicy.STATIC_PRIORITY
    options = bakenn.CBackendOptions(policy, enable_cmsis_nn=use_cmsis, target=bakenn.CORTEX_M4)
    folder, library = export.c_folder, export.library
    bakenn.compile(import_tflite(path, "peer"), folder / "peer", model_name="peer", backend_options=options)
    (folder / "aar_model.c").write_text(_BAKENN_CALL)
    library.sources = ["aar_model.c", *(str(file.relative_to(folder)) for file in (folder / "peer").rglob("*.c"))]
    library.include_dirs = sorted({str(file.parent.relative_to(folder)) for file in folder.rglob("*.h")})
    library.compile_flags = ["-DBAKENN_CMSIS_NN_BUILTIN_MEMORY"]
    return measure(export)


def rows(folder: Path, failures: list[str]) -> Iterator[list[object]]:
    for key, title in NETWORKS.items():
        path, model, windows = network(key, folder)
        tuned, layered = (cost_of(model, windows, kernels) for kernels in ("tuned", "cmsis-nn"))
        peer = min((bakenn_cost(path, model, windows, use) for use in (True, False)), key=lambda cost: cost.cycles)
        share = tuned.cycles / min(layered.cycles, peer.cycles)
        if share > (0.5 if key == "cnn" else 1):
            failures.append(f"{title} takes {share:.2f} of the cycles of the better peer")
        for route, cost in {"tuned": tuned, "cmsis-nn": layered, "BakeNN": peer}.items():
            name = f"{title}, {model.graph.macs:,} MACs" * (cost is tuned)
            yield [name, route, *astuple(cost), f"{cost.cycles / tuned.cycles:.2f}"]


def peers_table(folder: Path, failures: list[str]) -> str:
    columns = "Network", "Route", "Instructions", "Cycles (est.)", "Flash, B", "RAM, B", "Cycles over tuned"
    return table(columns, rows(folder, failures))
