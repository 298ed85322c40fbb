"""All the source files of one firmware: what `build` compiles, and what `new` hands to an engineer."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from aar.errors import AarError
from aar.hardware.boards import BAUD, BOARDS, STACK_BYTES, Board, find_board
from aar.io.files import write_files
from aar_export.stored import Export, Library
from aar_firmware.application import BENCH, C_FOLDER, Application, read_folder, render

FLAGS = ("-std=c11", "-O2", "-g", "-ffunction-sections", "-fdata-sections")


@dataclass(frozen=True)
class Project:
    """`files` maps a relative path to its contents. The export's C library is under model/."""

    board: Board
    application: Application
    library: Library | None  # None for an application with no model
    has_memory: bool
    files: dict[str, bytes]

    @property
    def sources(self) -> list[str]:
        """The C files outside the model."""
        return [name for name in self.files if name.endswith(".c") and not name.startswith("model/")]

    @property
    def definitions(self) -> list[str]:
        board = self.board
        return [
            f'BOARD_NAME="{board.name}"',
            f"BOARD_CLOCK_HZ={board.clock_hz}",
            f"BOARD_BAUD={BAUD}",
            *board.definitions,
        ]

    @property
    def digest(self) -> str:
        digest = hashlib.sha256(repr((self.board, self.definitions, self.library, FLAGS)).encode())
        for name, contents in sorted(self.files.items()):
            digest.update(f"{name} {len(contents)}".encode() + contents)
        return digest.hexdigest()

    def write(self, folder: Path) -> None:
        write_files(self.files, folder)


def gather(export: Export | None, board_name: str, application: Application = BENCH) -> Project:
    board = find_board(board_name)
    if application.name not in board.apps:
        able = ", ".join(other.name for other in BOARDS.values() if application.name in other.apps)
        raise AarError(f"the {application.name} application runs on {able}, not on {board.name}")
    library = export.library if export else None
    files = {
        **read_folder(C_FOLDER / "runtime", "runtime"),
        **application.files,
        **{f"board/{name}": (C_FOLDER / "boards" / name).read_bytes() for name in board.sources},
        "link.ld": render("link.ld", board=board, stack_bytes=STACK_BYTES),
        **{f"model/{name}": contents for name, contents in (export.c_files() if export else {}).items()},
    }
    return Project(board, application, library, bool(export and export.model.memory), files)


def new_project(export: Export | None, board: str, folder: Path, application: Application = BENCH) -> None:
    """Write a CMake project that needs nothing of aar-edge."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise AarError(f"{folder} exists and is not an empty folder; choose another, so that nothing is overwritten")
    project = gather(export, board, application)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as scratch:  # so that a failure leaves the folder empty
        project.write(Path(scratch))
        for name in ("CMakeLists.txt", "toolchain.cmake", "README.md"):
            Path(scratch, name).write_bytes(render(name, project=project, flags=FLAGS))
        for part in list(Path(scratch).iterdir()):
            part.rename(folder / part.name)
