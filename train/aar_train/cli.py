"""aar-train."""

from pathlib import Path
from typing import Annotated, Any

import typer

from aar.errors import AarError
from aar.io.command import RUNS, AsJson, Command, Runs, report
from aar_train.display import progress_bar, run_tables
from aar_train.labeller.cli import label
from aar_train.recipes import DEFAULT, RECIPES
from aar_train.refit_cli import refit
from aar_train.schemes import Scheme
from aar_train.settings import Domain, FeatureSet, Input, Rotation, Settings, Smoother
from aar_train.study.cli import study

app = Command("Train a model on labelled recordings, score it on animals that it never saw, and store it as a run.")


def _windows(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Windows")


def _option(field: str, text: str) -> Any:
    takers = ", ".join(name for name, recipe in RECIPES.items() if field in recipe.options)
    return typer.Option(help=f"{text} For {takers}.", rich_help_panel="Options of some models")


@app.callback(invoke_without_command=True)
def main(
    context: typer.Context,
    model: Annotated[str, typer.Option(help="Which model; see --list.")] = DEFAULT,
    data: Annotated[Path | None, typer.Option(help="A table, a folder or a dataset.toml.")] = None,
    cv: Annotated[Scheme, typer.Option(help="Test on some animals, 3 groups, each, 5 folds or none.")] = "holdout",
    int8: Annotated[bool, typer.Option("--int8", help="Also report the quantised model's score.")] = False,
    epochs: Annotated[int | None, typer.Option(help="Train a network for at most this many epochs.")] = None,
    smoother: Annotated[Smoother, typer.Option(help="Smooth the labels of a model with no memory.")] = "none",
    seed: Annotated[int, typer.Option(help="Seeds the splits and the training.")] = Settings.seed,
    name: Annotated[str | None, typer.Option(help="Name of the run, if not the model's.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a run of that name, and its export.")] = False,
    jobs: Annotated[int | None, typer.Option(min=1, help="Folds at once.", show_default="one a core")] = None,
    list_models: Annotated[bool, typer.Option("--list", help="Show the models.")] = False,
    window: Annotated[float, _windows("Seconds in a window.")] = 10.0,
    rate: Annotated[float | None, _windows("Resample to this rate, in Hz.")] = None,
    channels: Annotated[str | None, _windows("Use only these, as in ax,ay,az.")] = None,
    overlap: Annotated[float, _windows("The share of a window that the next one repeats.")] = 0.0,
    shortest_bout: Annotated[float | None, _windows("Drop bouts shorter than this many seconds.")] = None,
    majority: Annotated[bool | None, _windows("A window takes the label that fills over half of it.")] = None,
    balance: Annotated[bool | None, _windows("Train on as many windows of each class.")] = None,
    input: Annotated[Input, _option("input", "The acceleration's norm, or its three axes.")] = Settings.input,
    domain: Annotated[Domain, _option("domain", "The signal, or its spectrum.")] = Settings.domain,
    features: Annotated[FeatureSet, _option("features", "Only the catalogue can be exported.")] = Settings.features,
    top: Annotated[int | None, _option("top", "How many features to keep.")] = None,
    rotation: Annotated[Rotation, _option("rotation", "Add axes turned to this posture.")] = Settings.rotation,
    angles: Annotated[bool, _option("angles", "Add pitch and roll.")] = Settings.angles,
    highpass: Annotated[float | None, _option("highpass", "Filter out what is below this many Hz.")] = None,
    tau: Annotated[float, _option("tau", "The router's temperature.")] = Settings.tau,
    etf_share: Annotated[float, _option("etf_share", "The fixed classifier's weight, k.")] = Settings.etf_share,
    runs: Runs = RUNS,
    as_json: AsJson = False,
) -> None:
    if context.invoked_subcommand:
        if any((source := context.get_parameter_source(key)) and source.name != "DEFAULT" for key in context.params):
            raise AarError(
                f"options go after the command, as in: aar-train {context.invoked_subcommand} --data herd.csv"
            )
        return
    if list_models:
        summaries = {key: recipe.summary for key, recipe in RECIPES.items()}
        report({"models": summaries}, as_json, *(f"{key:<10} {summary}" for key, summary in summaries.items()))
        return
    if data is None:
        raise AarError("give --data, as in: aar-train --data herd.csv")
    settings = Settings(
        model.lower(),
        seed,
        epochs,
        input,
        domain,
        features,
        top,
        rotation,
        angles,
        highpass,
        tau,
        etf_share,
        smoother=smoother,
    )

    from aar.dataset import load_windows
    from aar.windows import Windowing
    from aar_train.runs import check_free

    name = settings.model if name is None else name
    check_free(runs, name, force)
    chosen = None if channels is None else tuple(channels.lower().replace(",", " ").split())
    windowing = Windowing(window, rate, chosen, overlap, shortest_bout, majority, balance)
    windows = load_windows(data, windowing, runs / ".cache")

    from aar_train.training import train

    with progress_bar() as advance:
        run = train(windows, settings, cv, runs, name, force, advance, {"data": str(data), **vars(windowing)}, jobs)
    result = {"model": settings.model, "run": str(run.folder), "synthetic": run.synthetic, **run.description.scores}
    if not int8:
        del result["macro_f1_int8"]
    report(result, as_json, *run_tables(result))


for command in study, refit, label:
    app.command(no_args_is_help=True)(command)
