"""Programs a board through pyOCD."""

import io
from contextlib import chdir, suppress
from typing import TYPE_CHECKING

from aar.errors import DeviceError
from aar.hardware.boards import BOARDS, Board
from aar_firmware.build import Firmware

if TYPE_CHECKING:
    from pyocd.probe.debug_probe import DebugProbe

_LOCKABLE, _UICR_APPROTECT, _PROTECTED = "nrf52840", 0x1000_1208, 0


def choose_probe(board: Board, unique_id: str | None = None) -> "DebugProbe":
    """The one connected probe, or the one whose ID holds `unique_id`. Never waits, and never asks."""
    if board.probe_target is None:
        real = ", ".join(other.name for other in BOARDS.values() if other.probe_target)
        raise DeviceError(f"{board.name} exists only in an emulator, where aar-host bench runs it; flash one of {real}")
    from pyocd.core.exceptions import Error
    from pyocd.core.helpers import ConnectHelper

    try:
        connected = ConnectHelper.get_all_connected_probes(blocking=False)
    except Error as error:
        raise DeviceError(f"pyOCD could not list the debug probes: {error}") from error
    chosen = [probe for probe in connected if (unique_id or "").lower() in probe.unique_id.lower()]
    if len(chosen) == 1:
        return chosen[0]
    if not connected:
        raise DeviceError(
            "no debug probe is connected; plug in the board's debug USB port, and check your udev rules. "
            "A J-Link, as on Nordic's boards, is found only if SEGGER's J-Link software is installed"
        )
    listed = ", ".join(f"{probe.unique_id} ({probe.description})" for probe in connected)
    cause = "several debug probes are connected" if chosen else f"no debug probe has the ID {unique_id!r}"
    raise DeviceError(f"{cause}; choose one with --probe: {listed}")


def flash(firmware: Firmware, probe: "DebugProbe", lock: bool = False) -> None:
    """Write the sectors that the image needs, and start it. A locked chip is refused, since unlocking erases it all.

    With `lock`, no probe can read or change the chip after its next power-on.
    """
    from pyocd.core.exceptions import Error, TransferError
    from pyocd.core.session import Session
    from pyocd.flash.file_programmer import FileProgrammer

    target = firmware.board.probe_target
    if lock and target != _LOCKABLE:
        raise DeviceError(f"--lock closes the debug port of an {_LOCKABLE}, not that of {firmware.board.name}")
    options = {"target_override": target, "auto_unlock": False}
    try:
        # pyOCD runs any pyocd_user.py in the working folder, and obeys any pyocd.yaml.
        with chdir(firmware.folder), Session(probe, options=options) as session:
            session.target.reset_and_halt()  # the flash routines must not meet the old firmware's caches and DMA
            programmer = FileProgrammer(session, progress=lambda _done: None, chip_erase="sector")
            programmer.program(io.BytesIO(firmware.image.contents), file_format="elf")
            if lock:
                session.target.write_uicr(_UICR_APPROTECT, _PROTECTED)
                if session.target.read32(_UICR_APPROTECT) != _PROTECTED:
                    raise DeviceError("the firmware is on the board, but its debug port did not lock; flash it again")
            with suppress(TransferError):  # a reset can drop the debug link
                session.target.reset()
    except (Error, AssertionError) as error:  # pyOCD asserts that an H743 is one
        advice = f"Check that the board is a {firmware.board.name}"
        if target == _LOCKABLE:
            advice += f", and is not locked. {recovery(firmware)}"
        raise DeviceError(f"pyOCD could not program the {target}: {error}. {advice}") from error


def recovery(firmware: Firmware) -> str:
    """After `pyocd erase --mass`, a chip would lock again at the next power-on."""
    return f'This erases a locked chip, unlocks it and programs it: pyocd load --target {_LOCKABLE} "{firmware.elf}"'
