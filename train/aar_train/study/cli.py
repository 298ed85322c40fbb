"""aar-train study."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import RenderableType
from rich.table import Table

from aar.errors import AarError, ModelError
from aar.io.command import RUNS, AsJson, Runs, report
from aar_train.display import progress_bar

if TYPE_CHECKING:
    from aar_train.study.results import Summary
    from aar_train.study.statistics import Comparison

_SHOWN_PAIRS = 15


def _values(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="In place of the config's; commas separate values")


def study(
    config: Annotated[str | None, typer.Argument(help="A shipped config (see --list), or a TOML file.")] = None,
    data: Annotated[Path | None, typer.Option(help="A table, a folder or a dataset.toml.")] = None,
    model: Annotated[str | None, _values("As in a,b,e.")] = None,
    window: Annotated[str | None, _values("Seconds.")] = None,
    rate: Annotated[str | None, _values("Hz.")] = None,
    epochs: Annotated[str | None, _values("A network's limit.")] = None,
    seed: Annotated[str | None, _values("They change the training, and not the folds.")] = None,
    cv: Annotated[str | None, _values("Of loso, grouped and kfold.")] = None,
    other: Annotated[
        list[str] | None, typer.Option("--set", help="Any other key of a config, as in top=20,100. Repeatable.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="Name of the results, if not the config's.")] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Fits at once.", show_default="one a core")] = None,
    scheduler: Annotated[str | None, typer.Option(help="Run on the Dask cluster at this address.")] = None,
    list_configs: Annotated[bool, typer.Option("--list", help="Show the shipped configs.")] = False,
    runs: Runs = RUNS,
    as_json: AsJson = False,
) -> None:
    """Score a grid of models and settings on the same folds, and compare them. A stopped study resumes."""
    from aar_train.study import grid

    if list_configs:
        texts = {key: path.read_text(encoding="utf-8") for key, path in grid.SHIPPED.items()}
        report({"configs": texts}, as_json, *(f"# {key}\n{text}" for key, text in texts.items()))
        return
    if data is None:
        raise AarError("give --data, as in: aar-train study paper-1-models --data herd.csv")
    if jobs and scheduler:
        raise AarError("--jobs is for this machine's cores; with --scheduler, the cluster's workers decide")
    given = {"model": model, "window": window, "rate": rate, "epochs": epochs, "seed": seed, "cv": cv}
    overrides = {
        key: _split(key, text) for key, text in (given | dict(map(_key_and_text, other or ()))).items() if text
    }
    chosen = grid.make_study(grid.read_config(config) if config else {}, overrides)
    folder = grid.study_folder(runs, name or (Path(config).stem if config else "study"))

    from aar.dataset.sources import open_dataset

    open_dataset(data)  # a mistyped name is refused before torch loads

    from aar_train.crossval import pools
    from aar_train.study import study as api

    pool = pools.cluster(scheduler) if scheduler else pools.local_cores(runs / ".cache", jobs)
    with progress_bar() as advance:
        results, work = api.run_study(chosen, data, runs, pool, advance)
    api.write_results(results, folder)
    result = {**results.summary.model_dump(), "folder": str(folder), **vars(work)}
    done = f"{work.fitted:,} fits were run and {work.reused:,} reused. Tables and pictures are in {folder}."
    report(result, as_json, *_for_a_person(results.summary), done)
    if work.failed:
        raise ModelError(f"{len(work.failed):,} variants failed; the same command tries them again")


def _key_and_text(setting: str) -> tuple[str, str]:
    key, _, text = setting.partition("=")
    if not text.strip():
        raise AarError(f"--set takes a key and its values, as in --set top=20,100; got {setting!r}")
    return key.strip(), text


def _split(key: str, text: str) -> list[str]:
    return [text] if key == "channels" else text.replace(",", " ").split()


def _for_a_person(summary: "Summary") -> Iterator[RenderableType]:
    yield from summary.notes
    scheme = "each animal" if summary.cv == "loso" else "each group of animals"
    yield f"Macro F1{' on synthetic data' * summary.synthetic}, with {scheme} held out in turn:"
    table = Table("Variant", "New animals", "By time", "Inflated", "Each animal", "int8", "AUC", "Min/day", box=None)
    for v in summary.variants:
        each = _figure(v.animal_mean) + ("" if v.animal_sd is None else f" ± {v.animal_sd:.3f}")
        minutes = sum(v.minutes_error.values()) / len(v.minutes_error)
        scores = map(_figure, (v.macro_f1, v.macro_f1_by_time, v.macro_f1_inflated))
        table.add_row(v.name, *scores, each, _figure(v.macro_f1_int8), _figure(v.auc), f"{minutes:.0f}")
    yield table
    yield "By time scores whole recordings, as aar-train does. The others score single windows, as papers do."
    yield "Inflated is under window-level folds, which share animals. Min/day is the mean error in a behaviour's time."
    if summary.comparison:
        yield from _pairs(summary.comparison)


def _pairs(comparison: "Comparison") -> Iterator[RenderableType]:
    best = comparison.pairs[0].first
    table = Table(f"{best} against", "Difference", "95% interval", "p", "d_z", box=None)
    for pair in [pair for pair in comparison.pairs if pair.first == best][:_SHOWN_PAIRS]:
        interval = f"{pair.low:+.3f} to {pair.high:+.3f}"
        table.add_row(pair.second, f"{pair.difference:+.3f}", interval, f"{pair.p:.2g}", _figure(pair.d_z, 2))
    yield f"\nA mixed model of {comparison.animals} animals' macro F1, adjusted for {len(comparison.pairs):,} pairs:"
    yield table


def _figure(value: float | None, places: int = 3) -> str:
    return "-" if value is None else f"{value:.{places}f}"
