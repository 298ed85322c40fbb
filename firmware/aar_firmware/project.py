"""All the source files of one firmware: what `build` compiles, and what `new` hands to an engineer."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jinja2

from aar.errors import AarError, StoreError
from aar.hardware.boards import BAUD, BOARDS, STACK_BYTES, Board, find_board
from aar.io.files import locked_folder
from aar_export.stored import Export, Library
from aar_export.uplink import HEADER_FIELDS, VERSION, UplinkKind
from aar_firmware.collar import Collar, CollarPlan
from aar_firmware.sampling import SHIFT

FLAGS = ("-std=c11", "-O2", "-g", "-ffunction-sections", "-fdata-sections")

_C = Path(__file__).with_name("c")
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("aar_firmware"), undefined=jinja2.StrictUndefined, keep_trailing_newline=True
)


@dataclass(frozen=True)
class Project:
    """`files` maps a relative path to its contents. The export's C library is under model/."""

    board: Board
    collar: CollarPlan | None  # None for the bench application
    library: Library
    files: dict[str, bytes]

    @property
    def app(self) -> str:
        return "collar" if self.collar else "bench"

    @property
    def sources(self) -> list[str]:
        """The C files outside the model."""
        return [name for name in self.files if name.endswith(".c") and not name.startswith("model/")]

    @property
    def definitions(self) -> list[str]:
        return [f'BOARD_NAME="{self.board.name}"', f"BOARD_CLOCK_HZ={self.board.clock_hz}", f"BOARD_BAUD={BAUD}"]

    @property
    def digest(self) -> str:
        digest = hashlib.sha256(repr((self.board, self.definitions, self.library, FLAGS)).encode())
        for name, contents in sorted(self.files.items()):
            digest.update(f"{name} {len(contents)}".encode() + contents)
        return digest.hexdigest()

    def write(self, folder: Path) -> None:
        for name, contents in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(contents)


def gather(export: Export, board_name: str, collar: Collar | None = None) -> Project:
    """The bench application, or with `collar` the collar application."""
    board, library = find_board(board_name), export.library
    if collar and not board.collar_sources:
        able = ", ".join(other.name for other in BOARDS.values() if other.collar_sources)
        raise AarError(f"the collar application runs on {able}, not on {board.name}")
    plan = collar.plan(export.model) if collar else None
    board_files = board.sources + (board.collar_sources if plan else ())
    files = {
        **_read(_C / "runtime", "runtime"),
        **(_collar_files(plan) if plan else _read(_C / "bench", "app")),
        **{f"board/{name}": (_C / "boards" / name).read_bytes() for name in board_files},
        "link.ld": _render("link.ld", board=board, stack_bytes=STACK_BYTES),
        **_model_files(export),
    }
    return Project(board, plan, library, files)


def new_project(export: Export, board: str, folder: Path, collar: Collar | None = None) -> None:
    """Write a CMake project that needs nothing of aar-edge."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise AarError(f"{folder} exists and is not an empty folder; choose another, so that nothing is overwritten")
    project = gather(export, board, collar)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as scratch:  # so that a failure leaves the folder empty
        project.write(Path(scratch))
        for name in ("CMakeLists.txt", "toolchain.cmake", "README.md"):
            Path(scratch, name).write_bytes(_render(name, project=project, flags=FLAGS))
        for part in list(Path(scratch).iterdir()):
            part.rename(folder / part.name)


def _render(name: str, **values: Any) -> bytes:
    return _TEMPLATES.get_template(f"{name}.j2").render(values).encode()


def _collar_files(plan: CollarPlan) -> dict[str, bytes]:
    uplink = {"kinds": UplinkKind, "version": VERSION, "header_widths": HEADER_FIELDS.values()}
    config = _render("collar_config.h", plan=plan, sampling=plan.sampling, shift=SHIFT, **uplink)
    return {**_read(_C / "collar", "app"), "app/collar_config.h": config}


def _model_files(export: Export) -> dict[str, bytes]:
    with locked_folder(export.folder):
        files = _read(export.c_folder, "model")
    whole = all(f"model/{source}" in files for source in export.library.sources)
    if not whole or not any(export.model.hash.encode() in text for name, text in files.items() if name.endswith(".h")):
        raise StoreError(f"{export.c_folder} is incomplete or holds another model; run aar-export again")
    return files


def _read(folder: Path, prefix: str) -> dict[str, bytes]:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {f"{prefix}/{path.relative_to(folder).as_posix()}": path.read_bytes() for path in paths}
