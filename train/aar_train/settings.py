"""What a user chooses about a fit."""

from dataclasses import dataclass, fields
from typing import Any, Literal, TypeAlias, get_args

from aar.errors import ModelError
from aar_train.recipes import RECIPES, Recipe

Scheme: TypeAlias = Literal["holdout", "loso", "kfold", "none"]
Input: TypeAlias = Literal["norm", "axes"]
Domain: TypeAlias = Literal["time", "dft"]
FeatureSet: TypeAlias = Literal["catalogue", "tsfel", "tsfresh"]
Smoother: TypeAlias = Literal["none", "hmm"]
Rotation: TypeAlias = Literal["median", "mean", "none"]

MAX_SEED = 2**31 - 1


@dataclass(frozen=True)
class Settings:
    """A model and its options. An option that the model does not take must keep its default."""

    model: str
    seed: int = 42
    epochs: int | None = None  # at most; None: the model's own limit
    input: Input = "norm"
    domain: Domain = "time"
    features: FeatureSet = "catalogue"
    top: int | None = None  # features kept; None: the paper's number
    rotation: Rotation = "median"
    angles: bool = True
    highpass: float | None = None  # Hz
    tau: float = 0.4
    etf_share: float = 0.3
    own: Recipe | None = None  # a user's model, which `model` then only names
    smoother: Smoother = "none"  # for a model with no memory of its own

    def __post_init__(self) -> None:
        if self.model not in RECIPES and not self.own:
            raise ModelError(f"there is no model {self.model!r}; choose from {', '.join(RECIPES)}")
        for field in fields(self):
            if field.name not in (*self.used, "own", "smoother") and getattr(self, field.name) != field.default:
                takers = ", ".join(name for name, recipe in RECIPES.items() if field.name in recipe.options)
                raise ModelError(f"model {self.model} has no --{field.name.replace('_', '-')}; it is for {takers}")
        for holds, rule in (
            (0 <= self.seed <= MAX_SEED, f"--seed must be from 0 to {MAX_SEED}"),
            (self.epochs is None or self.epochs > 0, "--epochs must be at least 1"),
            (self.top is None or self.top > 0, "--top must be at least 1"),
            (self.highpass is None or self.highpass > 0, "--highpass must be above 0 Hz"),
            (0.01 <= self.tau <= 100, "--tau must be from 0.01 to 100"),
            (self.smoother in get_args(Smoother), "--smoother must be none or hmm"),
            (
                self.smoother == "none" or not self.recipe.remembers,
                f"model {self.model} remembers; it needs no --smoother",
            ),
            (0 <= self.etf_share <= 1, "--etf-share must be from 0 to 1"),
            (self.features == "catalogue" or self.domain == "time", "--domain dft needs --features catalogue"),
        ):
            if not holds:
                raise ModelError(rule)

    @property
    def recipe(self) -> Recipe:
        return self.own or RECIPES[self.model]

    @property
    def used(self) -> dict[str, Any]:
        """The settings that this model takes. Every model takes `epochs`, so one command line serves them all."""
        smoother = () if self.smoother == "none" else ("smoother",)
        return {name: getattr(self, name) for name in ("model", "seed", "epochs", *self.recipe.options, *smoother)}
