"""What every command shares: its common options, its output and its way of failing."""

import io
import json
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console, RenderableType
from rich.table import Table

from aar.errors import AarError

Runs = Annotated[Path, typer.Option("--runs", help="Folder that holds the runs.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout.")]
RunName = Annotated[str, typer.Option("--model", help="Name of a run.")]
RUNS = Path("runs")

# Markup is off so that a label such as "[bold]" stays text.
progress = Console(stderr=True, markup=False, highlight=False, emoji=False)
_stdout = Console(markup=False, highlight=False, emoji=False)


class Command(typer.Typer):
    """A typer application that reports a user's fault in plain words, with exit status 1."""

    def __init__(self, summary: str) -> None:
        super().__init__(help=summary, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack a label's letters
        try:
            return super().__call__(*args, **kwargs)
        except (AarError, OSError) as error:
            progress.print(f"error: {error}", soft_wrap=True)
            sys.exit(1)
        except MemoryError:
            progress.print("error: out of memory; close other programs, or use less data")
            sys.exit(1)


def new_table(*headings: str, text_columns: int = 1) -> Table:
    """Text on the left, and figures on the right."""
    table = Table(box=box.SIMPLE_HEAD, collapse_padding=True)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="left" if index < text_columns else "right", overflow="fold")
    return table


def report(result: Mapping[str, Any], as_json: bool, *shown: RenderableType) -> None:
    """Print `result` as JSON, or else `shown` for a person."""
    if as_json:
        print(json.dumps(result, allow_nan=False))
        return
    for part in shown:
        _stdout.print(part, soft_wrap=isinstance(part, str))


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a function to call with how many are done, and of how many."""
    from rich.progress import Progress

    with Progress(console=progress, transient=True, disable=not progress.is_terminal) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
