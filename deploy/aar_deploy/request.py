"""What a user asks of a deployment."""

import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from aar.errors import AarError, ModelError
from aar.graph import build
from aar.graph.core import Graph
from aar.graph.heads import Largest
from aar.graph.model import Model
from aar.hardware.boards import find_board
from aar.hardware.imus import Sensor, find_sensor
from aar.sensor import ACCELEROMETER, WindowShape
from aar.windows import Windowing
from aar_export.fitting import Budget
from aar_firmware.collar import Collar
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
    window_seconds: float | None = None  # None: several are tried
    rate_hz: float | None = None  # the highest that is tried; None: the recordings' own
    channels: tuple[str, ...] | None = None  # the most that are tried
    only: tuple[str, ...] = ()  # models or candidates
    seed: int = Settings.seed
    sensor: str | None = None  # None: all are tried
    epochs: int | None = None  # at most
    radio: str = Collar.radio
    region: str = Collar.region
    jobs: int | None = None  # fits at once; None: one for each core

    def __post_init__(self) -> None:
        find_board(self.board)
        Power(self.cell_mah)
        Settings(DEFAULT, self.seed, self.epochs)
        self.windowing(Windowing.seconds if self.window_seconds is None else self.window_seconds)
        self.collar(find_sensor()).plan(outline(WindowShape(25, 250, ACCELEROMETER), ("a", "b")))  # checks the radio
        if self.sensor is not None:
            find_sensor(self.sensor)
        for option, value in ("minutes", self.minutes), ("flash", self.flash), ("ram", self.ram), ("jobs", self.jobs):
            if value is not None and not value > 0:
                raise AarError(f"--{option} must be above 0, not {value:g}")

    def windowing(self, seconds: float) -> Windowing:
        return Windowing(float(seconds), self.rate_hz, self.channels)

    @property
    def power(self) -> Power:
        return Power(float(self.cell_mah))

    @property
    def radio_options(self) -> dict[str, str]:
        """Those that differ from aar-firmware's defaults."""
        return {name: value for name in ("radio", "region") if (value := getattr(self, name)) != getattr(Collar, name)}

    def collar(self, sensor: Sensor) -> Collar:
        return Collar(sensor=sensor.imu.name, mode=sensor.mode.name, radio=self.radio, region=self.region)

    def limits(self, shape: WindowShape) -> Budget:
        """The tighter of the budgets and of what the board has room for beside such a window."""
        return Budget(self.flash, self.ram, self.board).on_board(outline(shape))

    def check_fits(self, shape: WindowShape, flash_bytes: int | None, ram_bytes: int | None) -> None:
        limits = self.limits(shape)
        for memory, needed, limit in ("flash", flash_bytes, limits.flash), ("RAM", ram_bytes, limits.ram):
            if needed and limit is not None and needed > limit:
                raise ModelError(f"it needs {needed:,} bytes of {memory}, and the budget is {limit:,}")

    @property
    def command(self) -> str:
        """The same request, for a shell."""
        return command_line(
            "aar-deploy",
            data=self.data,
            board=self.board,
            window=self.window_seconds,
            rate=self.rate_hz,
            channels=self.channels,
            sensor=self.sensor,
            **self.radio_options,
            flash=self.flash,
            ram=self.ram,
            battery=f"{self.cell_mah:.10g}mAh",
            seed=self.seed,
            epochs=self.epochs,
            minutes=self.minutes,
            only=self.only or None,
        )


def outline(shape: WindowShape, classes: tuple[str, ...] = (), multi_label: bool = False) -> Model:
    """A model with no layers, for what depends only on its window and classes."""
    return Model(shape, classes, Graph(build.window(shape.steps, len(shape.channels))), Largest(), multi_label)


def command_line(program: str, **options: object) -> str:
    """For this system's shell. An option that is None is left out, and one that is True is a flag."""
    words = program.split()
    for name, value in options.items():
        if value is not None:
            text = ",".join(value) if isinstance(value, tuple) else str(value)
            text = text.removesuffix(".0") if isinstance(value, float) else text
            words += [f"--{name}"] if value is True else [f"--{name}", text]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
