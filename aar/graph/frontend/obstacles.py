"""Why a model cannot be turned into a graph: all the reasons at once, in the order in which its layers run."""

from collections.abc import Iterator
from contextlib import contextmanager

from aar.errors import ModelError

_MAX_LISTED, _MAX_PLACES = 20, 3


class UnsupportedError(Exception):
    """A layer, or a use of one, that the graph cannot express. Whoever catches it adds where it stands."""


class UnknownError(Exception):
    """A layer cannot be judged, because it reads the result of one that is refused already."""


def require(holds: object, limit: str) -> None:
    if not holds:
        raise UnsupportedError(limit)


class Obstacles:
    """Layers that fail for one reason share a line."""

    def __init__(self) -> None:
        self._places: dict[str, list[str]] = {}

    def __bool__(self) -> bool:
        return bool(self._places)

    def add(self, place: str, reason: str) -> None:
        self._places.setdefault(reason, []).append(place)

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        """Note what stops the block, and go on."""
        try:
            yield
        except (UnsupportedError, ModelError) as error:
            self.add(place, str(error))
        except UnknownError:
            assert self

    def refuse(self, verdict: str) -> None:
        """Raise, if there are any."""
        lines = []
        for reason, places in self._places.items():
            more = f" and {len(places) - _MAX_PLACES} more" * (len(places) > _MAX_PLACES)
            lines.append(f"{', '.join(places[:_MAX_PLACES])}{more}: {reason}")
        if len(lines) == 1:
            raise ModelError(f"{verdict}: {lines[0]}")
        if lines:
            listed = "".join(f"\n{number}. {line}" for number, line in enumerate(lines[:_MAX_LISTED], 1))
            raise ModelError(f"{verdict}, for {len(lines)} reasons:{listed}" + "\n..." * (len(lines) > _MAX_LISTED))
