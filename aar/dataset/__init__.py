"""Windows from a table, a folder or a dataset.toml: labelled ones for training, and all of them in order of time."""

from aar.dataset.labelled import load_windows
from aar.dataset.sources import Data
from aar.dataset.timed import TimedWindows, timed_windows
from aar.dataset.truth import Truth

__all__ = ["Data", "TimedWindows", "Truth", "load_windows", "timed_windows"]
