"""A build, laid out for a person."""

from typing import TYPE_CHECKING

from rich.console import RenderableType

from aar.hardware.boards import STACK_BYTES
from aar.io.command import new_table

if TYPE_CHECKING:
    from aar_firmware.build import Firmware


def firmware_tables(firmware: "Firmware") -> list[RenderableType]:
    board, image = firmware.board, firmware.image
    alone = firmware.model_image if firmware.has_model else None
    table = new_table("Bytes", "Model", "Whole firmware", board.name, "Used")
    for name, model, total, size in (
        ("Flash", alone.flash_bytes if alone else 0, image.flash_bytes, board.flash.size),
        ("RAM", alone.static_ram_bytes if alone else 0, image.static_ram_bytes + STACK_BYTES, board.ram.size),
    ):
        table.add_row(name, f"{model:,}", f"{total:,}", f"{size:,}", f"{total / size:.1%}")
    return [
        f"{'Built' if firmware.rebuilt else 'Up to date:'} {firmware.elf}, with .hex and .bin",
        f"Compiled by {firmware.compiler}.",
        *(filter(None, [firmware.application.description])),
        table,
        f"The whole firmware's RAM includes {STACK_BYTES:,} bytes of stack; aar-host bench measures how much is used.",
    ]
