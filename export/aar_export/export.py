"""From a trained run to its export: every format, each run and compared with the reference."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import safetensors.numpy

from aar.arrays import Array
from aar.errors import AarError
from aar.graph import ops
from aar.graph.core import Graph
from aar.graph.model import Model
from aar.hardware.targets import DEFAULT_CORE, find_target
from aar.io.files import atomic_folder
from aar.scoring.events import with_bias
from aar_export.c import library as c
from aar_export.fitting import Budget, fit_to_budget
from aar_export.formats import write_formats
from aar_export.imported.run import IMPORTED, has_float_form
from aar_export.stored import Export, Kernels, Library, Manifest
from aar_export.uplink import write_formatter
from aar_train.runs import held_run


@dataclass(frozen=True)
class Request:
    """What to export. `options` and `budget` concern the C library."""

    int8: bool = True
    head: bool = True
    options: c.Options = field(default_factory=c.Options)
    budget: Budget = field(default_factory=Budget)
    bias: Mapping[str, float] = field(default_factory=dict)  # nats to add to a behaviour's log odds


def export_run(runs: Path, name: str, request: Request) -> Export:
    """Write the export of the run `name`, replacing its last one only when this one is complete."""
    if not request.int8 and request != Request(int8=False, head=request.head, bias=request.bias):
        raise AarError("kernels, cores, trees, prefixes and budgets concern the C library, which needs --int8")
    if request.options.cmsis_nn and request.options.kernels != "cmsis-nn":
        raise AarError("the tuned kernels use no CMSIS-NN; add --kernels cmsis-nn to build with your copy")
    if request.bias and not request.head:
        raise AarError("--bias changes the label, and with --head none there is none")
    with held_run(runs, name) as run, atomic_folder(run.folder / "export") as folder:
        if not request.int8 and not has_float_form(run):
            raise AarError(f"the run {name!r} was imported, and has no float form; add --int8")
        model = run.int8_model if request.int8 else run.float_model
        model = model if request.head else _without_head(model, request.int8)
        manifest = _manifest(model).model_copy(
            update={"run_hash": model.hash, "synthetic": run.synthetic, "held_out": run.held_out, "int8": request.int8}
        )
        manifest.training_data = run.description.training_data
        if request.bias:
            model = with_bias(model, request.bias)
            manifest.model_hash = model.hash
        if request.int8:
            fitted = fit_to_budget(model, request.options, request.budget, run)
            model, manifest.library, manifest.notes = fitted.model, fitted.library, fitted.notes
            manifest.model_hash = model.hash
            c.save(fitted.contents, folder / "c")
        if request.int8 and run.description.model == IMPORTED:
            manifest.notes += run.description.scores["notes"]
        if request.int8 and model.reads_counts:
            write_formatter(model, folder)
        write_formats(model, run, manifest, folder)
        _write_reference(model, manifest, run.check_windows, folder)
    return Export(run.folder / "export", manifest, model)


def write_export(
    model: Model, folder: Path, check_windows: Array, kernels: Kernels = "tuned", core: str = DEFAULT_CORE
) -> Export:
    """All that firmware and host need of a quantised model that belongs to no run: no ONNX and no TFLite."""
    library, contents = c.generate(model, c.Options(kernels, target=find_target(core)))
    with atomic_folder(folder) as new:
        c.save(contents, new / "c")
        manifest = _manifest(model, library)
        _write_reference(model, manifest, check_windows, new)
    return Export(folder, manifest, model)


def _without_head(model: Model, int8: bool) -> Model:
    """A float vector was rounded only for the head's sake."""
    last = model.graph.output
    if not int8 and isinstance(last.op, ops.Convert) and not last.tensor.is_float:
        unrounded = replace(last.tensor, dtype="float32", scale=1.0, zero_point=0)
        return replace(model, graph=Graph(replace(last, tensor=unrounded)), head=None)
    return replace(model, head=None)


def _manifest(model: Model, library: Library | None = None) -> Manifest:
    return Manifest(
        model_hash=model.hash,
        run_hash=model.hash,
        int8=True,
        synthetic=True,
        held_out=False,
        starts_at="window" if model.exact else "features",
        library=library,
        agreement={},
    )


def _write_reference(model: Model, manifest: Manifest, check_windows: Array, folder: Path) -> None:
    model.save(folder / "reference")
    (folder / "check.safetensors").write_bytes(safetensors.numpy.save({"windows": np.ascontiguousarray(check_windows)}))
    (folder / "manifest.json").write_text(manifest.model_dump_json(indent=2), encoding="utf-8")
