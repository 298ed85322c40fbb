"""Holds a model to a flash and RAM budget before anything is compiled."""

from dataclasses import dataclass, replace

from aar.errors import ModelError
from aar.graph.model import Model
from aar.hardware.boards import KB, STACK_BYTES, find_board
from aar_export.budget import cut_head
from aar_export.c import library as c
from aar_export.stored import Library
from aar_train.runs import KeptWindows

_FIRMWARE_FLASH, _FIRMWARE_RAM = 32 * KB, 16 * KB + STACK_BYTES


@dataclass(frozen=True)
class Budget:
    """Bytes for the model: its constants and code; its arena and stack, without the raw window."""

    flash: int | None = None
    ram: int | None = None
    board: str | None = None

    def on_board(self, model: Model) -> "Budget":
        """The tighter of these limits and of what the board has left beside the firmware and a window."""
        if self.board is None:
            return self
        board, window = find_board(self.board), model.graph.input.tensor
        flash, ram = board.flash.size - _FIRMWARE_FLASH, board.ram.size - _FIRMWARE_RAM - window.rows * window.row_bytes
        return Budget(_tighter(flash, self.flash), _tighter(max(ram, 0), self.ram))


@dataclass(frozen=True)
class Fitted:
    model: Model
    library: Library
    contents: dict[str, bytes]
    notes: list[str]


def fit_to_budget(model: Model, options: c.Options, budget: Budget, kept: KeptWindows) -> Fitted:
    """Generate the C library, for the core of any board, with a smaller head if the whole one does not fit."""
    notes: list[str] = []
    if budget.board is not None:
        options = replace(options, target=find_board(budget.board).target)
    budget = budget.on_board(model)
    options = replace(options, ram_bytes=budget.ram)
    if budget.flash is not None:
        network, _ = c.generate(replace(model, head=None), options)
        _require("flash", network.flash_bytes, budget.flash, "the model without its head")
        options = replace(options, flash_bytes=budget.flash - network.flash_bytes)
    library, contents = c.generate(model, options)
    if budget.flash is not None and library.flash_bytes > budget.flash and model.head:
        room = budget.flash - (library.flash_bytes - library.constant_bytes) - network.constant_bytes
        vectors = model.graph.run(kept.validation_windows)
        cut = cut_head(model.head, model.graph.output.tensor, room, vectors, kept.validation_labels)
        model = replace(model, head=cut.head)
        notes += [cut.note] if cut.note else []
        library, contents = c.generate(model, options)
    _require("flash", library.flash_bytes, budget.flash, "the model")
    _require("RAM", library.ram_bytes, budget.ram, "the model")
    return Fitted(model, library, contents, notes)


def _tighter(room: int, limit: int | None) -> int:
    return room if limit is None else min(room, limit)


def _require(memory: str, needed: int, allowed: int | None, what: str) -> None:
    if allowed is not None and needed > allowed:
        raise ModelError(
            f"{what} needs up to {needed:,} bytes of {memory}, and the budget is {allowed:,}; "
            "choose a smaller model, a shorter window or a lower rate"
        )
