"""The real boards, in Renode."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from aar.hardware.boards import Board
from aar_firmware.programs import RENODE
from aar_host.emulators.process import serving

PLATFORMS = Path(__file__).with_name("platforms")


def find_renode() -> Path:
    """On PATH, or in the folder `renode` of this Python environment."""
    prefix = Path(sys.prefix, "renode")
    found = shutil.which("renode") or shutil.which("renode", path=prefix / "bin")
    if not found:
        raise RENODE.missing()
    return Path(found).resolve()


@contextmanager
def run_renode(board: Board, elf: Path) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as scratch, run_script(board, elf, Path(scratch)) as url:
        yield url


@contextmanager
def run_script(board: Board, elf: Path, folder: Path, commands: Sequence[str] = ()) -> Iterator[str]:
    """Load `elf`, run `commands` in `folder`, and yield the UART's URL. Once that is opened, the board starts.

    Files are named relative to `folder`, so no path of the user's reaches Renode's parser.
    """
    program = find_renode()
    shutil.copyfile(elf, folder / "firmware.elf")
    shutil.copyfile(PLATFORMS / "bridge.ipy", folder / "bridge.py")
    (folder / "board.repl").write_text(_platform(board))
    (folder / "run.resc").write_text("\n".join([*_boot(board), *commands, 'python "bridge.connect()"', "start", ""]))
    command = [str(program), "--disable-gui", "--console", "--plain", "-e", "include @run.resc"]
    port = folder / "port"
    with serving(
        "Renode",
        command,
        folder,
        lambda _printed: port.read_text() if port.exists() else None,
        _environment(program, folder),
        error_text="There was an error",  # after which Renode waits at its prompt
    ) as url:
        yield url


def _platform(board: Board) -> str:
    """The board's peripherals, with its memory and a cycle counter."""
    memories = (
        f"{name}: Memory.MappedMemory @ sysbus {region.start:#x}\n    size: {region.size:#x}\n"
        for name, region in (("flash", board.flash), ("ram", board.ram))
    )
    counter = f"dwt: Miscellaneous.DWT @ sysbus 0xE0001000\n    frequency: {board.clock_hz}\n"
    return "\n".join([*memories, counter, (PLATFORMS / f"{board.name}.repl").read_text()])


def _boot(board: Board) -> list[str]:
    return [
        "logLevel 3",
        "mach create",
        "machine LoadPlatformDescription @board.repl",
        f"cpu PerformanceInMips {board.clock_hz // 1_000_000}",
        "sysbus LoadELF @firmware.elf",
        f'macro reset "cpu VectorTableOffset {board.flash.start:#x}"',
        "runMacro $reset",
        "include @bridge.py",
    ]


def _environment(program: Path, folder: Path) -> dict[str, str]:
    """Renode's settings and scratch files stay in `folder`. conda-forge's launcher expects an active environment."""
    environment = {**os.environ, "XDG_CONFIG_HOME": str(folder), "TMPDIR": str(folder), "DOTNET_EnableDiagnostics": "0"}
    prefix = program.parent.parent
    if (prefix / "libexec" / "renode-cli").is_dir():
        environment |= {"CONDA_PREFIX": str(prefix), "DOTNET_ROOT": str(prefix / "lib" / "dotnet"), "DOTNET_LTTNG": "0"}
    return environment
