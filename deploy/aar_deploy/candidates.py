"""What the search may try, and in which order."""

import math
from dataclasses import dataclass, field, replace
from itertools import product

from aar.errors import AarError
from aar.sensor import ACCELEROMETER, WindowShape
from aar.windows import Windowing, Windows
from aar_train.recipes import DEFAULT, RECIPES

# Each model's first round. The first two are the most unlike: a network with memory, and trees on features.
MODELS = {DEFAULT: 0, "a": 0, "hcnn": 1, "b": 2, "e": 3, "iba-net": 3}
WINDOW_SECONDS = (1.0, 2.0, 5.0, 10.0, 20.0)
LOWER_RATES_HZ = (50.0, 25.0, 12.5, 5.0)
MIN_STEPS = 10

_LIKELIEST_RATE_HZ = 20  # holds the chewing and the gaits of livestock, with their first overtones
_WORTHWHILE_SHARE = 0.75  # of the recorded rate


@dataclass(frozen=True)
class Candidate:
    """A model starts from one window, rate and set of channels. Each later round changes one of them by a step."""

    model: str
    window_seconds: float
    rate_hz: float
    channels: tuple[str, ...]
    round: int = field(default=0, compare=False)
    parents: tuple["Candidate", ...] = field(default=(), compare=False, repr=False)  # a step nearer to the start

    @property
    def name(self) -> str:
        return self.names[-1]

    @property
    def names(self) -> tuple[str, ...]:
        """By which --only can ask for it."""
        any_window = f"{self.model}-{self.rate_hz:g}hz-{len(self.channels)}ch"
        return self.model, any_window, f"{any_window}-{self.window_seconds:g}s"

    def windowing(self, asked: Windowing, recorded: WindowShape) -> Windowing:
        """As `asked` wherever that gives the same windows, so that they are cut once."""
        return replace(
            asked,
            seconds=self.window_seconds,
            rate_hz=asked.rate_hz if self.rate_hz == recorded.rate_hz else self.rate_hz,
            channels=asked.channels if self.channels == recorded.channels else self.channels,
        )


def list_candidates(
    windows: Windows, seconds: float, fixed: bool = False, only: tuple[str, ...] = ()
) -> list[Candidate]:
    """In an order that no score affects, starting from windows of `seconds`. `only` names models or candidates."""
    suited = [name for name, recipe in RECIPES.items() if recipe.multi_label or not windows.multi_label]
    usual = [name for name in MODELS if name in suited] or suited
    lengths = [seconds] if fixed else list(WINDOW_SECONDS)
    every = [one for model in dict.fromkeys([*usual, *suited]) for one in _grid(model, windows.shape, lengths, seconds)]
    if unknown := set(only) - {name for one in every for name in one.names}:
        raise AarError(
            f"--only cannot try {', '.join(sorted(unknown))} on this data; "
            f"name models ({', '.join(suited)}) or candidates such as {every[0].name}"
        )
    return sorted((one for one in every if set(one.names) & set(only or usual)), key=lambda one: one.round)


def _grid(model: str, recorded: WindowShape, lengths: list[float], first: float) -> list[Candidate]:
    """In order of rounds. In a round, the window changes first and the rate last."""
    rates = [recorded.rate_hz, *(rate for rate in LOWER_RATES_HZ if rate <= _WORTHWHILE_SHARE * recorded.rate_hz)]
    rates = [rate for rate in rates if rate * max(lengths) >= MIN_STEPS or rate == recorded.rate_hz]
    likeliest = min(rates, key=lambda rate: abs(math.log(rate / _LIKELIEST_RATE_HZ)))
    accelerometer = tuple(name for name in recorded.channels if name in ACCELEROMETER)
    sets = list(dict.fromkeys(filter(None, (accelerometer, recorded.channels))))
    sets = sets[:1] if "input" in RECIPES[model].options else sets  # those never read a gyroscope
    start = lengths.index(first), 0, rates.index(likeliest)

    def steps(place: tuple[int, ...]) -> list[int]:
        return [abs(a - b) for a, b in zip(place, start, strict=True)]

    grid: dict[tuple[int, ...], Candidate] = {}
    places = product(range(len(lengths)), range(len(sets)), range(len(rates)))
    for place in sorted(places, key=lambda place: (sum(steps(place)), steps(place)[::-1], -place[2])):
        seconds, channels, rate = lengths[place[0]], sets[place[1]], rates[place[2]]
        if seconds * rate >= MIN_STEPS or place == start:
            parents = tuple(one for at, one in grid.items() if math.dist(at, place) == 1)
            grid[place] = Candidate(model, seconds, rate, channels, MODELS.get(model, 0) + sum(steps(place)), parents)
    return list(grid.values())
