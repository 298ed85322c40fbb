"""From an export to firmware for a board."""

import hashlib
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from intelhex import IntelHex

from aar.errors import ModelError, StoreError, ToolError
from aar.hardware.boards import STACK_BYTES, Board
from aar.io.files import atomic_folder, locked_folder
from aar_export.stored import Export
from aar_firmware.application import BENCH, Application
from aar_firmware.cache import key_of
from aar_firmware.image import Image
from aar_firmware.objects import Unit, compile_units
from aar_firmware.project import FLAGS, Project, gather
from aar_firmware.toolchain import Toolchain, find_toolchain

_OUTPUTS = ("firmware.elf", "firmware.hex", "firmware.bin")
_MODEL_ELF = "model.elf"
_STAMP = "build.id"


@dataclass(frozen=True)
class Firmware:
    """A build. Its folder also holds the linker's map and the sources, for a debugger."""

    board: Board
    application: Application
    folder: Path
    build_id: str
    compiler: str
    rebuilt: bool
    image: Image
    _model_image: Image | None

    @property
    def has_model(self) -> bool:
        return self._model_image is not None

    @property
    def model_image(self) -> Image:
        """The model linked alone, with all that it pulls in. Its entry is `aar_run`."""
        assert self._model_image, "this application has no model"
        return self._model_image

    @property
    def elf(self) -> Path:
        return self.folder / "firmware.elf"

    def summary(self) -> dict[str, object]:
        """The memory report. Only a run shows how much of the stack is used."""
        return {
            "board": self.board.name,
            "app": self.application.name,
            "collar": None,
            **({self.application.name: self.application.settings} if self.application.settings else {}),
            "compiler": self.compiler,
            "rebuilt": self.rebuilt,
            **{kind: str(self.folder / f"firmware.{kind}") for kind in ("elf", "hex", "bin")},
            "flash_bytes": {
                "model": self.model_image.flash_bytes if self.has_model else 0,
                "total": self.image.flash_bytes,
                "board": self.board.flash.size,
            },
            "ram_bytes": {
                "model_static": self.model_image.static_ram_bytes if self.has_model else 0,
                "static": self.image.static_ram_bytes,
                "stack_reserved": STACK_BYTES,
                "board": self.board.ram.size,
            },
        }


def build(export: Export | None, board: str, application: Application = BENCH, *, into: Path | None = None) -> Firmware:
    """Build in a folder under `into`, or under the export's firmware/, unless that holds a sound build of the same.

    An application with no model takes no export, and needs `into`.
    """
    toolchain, project = find_toolchain(), gather(export, board, application)
    build_id = key_of(project.digest, toolchain.version)[:16]
    if into is None:
        assert export, "say where to build"
        into = export.folder / "firmware"
    folder = into / f"{board}-{application.name}"
    with locked_folder(export.folder if export else folder):
        stale = not _is_sound(folder, build_id)
        if stale:
            with atomic_folder(folder) as scratch:
                _make(toolchain, project, build_id, scratch)
        image = Image((folder / "firmware.elf").read_bytes())
        model_image = Image((folder / _MODEL_ELF).read_bytes()) if export else None
    return Firmware(project.board, application, folder, build_id, toolchain.version, stale, image, model_image)


def build_profiled(export: Export, board: str, scratch: Path) -> Image:
    """The model alone, calling `aar_profile` between its layers."""
    toolchain, project = find_toolchain(), gather(export, board)
    project.write(scratch)
    (scratch / "profile.c").write_text("#include <stdint.h>\nvoid aar_profile(int32_t layer) { (void)layer; }\n")
    units = [*_model_units(project, "-DAAR_PROFILE"), Unit("profile.c", (*project.board.target.flags, *FLAGS), ())]
    _link_model(toolchain, project, compile_units(toolchain, units, scratch), scratch)
    return Image((scratch / _MODEL_ELF).read_bytes())


def _make(toolchain: Toolchain, project: Project, build_id: str, folder: Path) -> None:
    project.write(folder)
    model_units = _model_units(project)
    try:
        objects = compile_units(toolchain, [*model_units, *_app_units(project, build_id)], folder)
    except ToolError as error:
        if re.search(r"^model/.*error", str(error), re.MULTILINE):
            raise StoreError(f"{error}\nThe export's C is damaged or was edited; run aar-export again") from error
        raise
    _link(toolchain, project.board, objects, "firmware", folder)
    if model_units:
        _link_model(toolchain, project, objects[: len(model_units)], folder)
    _write_flash_images(project.board, folder)
    shutil.rmtree(folder / "objects")
    (folder / _STAMP).write_bytes(_stamp(folder, build_id))


def _write_flash_images(board: Board, folder: Path) -> None:
    flash, as_hex = Image((folder / "firmware.elf").read_bytes()).programmed, IntelHex()
    (folder / "firmware.bin").write_bytes(flash)
    as_hex.frombytes(flash, board.flash.start)
    as_hex.write_hex_file(folder / "firmware.hex")


def _stamp(folder: Path, build_id: str) -> bytes:
    """What the images were made from, and their checksum."""
    paths = [*(folder / name for name in _OUTPUTS), *folder.glob(_MODEL_ELF)]
    return f"{build_id} {hashlib.sha256(b''.join(path.read_bytes() for path in paths)).hexdigest()}\n".encode()


def _is_sound(folder: Path, build_id: str) -> bool:
    try:
        return (folder / _STAMP).read_bytes() == _stamp(folder, build_id)
    except OSError:
        return False


def _model_units(project: Project, *extra: str) -> list[Unit]:
    if project.library is None:
        return []
    flags = (*project.board.target.flags, *FLAGS, *project.library.compile_flags)
    return [Unit(f"model/{source}", flags, (*_includes(project), *extra)) for source in project.library.sources]


def _app_units(project: Project, build_id: str) -> list[Unit]:
    flags = (*project.board.target.flags, *FLAGS, "-Wall", "-Wextra")
    definitions = (f"-D{definition}" for definition in (*project.definitions, f'BUILD_ID="{build_id}"'))
    preprocessor_flags = ("-Iruntime", "-Iapp", *_includes(project), *definitions)
    return [Unit(source, flags, preprocessor_flags) for source in project.sources]


def _includes(project: Project) -> list[str]:
    return (
        [f"-I{Path('model', folder).as_posix()}" for folder in project.library.include_dirs] if project.library else []
    )


def _link_model(toolchain: Toolchain, project: Project, objects: Sequence[str], folder: Path) -> None:
    """With memory, a model is of use only through the calls that follow a sequence."""
    assert project.library
    symbol, kept = project.library.symbol, ("reset", "step", "flush") if project.has_memory else ()
    roots = [f"--entry={symbol('run')}", *(f"--undefined={symbol(name)}" for name in kept)]
    _link(toolchain, project.board, objects, "model", folder, *roots)


def _link(toolchain: Toolchain, board: Board, objects: Sequence[str], stem: str, folder: Path, *extra: str) -> None:
    options = ["-Tlink.ld", "--gc-sections", f"-Map={stem}.map", f"--output={stem}.elf", *extra]
    try:
        toolchain.link(board.target, objects, options, folder)
    except ToolError as error:
        # LLD reports each section that ends past the region, so the largest is the shortfall.
        if found := re.findall(r"region .(FLASH|RAM).:? overflowed by (\d+) bytes", str(error)):
            full = max(found, key=lambda match: int(match[1]))
            memory, option = ("flash", "--flash") if full[0] == "FLASH" else ("RAM", "--ram")
            raise ModelError(
                f"the firmware needs {int(full[1]):,} bytes more {memory} than {board.name} has; "
                f"give aar-export a budget with {option}, or choose a smaller model"
            ) from error
        raise
