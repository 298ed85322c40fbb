"""A connection to a device, real or emulated, and the exchange of windows with it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from aar.arrays import Array
from aar.errors import AarError, DeviceError
from aar.graph.model import Model
from aar.hardware.boards import Board, find_board
from aar_export.stored import Export
from aar_firmware.build import Firmware, build
from aar_host.bench.device import Device
from aar_host.bench.samples import Samples
from aar_host.bench.sequences import Follower
from aar_host.emulators import choose_emulator, emulated_link
from aar_host.link import DeviceFault, open_link


@dataclass(frozen=True)
class Session:
    device: Device
    board: Board
    firmware: Firmware | None  # None if the device holds some other build of the model
    emulator: str | None

    @contextmanager
    def naming_faults(self) -> Iterator[None]:
        try:
            yield
        except DeviceFault as fault:
            if self.firmware and fault.address and (function := self.firmware.image.function_at(fault.address)):
                raise DeviceError(f"{fault}, in {function}") from fault
            raise


@dataclass(frozen=True)
class Replies:
    runs: Array
    follower: Follower | None  # None if the model has no head, or the firmware no aar_step
    error: str | None


@contextmanager
def connect(export: Export, board: str | None, port: str | None, in_process: bool = False) -> Iterator[Session]:
    emulator = choose_emulator(find_board(board), in_process) if board and port is None else None
    firmware = build(export, board) if board else None
    if firmware and emulator:
        connection = emulated_link(firmware, emulator)
    elif port:
        connection = open_link(port)
    else:
        raise AarError("give --board to use an emulator, or --port for a real board")
    with connection as link:
        device = Device(link, export.model)
        stated = device.identity
        if board and stated.board != board:
            raise DeviceError(f"the firmware on {port} was built for {stated.board}, not {board}")
        firmware = firmware or build(export, stated.board)
        yield Session(device, firmware.board, firmware if stated.build_id == firmware.build_id else None, emulator)


def exchange(model: Model, session: Session, samples: Samples, on_window: Callable[[int, int], object]) -> Replies:
    """Each window is run alone, and then as the next step of its sequence."""
    device, error = session.device, None
    follower = Follower(device, model) if model.head and device.start_sequence() else None
    if model.memory and not follower:
        raise DeviceError("the firmware does not take steps of a sequence; flash it again with aar-firmware flash")
    runs: list[bytes] = []
    try:
        with session.naming_faults():
            for window, starts in zip(samples.windows, samples.starts, strict=True):
                reply = device.run(window)
                if follower:
                    follower.step(window, starts)
                runs.append(reply)
                on_window(len(runs), len(samples.windows))
            if follower:
                follower.end()
                follower.make_steady(samples.windows[-1])
    except DeviceError as failure:
        if not runs:
            raise
        error = str(failure)
    return Replies(np.frombuffer(b"".join(runs), device.reply_type), follower, error)
