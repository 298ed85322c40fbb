"""aar-train refit."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from aar.io.command import RUNS, AsJson, RunName, Runs, report
from aar_train.display import progress_bar, run_tables
from aar_train.schemes import Scheme
from aar_train.settings import Settings, Smoother


def refit(
    model: RunName,
    data: Annotated[Path, typer.Option(help="A table, a folder or a dataset.toml, with the new labels.")],
    head: Annotated[
        Literal["lightgbm", "forest", "catboost", "neighbours", "svm"] | None,
        typer.Option(help="The kind of head.", show_default="the run's"),
    ] = None,
    cv: Annotated[Scheme, typer.Option(help="Test on some animals, 3 groups, each, 5 folds or none.")] = "holdout",
    smoother: Annotated[Smoother | None, typer.Option(help="Smooth the labels.", show_default="as the run")] = None,
    overlap: Annotated[float, typer.Option(help="The share of a window that the next one repeats.")] = 0.0,
    seed: Annotated[int, typer.Option(help="Seeds the splits and the head.")] = Settings.seed,
    name: Annotated[str | None, typer.Option(help="Name of the new run.", show_default="NAME-refit")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a run of that name, and its export.")] = False,
    runs: Runs = RUNS,
    as_json: AsJson = False,
) -> None:
    """Fit a new head on a run's frozen extractor, for new labels or a new farm, and store it as a new run."""
    from aar.dataset import load_windows
    from aar_train.runs import check_free, open_run

    base, name = open_run(runs, model), f"{model}-refit" if name is None else name
    check_free(runs, name, force)

    from aar_train import refit as api

    windowing = api.windowing_for(base, overlap)
    windows = load_windows(data, windowing, runs / ".cache")
    with progress_bar() as advance:
        source = {"data": str(data), **vars(windowing)}
        run = api.refit(base, windows, name, head, cv, seed, force, advance, source, smoother)
    described = run.description
    result = {"model": described.model, "run": str(run.folder), "synthetic": run.synthetic, **described.scores}
    report(result, as_json, *run_tables(result))
