"""aar-train label."""

from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table

from aar.errors import AarError
from aar.io.command import RUNS, AsJson, Runs, report
from aar_train.display import progress_bar
from aar_train.settings import Settings


def label(
    labelled: Annotated[Path | None, typer.Option(help="Recordings with people's labels, to learn from.")] = None,
    data: Annotated[Path | None, typer.Option(help="Recordings to label.", show_default="those of --labelled")] = None,
    rest: Annotated[str, typer.Option(help="The label that stands for everything else.")] = "other",
    out: Annotated[Path, typer.Option(help="A new folder for the results.")] = Path("model-labelled"),
    window: Annotated[float, typer.Option(help="Seconds in a window.")] = 10.0,
    rate: Annotated[float | None, typer.Option(help="Resample to this rate, in Hz.")] = None,
    shortest_bout: Annotated[float, typer.Option(help="Leave shorter bouts unlabelled, in seconds.")] = 180.0,
    sample: Annotated[int, typer.Option(help="Windows of each behaviour to check against video.")] = 200,
    screen: Annotated[str, typer.Option(help="The model that screens out the rest class.")] = "e",
    epochs: Annotated[int | None, typer.Option(help="Train the screen for at most this many epochs.")] = None,
    seed: Annotated[int, typer.Option(help="Seeds the screen and the sample.")] = Settings.seed,
    check: Annotated[Path | None, typer.Option(help="Score this filled-in review sheet, and label nothing.")] = None,
    runs: Runs = RUNS,
    as_json: AsJson = False,
) -> None:
    """Label recordings that nobody watched, as training data only, and draw a sample to check against video."""
    if check and not (labelled or data):
        _report_review(check, as_json)
        return
    if check or not labelled:
        raise AarError("give --labelled (and --data), or else --check, as in: aar-train label --labelled herd.csv")
    settings = Settings(screen.lower(), seed, epochs)

    from aar.dataset import load_windows
    from aar.dataset.sources import open_dataset
    from aar.windows import Windowing

    windowing = Windowing(window, rate)
    for path in {labelled, data or labelled}:
        open_dataset(path)  # a mistyped name is refused now, not after training

    from aar_train.labeller import labelling
    from aar_train.labeller.stages import teach

    rules = labelling.Rules(shortest_bout, sample, seed)
    labelling.check_empty(out)
    windows = load_windows(labelled, windowing, runs / ".cache")
    with progress_bar() as advance:
        result = labelling.label(teach(windows, rest, settings, advance), data or labelled, out, rules, advance)
    table = Table("Model-labelled", "Windows", box=None)
    for name, count in result.kept.items():
        table.add_row(name, f"{count:,}")
    report(
        {**result.model_dump(), "synthetic": windows.synthetic},
        as_json,
        f"Of {result.windows:,} {'synthetic ' * windows.synthetic}windows, the neighbours disagreed on "
        f"{result.disputed:,}, and {result.in_short_bouts:,} were in bouts below {shortest_bout:g} s.",
        table,
        f"Wrote {result.table}. Its windows can train a model, and never test one.",
        f"Fill in the {result.to_review:,} rows of {result.review} from video, for aar-train label --check.",
    )


def _report_review(sheet: Path, as_json: bool) -> None:
    from aar_train.labeller.review import check_review

    review = check_review(sheet)
    table = Table("The model's label", "Agreed", "Share", "Wilson 95% interval", box=None)
    for name, a in (*review.behaviours.items(), ("(all)", review.overall)):
        table.add_row(name, f"{a.agreed:,} of {a.reviewed:,}", f"{a.share:.1%}", f"{a.low:.1%} to {a.high:.1%}")
    report(review.model_dump(), as_json, table, f"Rows still to review: {review.unreviewed:,}.")
