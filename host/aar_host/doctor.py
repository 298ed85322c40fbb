"""What is installed on this computer, what each missing piece would add, and how to get it."""

import ctypes
import importlib.util
import platform
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from pydantic import BaseModel
from rich.console import RenderableType

from aar.errors import ToolError
from aar.hardware.boards import BOARDS, Board
from aar.io.command import new_table
from aar_firmware.programs import ARM_GCC, CMAKE, QEMU, RENODE, ZIG, Program
from aar_firmware.toolchain import Zig, find_gcc, find_toolchain, find_zig
from aar_host.emulators import choose_emulator
from aar_host.emulators.renode import find_renode

# For each extra: its modules, and what it adds.
_EXTRAS = {
    "studies": (("catboost", "distributed", "statsmodels", "tsfel", "tsfresh"), "Runs aar-train study"),
    "tensorflow": (("tensorflow",), "Imports Keras models"),
}
_LIGHTGBM = Program(
    "lightgbm",
    "Trains trees",
    "pip install lightgbm, and sudo apt-get install libgomp1",
    "pip install lightgbm, and brew install libomp",
    "pip install lightgbm, and install Microsoft's Visual C++ Redistributable",
)


class Piece(BaseModel):
    name: str
    needed: bool  # on the way from recordings to firmware
    found: str | None  # its version or its place
    adds: str
    install: str


class Checkup(BaseModel):
    """The field names are the keys of `aar-host doctor --json`."""

    system: str
    python: str
    compiler: str | None  # that firmware is built with
    emulators: dict[str, str | None]  # that each board runs in
    pieces: list[Piece]

    @property
    def lacking(self) -> list[str]:
        return [piece.name for piece in self.pieces if piece.needed and not piece.found]


def check_up() -> Checkup:
    gcc = _program(ARM_GCC, lambda: find_gcc().version)
    pieces = [
        _program(ZIG, lambda: Zig(find_zig()).version, needed=not gcc.found),
        Piece(
            name="unicorn",
            needed=True,
            found=version("unicorn"),
            adds="Runs a firmware's model without its drivers, and estimates cycles",
            install="pip install unicorn",
        ),
        _lightgbm(),
        gcc,
        _program(QEMU, QEMU.find),
        _program(RENODE, find_renode),
        _program(CMAKE, CMAKE.find),
        *(_extra(name, *facts) for name, facts in _EXTRAS.items()),
    ]
    return Checkup(
        system=f"{platform.system()} {platform.machine()}",
        python=platform.python_version(),
        compiler=_found(lambda: find_toolchain().version),
        emulators={name: _emulator(board) for name, board in BOARDS.items()},
        pieces=pieces,
    )


def checkup_tables(checkup: Checkup) -> list[RenderableType]:
    pieces = new_table("Piece", "Found", "What it does", text_columns=3)
    for piece in checkup.pieces:
        pieces.add_row(piece.name, piece.found or ("MISSING" if piece.needed else "no (optional)"), piece.adds)
    boards = new_table("Emulator", "Boards", text_columns=2)
    for emulator in dict.fromkeys(checkup.emulators.values()):
        boards.add_row(
            emulator or "none", ", ".join(name for name, used in checkup.emulators.items() if used == emulator)
        )
    return [
        f"{checkup.system}, Python {checkup.python}. Firmware is compiled by {checkup.compiler or 'nothing yet'}.",
        pieces,
        boards,
        *(f"To get {piece.name}: {piece.install}" for piece in checkup.pieces if not piece.found),
        *([] if checkup.lacking else ["Nothing is missing on the way from recordings to verified firmware."]),
    ]


def _found(find: Callable[[], object]) -> str | None:
    try:
        return str(find())
    except (ToolError, OSError):
        return None


def _program(program: Program, find: Callable[[], object], needed: bool = False) -> Piece:
    return Piece(name=program.name, needed=needed, found=_found(find), adds=program.adds, install=program.install)


def _emulator(board: Board) -> str | None:
    return _found(lambda: choose_emulator(board))


def _extra(name: str, modules: tuple[str, ...], adds: str) -> Piece:
    found = "yes" if all(map(importlib.util.find_spec, modules)) else None
    install = f'in a clone of aar-edge, run: pip install ".[{name}]"'
    return Piece(name=f"the {name} extra", needed=False, found=found, adds=adds, install=install)


def _lightgbm() -> Piece:
    """Its wheel needs an OpenMP library from the system. Loading its own library shows that, in no time."""

    def load() -> str:
        package = importlib.util.find_spec("lightgbm")
        libraries = list(Path(package.origin).parent.glob("*/lib_lightgbm.*")) if package and package.origin else []
        loadable = [path for path in libraries if path.suffix in (".so", ".dylib", ".dll")]
        if not loadable:
            raise ToolError("LightGBM is not installed")
        ctypes.CDLL(str(loadable[0]))
        return version("lightgbm")

    return _program(_LIGHTGBM, load, needed=True)
