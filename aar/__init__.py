"""Animal activity recognition: from recordings to what each animal did.

In a notebook, these are enough. Data is a path, or a pandas or polars frame; tables come back as polars frames.

    aar.train(data, name)       learn from labelled recordings, and store the model under `name`
    aar.predict(name, data)     labels, bouts and time budgets of new recordings
    aar.evaluate(name, data)    scores of a stored model on labelled recordings
    aar.metrics(data)           ODBA, VeDBA, pitch and roll, which need no labels
    aar.load_windows(data)      the labelled windows, for a model of your own

The package itself holds what every later stage shares: recordings, windows, the model graph and scoring.
"""

from importlib import import_module
from typing import Any

# Each is loaded at its first use, so that importing `aar` stays quick and loads no later stage.
_HOMES = {
    "train": "aar_deploy.notebook",
    "predict": "aar_deploy.notebook",
    "evaluate": "aar_deploy.notebook",
    "metrics": "aar.curation.metrics",
    "load_windows": "aar.dataset",
    "Windowing": "aar.windows",
    "AarError": "aar.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"aar has no {name!r}; it offers {', '.join(_HOMES)}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
