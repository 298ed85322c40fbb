"""What a user asks of a deployment."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from aar.errors import AarError
from aar.graph import build
from aar.graph.core import Graph
from aar.graph.model import Model
from aar.hardware.boards import find_board
from aar.sensor import WindowShape
from aar.windows import Windowing
from aar_export.fitting import Budget
from aar_host.collar.power import Power
from aar_train.recipes import DEFAULT
from aar_train.settings import Settings


@dataclass(frozen=True)
class Request:
    data: Path
    board: str
    flash: int | None = None  # bytes for the model
    ram: int | None = None
    cell_mah: float = Power.cell_mah
    minutes: float = 10.0
    window_seconds: float = Windowing.seconds
    rate_hz: float | None = None  # the highest that is tried; None: the recordings' own
    channels: tuple[str, ...] | None = None  # the most that are tried
    only: tuple[str, ...] = ()  # models or candidates
    seed: int = Settings.seed

    def __post_init__(self) -> None:
        find_board(self.board)
        Power(self.cell_mah)
        Settings(DEFAULT, self.seed)
        for option, value in ("minutes", self.minutes), ("flash", self.flash), ("ram", self.ram):
            if value is not None and not value > 0:
                raise AarError(f"--{option} must be above 0, not {value:g}")

    @property
    def windowing(self) -> Windowing:
        return Windowing(float(self.window_seconds), self.rate_hz, self.channels)

    @property
    def power(self) -> Power:
        return Power(float(self.cell_mah))

    def limits(self, shape: WindowShape) -> Budget:
        """The tighter of the budgets and of what the board has room for beside such a window."""
        window_alone = Model(shape, (), Graph(build.window(shape.steps, len(shape.channels))), None)
        return Budget(self.flash, self.ram, self.board).on_board(window_alone)

    @property
    def command(self) -> str:
        """The same request, for a shell."""
        return command_line(
            "aar-deploy",
            data=self.data,
            board=self.board,
            **window_options(self.windowing),
            flash=self.flash,
            ram=self.ram,
            battery=f"{self.cell_mah:.10g}mAh",
            seed=self.seed,
            minutes=self.minutes,
            only=",".join(self.only) or None,
        )


def window_options(windowing: Windowing) -> dict[str, object]:
    channels = windowing.channels and ",".join(windowing.channels)
    return {"window": windowing.seconds, "rate": windowing.rate_hz, "channels": channels}


def command_line(program: str, **options: object) -> str:
    """For a POSIX shell. An option that is None is left out, and one that is True is a flag."""
    words = program.split()
    for name, value in options.items():
        if value is not None:
            text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
            words += [f"--{name}"] if value is True else [f"--{name}", text]
    return shlex.join(words)
