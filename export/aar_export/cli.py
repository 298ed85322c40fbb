"""aar-export."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from rich.console import RenderableType
from rich.table import Table

from aar.errors import AarError
from aar.hardware.targets import DEFAULT_CORE, TARGETS, find_target
from aar.io.command import RUNS, AsJson, Command, Runs, report

if TYPE_CHECKING:
    from aar_export.stored import Export

app = Command("Write a run as ONNX, TFLite Micro and C, run each, and compare it with the reference.")
_CORES = f"Tune the C for this core: {', '.join(TARGETS)}."
_BIAS = "Add this to a behaviour's log odds, to find more or fewer of its events; aar-host evaluate shows the curve."


def size(text: str) -> int:
    """Bytes, from 32768, 32k, 32KB or 0.5M. A kilobyte is 1,024 bytes."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([km])i?)?b?", text.strip().lower())
    if not match:
        raise typer.BadParameter(f"{text!r} is not a size such as 32768, 256k or 1M")
    return int(float(match[1]) * {None: 1, "k": 1 << 10, "m": 1 << 20}[match[2]])


def _importing(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Your own model")


def _stating(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Its input, so that it takes a sensor's counts")


def _items(text: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in text.split(",")) if text else ()


def _numbers(option: str, text: str, default: float) -> tuple[float, ...]:
    try:
        return tuple(map(float, _items(text))) or (default,)
    except ValueError:
        raise AarError(f"{option} takes numbers with commas between them, as in 0.1,-0.2,9.8") from None


@app.command(no_args_is_help=True, help=app.info.help)
def main(
    model: Annotated[str | None, typer.Option(help="Name of a run.")] = None,
    int8: Annotated[bool, typer.Option("--int8", help="Quantised, in every format. Without it: float ONNX.")] = False,
    kernels: Annotated[Literal["tuned", "cmsis-nn"], typer.Option(help="Ours, or Arm's layer by layer.")] = "tuned",
    head: Annotated[Literal["trained", "none"], typer.Option(help="With none, stop at the vector.")] = "trained",
    trees: Annotated[Literal["tables", "m2cgen"], typer.Option(help="Our tables, or m2cgen's code.")] = "tables",
    flash: Annotated[int | None, typer.Option(parser=size, help="Flash for the model, as in 256k.")] = None,
    ram: Annotated[int | None, typer.Option(parser=size, help="RAM for the model, as in 32k.")] = None,
    board: Annotated[str | None, typer.Option(help="Take the core and the budgets from this board.")] = None,
    core: Annotated[str | None, typer.Option(help=_CORES, show_default=DEFAULT_CORE)] = None,
    prefix: Annotated[str | None, typer.Option(help="In place of aar in the C names, for a second model.")] = None,
    bias: Annotated[list[str] | None, typer.Option(metavar="BEHAVIOUR=NATS", help=_BIAS)] = None,
    cmsis_nn: Annotated[Path | None, typer.Option(help="Your own copy of CMSIS-NN, release 4.0 to 7.x.")] = None,
    source: Annotated[
        Path | None, _importing("A .tflite, .keras, .h5 or .onnx file, a C array, or LightGBM's text.", "--from")
    ] = None,
    name: Annotated[str | None, _importing("Name of the run to store it as.")] = None,
    labels: Annotated[str, _importing("Its classes in order, as in graze,rest,walk.")] = "",
    data: Annotated[Path | None, _importing("Quantise and check it on recordings, or a .npy file of inputs.")] = None,
    force: Annotated[bool, _importing("Replace another run of that name.", "--force")] = False,
    rate: Annotated[float | None, _stating("The rate of its windows, in Hz.")] = None,
    channels: Annotated[str, _stating("Its channels in order, as in ax,ay,az; -ay changes a sign.")] = "",
    units: Annotated[str, _stating("g, mg or m/s2, and for a gyroscope deg/s, mdeg/s or rad/s.")] = "",
    mean: Annotated[str, _stating("Subtracted from the samples: one number, or one for each channel.")] = "",
    scale: Annotated[str, _stating("What they are then divided by, likewise.")] = "",
    layout: Annotated[Literal["step", "axis"] | None, _stating("Of a flat input: x y z x y z, or x x y y z z.")] = None,
    runs: Runs = RUNS,
    as_json: AsJson = False,
) -> None:
    from aar.hardware.boards import find_board
    from aar.scoring.events import parse_bias
    from aar_export.c.library import Options
    from aar_export.export import Request, export_run
    from aar_export.fitting import Budget
    from aar_export.imported.inputs import Inputs
    from aar_export.imported.run import IMPORTED, import_model
    from aar_export.imported.statement import Statement
    from aar_train.runs import open_run

    options = Options(kernels, trees, cmsis_nn, target=find_target(core or DEFAULT_CORE), prefix=prefix)
    if core and board and (own := find_board(board).target) != options.target:
        raise AarError(f"{board} has a {own.name}, not a {core}; give either --board or --core")
    request = Request(
        int8 or source is not None, head != "none", options, Budget(flash, ram, board), parse_bias(bias or ())
    )
    stated, statement = any((channels, units, mean, scale, layout)), None
    if source is None and (model is None or stated or any((name, labels, data, rate, force))):
        raise AarError("give --model to export a run, or --from with --name and its other options to import a file")
    if stated or (rate is not None and data is None):
        if rate is None or not channels or not units:
            raise AarError("to state a model's input, give all of --rate, --channels and --units")
        scaling = _numbers("--mean", mean, 0), _numbers("--scale", scale, 1)
        statement = Statement(rate, _items(channels.lower()), _items(units), *scaling, layout)
    if source is not None:
        model = name or model or source.stem
        import_model(source, runs, model, _items(labels), Inputs(data, rate) if data else None, force, statement)
    assert model is not None
    result = _describe(export_run(runs, model, request))
    result["imported"] = open_run(runs, model).description.model == IMPORTED
    report(result, as_json, *_for_a_person(result))


def _describe(export: "Export") -> dict[str, Any]:
    manifest, library = export.manifest, export.manifest.library
    result = manifest.model_dump(exclude={"format", "library", "run_hash"})
    result |= {"export": str(export.folder), "check_windows": len(export.check_windows)}
    result["file_bytes"] = {path.name: path.stat().st_size for path in sorted(export.folder.glob("model.*"))}
    if library:
        result["c"] = library.model_dump(
            include={"kernels", "core", "arena_bytes", "constant_bytes", "flash_bytes", "ram_bytes"}
        )
    return result


def _for_a_person(result: dict[str, Any]) -> Iterator[RenderableType]:
    def share(key: str) -> str:
        if result["agreement"]["onnx"] is None:
            return "there are no labels"
        return "not run" if (value := result["agreement"][key]) is None else f"{value:.1%}"

    yield from result["notes"]
    table = Table("Format", "Size", "Same label as the reference", box=None)
    for name, length in result["file_bytes"].items():
        table.add_row(name, f"{length:,} B", share(name.removeprefix("model.")))
    if library := result.get("c"):
        sizes = f"up to {library['flash_bytes']:,} B flash, {library['ram_bytes']:,} B RAM"
        table.add_row(f"c/, for {library['core']}", sizes, "see aar-host bench")
    for key in ("float", "original"):
        if result["agreement"].get(key) is not None:
            table.add_row(f"{key} model", "", share(key))
    yield table
    scores = ", ".join(f"{value:.3f} in {key}" for key, value in result["macro_f1"].items() if value is not None)
    if result["imported"]:
        yield f"Checked on {result['check_windows']:,} {'seeded random' if result['synthetic'] else 'given'} inputs."
    else:
        animals = "held-out animals" if result["held_out"] else "animals seen in training, so not a test score"
        yield f"Checked on {result['check_windows']:,} {'synthetic ' * result['synthetic']}windows of {animals}."
    if scores:
        yield f"Macro F1 on them: {scores}."
    yield f"Written to {result['export']}."
