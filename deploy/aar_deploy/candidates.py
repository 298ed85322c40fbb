"""What the search tries, and in which order."""

import math
from dataclasses import dataclass, replace

from aar.errors import AarError
from aar.sensor import ACCELEROMETER, WindowShape
from aar.windows import Windowing, Windows
from aar_train.recipes import DEFAULT, RECIPES

# Quick and small ones first. `a` comes early because it reads posture, which the default model cannot.
MODELS = (DEFAULT, "a", "b", "hcnn", "e", "iba-net")
LOWER_RATES_HZ = (50.0, 25.0, 12.5, 5.0)

_LIKELIEST_RATE_HZ = 20  # holds the chewing and the gaits of livestock, with their first overtones
_WORTHWHILE_SHARE = 0.75  # of the recorded rate
_MIN_STEPS = 10


@dataclass(frozen=True)
class Candidate:
    model: str
    rate_hz: float
    channels: tuple[str, ...]

    @property
    def name(self) -> str:
        return f"{self.model}-{self.rate_hz:g}hz-{len(self.channels)}ch"

    def windowing(self, asked: Windowing, recorded: WindowShape) -> Windowing:
        """As `asked` wherever that gives the same windows, so that they are cut once."""
        return replace(
            asked,
            rate_hz=asked.rate_hz if self.rate_hz == recorded.rate_hz else self.rate_hz,
            channels=asked.channels if self.channels == recorded.channels else self.channels,
        )


def list_candidates(windows: Windows, only: tuple[str, ...] = ()) -> list[Candidate]:
    """In an order that no score affects. `only` names models or candidates."""
    suited = [name for name, recipe in RECIPES.items() if recipe.multi_label or not windows.multi_label]
    usual = [name for name in MODELS if name in suited] or suited
    every = _ordered(list(dict.fromkeys([*usual, *suited])), windows.shape)
    if unknown := set(only) - {name for one in every for name in (one.model, one.name)}:
        raise AarError(
            f"--only cannot try {', '.join(sorted(unknown))} on this data; "
            f"name models ({', '.join(suited)}) or candidates such as {every[0].name}"
        )
    return [one for one in every if {one.model, one.name} & set(only or usual)]


def _ordered(models: list[str], shape: WindowShape) -> list[Candidate]:
    """Nearest first to the first model at the likeliest rate. The gyroscope is tried mainly there, for its cost."""
    accelerometer = tuple(name for name in shape.channels if name in ACCELEROMETER)
    distances = {}
    for model_rank, model in enumerate(models):
        for rate_rank, rate in enumerate(_rates(shape)):
            for channels in dict.fromkeys(filter(None, (shape.channels, accelerometer))):
                gyroscope = channels != accelerometer
                if not (gyroscope and "input" in RECIPES[model].options):  # those never read it
                    distance = 3 * model_rank + 2 * rate_rank
                    distances[Candidate(model, rate, channels)] = distance * (2 if gyroscope else 1)
    return sorted(distances, key=distances.__getitem__)


def _rates(shape: WindowShape) -> list[float]:
    lower = [rate for rate in LOWER_RATES_HZ if _MIN_STEPS / shape.seconds <= rate <= _WORTHWHILE_SHARE * shape.rate_hz]
    return sorted([shape.rate_hz, *lower], key=lambda rate: abs(math.log(rate / _LIKELIEST_RATE_HZ)))
