"""Every model, by name. A definition is imported only when it is used, because torch is slow to load."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

HeadKind: TypeAlias = Literal["lightgbm", "forest", "catboost", "neighbours", "svm"]


@dataclass(frozen=True)
class Recipe:
    """An extractor and a head. Models that name the same extractor can share a trained one."""

    summary: str
    extractor: str | Callable[..., Any]  # from a Task to an Extractor; a string is module:function in models/
    head: HeadKind | None  # None: the extractor ends in class scores
    options: tuple[str, ...] = ()  # fields of Settings
    multi_label: bool = False  # whether several behaviours can hold at once
    remembers: bool = False  # whether its extractor comes with a memory


_SIGNALS = ("input", "domain")
_FEATURES = (*_SIGNALS, "features")

DEFAULT = "collar"

RECIPES = {
    "collar": Recipe(
        "Statistics of each octave of movement, two dense layers and a GRU",
        "collar.training:extract",
        None,
        remembers=True,
    ),
    "a": Recipe("Top 250 handcrafted features, LightGBM", "handcrafted:top_of_paper_1", "lightgbm", ("top",)),
    "b": Recipe("Attention extractor, 24 features, LightGBM", "attention:extract", "lightgbm"),
    "c": Recipe("B's extractor, 5 nearest neighbours", "attention:extract", "neighbours"),
    "d": Recipe("Two transformer layers and three convolutions, end to end", "transformer:extract", None),
    "e": Recipe("Multi-scale CNN with correlations, LightGBM", "multiscale:supervised", "lightgbm"),
    "f": Recipe("E's extractor trained as an autoencoder, LightGBM", "multiscale:autoencoder", "lightgbm"),
    "cnn": Recipe("Two convolutions on the accelerometer", "hybrid:cnn", None, _SIGNALS),
    "mlp": Recipe("One hidden layer on features chosen by Kendall's tau", "hybrid:mlp", None, _FEATURES),
    "hcnn": Recipe("The CNN and the MLP, joined before the last layer", "hybrid:hcnn", None, _FEATURES),
    "rf": Recipe("Random forest on the MLP's features", "handcrafted:significant", "forest", _FEATURES),
    "svm": Recipe("RBF support vector machine on the MLP's features", "handcrafted:significant", "svm", _FEATURES),
    "act4behav": Recipe(
        "Top 100 features, a binary CatBoost model for each behaviour",
        "handcrafted:top_of_paper_3",
        "catboost",
        ("features", "top", "rotation", "angles", "highpass"),
        multi_label=True,
    ),
    "iba-net": Recipe(
        "A CNN for each of three rates, a router and a fixed classifier", "iba_net:extract", None, ("tau", "etf_share")
    ),
}
