"""The program that a firmware runs, as the files that it adds to a board's and a model's."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

C_FOLDER = Path(__file__).with_name("c")

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("aar_firmware"), undefined=jinja2.StrictUndefined, keep_trailing_newline=True
)


@dataclass(frozen=True)
class Application:
    name: str  # one of a board's `apps`
    files: dict[str, bytes]  # by their path in the project: under app/, and under board/ for what only it needs
    settings: dict[str, object] | None = None  # in a build's JSON, under the application's name
    description: str = ""  # those settings, as a sentence


def render(name: str, **values: Any) -> bytes:
    return _TEMPLATES.get_template(f"{name}.j2").render(values).encode()


def read_folder(folder: Path, prefix: str) -> dict[str, bytes]:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {f"{prefix}/{path.relative_to(folder).as_posix()}": path.read_bytes() for path in paths}


BENCH = Application("bench", read_folder(C_FOLDER / "bench", "app"))
