"""From an export to firmware for a board."""

import hashlib
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from aar.errors import ModelError, StoreError, ToolError
from aar.hardware.boards import STACK_BYTES, Board
from aar.io.files import atomic_folder, locked_folder
from aar_export.stored import Export
from aar_firmware.application import BENCH, Application
from aar_firmware.image import Image
from aar_firmware.objects import Unit, compile_units
from aar_firmware.project import FLAGS, Project, gather
from aar_firmware.toolchain import Toolchain, find_toolchain

_OUTPUTS = ("firmware.elf", "firmware.hex", "firmware.bin", "model.elf")
_STAMP = "build.id"


@dataclass(frozen=True)
class Firmware:
    """A build. Its folder also holds the linker's map and the sources, for a debugger."""

    board: Board
    application: Application
    folder: Path
    build_id: str
    rebuilt: bool
    image: Image
    model_image: Image  # `aar_run` linked alone: the model and all that it pulls in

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
            "rebuilt": self.rebuilt,
            **{kind: str(self.folder / f"firmware.{kind}") for kind in ("elf", "hex", "bin")},
            "flash_bytes": {
                "model": self.model_image.flash_bytes,
                "total": self.image.flash_bytes,
                "board": self.board.flash.size,
            },
            "ram_bytes": {
                "model_static": self.model_image.static_ram_bytes,
                "static": self.image.static_ram_bytes,
                "stack_reserved": STACK_BYTES,
                "board": self.board.ram.size,
            },
        }


def build(export: Export, board: str, application: Application = BENCH, *, into: Path | None = None) -> Firmware:
    """Build in a folder under `into`, or under the export's firmware/, unless that holds a sound build of the same."""
    project = gather(export, board, application)
    build_id = hashlib.sha256(f"{project.digest} {find_toolchain().version}".encode()).hexdigest()[:16]
    folder = (into or export.folder / "firmware") / f"{board}-{application.name}"
    with locked_folder(export.folder):
        stale = not _is_sound(folder, build_id)
        if stale:
            with atomic_folder(folder) as scratch:
                _make(project, build_id, scratch)
        image, model_image = (Image((folder / name).read_bytes()) for name in ("firmware.elf", "model.elf"))
    return Firmware(project.board, application, folder, build_id, stale, image, model_image)


def build_profiled(export: Export, board: str, scratch: Path) -> Image:
    """The model alone, calling `aar_profile` between its layers."""
    project = gather(export, board)
    project.write(scratch)
    (scratch / "profile.c").write_text("#include <stdint.h>\nvoid aar_profile(int32_t layer) { (void)layer; }\n")
    units = [*_model_units(project, "-DAAR_PROFILE"), Unit("profile.c", (*project.board.target.flags, *FLAGS), ())]
    _link(project.board, compile_units(find_toolchain(), units, scratch), "model", scratch, "-Wl,--entry=aar_run")
    return Image((scratch / "model.elf").read_bytes())


def _make(project: Project, build_id: str, folder: Path) -> None:
    project.write(folder)
    model_units = _model_units(project)
    try:
        objects = compile_units(find_toolchain(), [*model_units, *_app_units(project, build_id)], folder)
    except ToolError as error:
        if re.search(r"^model/.*error", str(error), re.MULTILINE):
            raise StoreError(f"{error}\nThe export's C is damaged or was edited; run aar-export again") from error
        raise
    _link(project.board, objects, "firmware", folder)
    _link(project.board, objects[: len(model_units)], "model", folder, "-Wl,--entry=aar_run")
    for kind, suffix in (("ihex", "hex"), ("binary", "bin")):
        Toolchain(("arm-none-eabi-objcopy",)).run(["-O", kind, "firmware.elf", f"firmware.{suffix}"], folder)
    shutil.rmtree(folder / "objects")
    (folder / _STAMP).write_bytes(_stamp(folder, build_id))


def _stamp(folder: Path, build_id: str) -> bytes:
    """What the images were made from, and their checksum."""
    images = hashlib.sha256(b"".join((folder / name).read_bytes() for name in _OUTPUTS))
    return f"{build_id} {images.hexdigest()}\n".encode()


def _is_sound(folder: Path, build_id: str) -> bool:
    try:
        return (folder / _STAMP).read_bytes() == _stamp(folder, build_id)
    except OSError:
        return False


def _model_units(project: Project, *extra: str) -> list[Unit]:
    flags = (*project.board.target.flags, *FLAGS, *project.library.compile_flags)
    return [Unit(f"model/{source}", flags, (*_includes(project), *extra)) for source in project.library.sources]


def _app_units(project: Project, build_id: str) -> list[Unit]:
    flags = (*project.board.target.flags, *FLAGS, "-Wall", "-Wextra")
    definitions = (f"-D{definition}" for definition in (*project.definitions, f'BUILD_ID="{build_id}"'))
    preprocessor_flags = ("-Iruntime", "-Iapp", *_includes(project), *definitions)
    return [Unit(source, flags, preprocessor_flags) for source in project.sources]


def _includes(project: Project) -> list[str]:
    return [f"-I{Path('model', folder)}" for folder in project.library.include_dirs]


def _link(board: Board, objects: Sequence[str], stem: str, folder: Path, *extra: str) -> None:
    options = ["-nostartfiles", "-Tlink.ld", f"-Wl,--gc-sections,-Map={stem}.map", *extra]
    try:
        find_toolchain().run([*board.target.flags, *options, *objects, "-lm", "-o", f"{stem}.elf"], folder)
    except ToolError as error:
        if full := re.search(r"region .(FLASH|RAM). overflowed by (\d+) bytes", str(error)):
            memory, option = ("flash", "--flash") if full[1] == "FLASH" else ("RAM", "--ram")
            raise ModelError(
                f"the firmware needs {int(full[2]):,} bytes more {memory} than {board.name} has; "
                f"give aar-export a budget with {option}, or choose a smaller model"
            ) from error
        raise
