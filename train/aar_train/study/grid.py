"""What a study compares: a TOML file of settings, where a list gives each of its values a turn."""

import math
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import Field, dataclass, fields
from difflib import get_close_matches
from itertools import product
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from aar.errors import AarError, ModelError
from aar.windows import Windowing
from aar_train.recipes import RECIPES
from aar_train.settings import Settings

STUDIES = "_studies"  # the folder of results, beside the runs; none of those can have this name
MAX_VARIANTS = 200
MAX_SEEDS = 100
MAX_BYTES = 1 << 16
SHIPPED = {path.stem: path for path in sorted((Path(__file__).parent / "configs").glob("*.toml"))}

Scheme: TypeAlias = Literal["loso", "grouped", "kfold"]
SCHEMES: tuple[Scheme, ...] = ("loso", "grouped", "kfold")  # those that test on new animals come first

_T = TypeVar("_T")
_Grid: TypeAlias = dict[str, list[Any]]


@dataclass(frozen=True)
class Ablation:
    """A change to IBA-Net that only a study makes. The defaults are the model itself."""

    fusion: Literal["router", "mean", "full-rate", "half-rate", "fifth-rate"] = "router"
    loss: Literal["balanced-focal", "cross-entropy", "weighted-cross-entropy", "acsl"] = "balanced-focal"


# A config's keys are the options of aar-train.
_RENAMED = {"seconds": "window", "rate_hz": "rate"}
_KEYS: dict[type, dict[str, Field[Any]]] = {
    kind: {_RENAMED.get(field.name, field.name): field for field in fields(kind) if field.name != "own"}
    for kind in (Settings, Windowing, Ablation)
}
_WHOLE_STUDY = ("cv", "seed")


@dataclass(frozen=True)
class Variant:
    """One point of the grid."""

    windowing: Windowing
    settings: Settings  # each of the study's seeds takes the place of this one's
    ablation: Ablation

    @property
    def choices(self) -> dict[str, Any]:
        """Every key that applies to this model, with its value."""
        parts = (self.settings, self.windowing, self.ablation)
        values = {key: getattr(part, field.name) for part in parts for key, field in _KEYS[type(part)].items()}
        return {key: value for key, value in values.items() if _takes(self.settings.model, key)}


@dataclass(frozen=True)
class Study:
    variants: dict[str, Variant]  # by a name that says what sets each apart
    schemes: tuple[Scheme, ...]
    seeds: tuple[int, ...]


def study_folder(runs: Path, name: str) -> Path:
    """Where the results of the study `name` lie."""
    if not name or name.startswith(".") or Path(name).name != name:
        raise AarError(f"{name!r} cannot name a study: give a --name that has no / and does not start with a dot")
    return runs / STUDIES / name


def read_config(name: str) -> dict[str, Any]:
    """A shipped config by its name, or else a file."""
    path = SHIPPED.get(name, Path(name))
    if not path.is_file():
        raise AarError(f"there is no config {name}; give a TOML file or one of {', '.join(SHIPPED)}")
    if path.stat().st_size > MAX_BYTES:
        raise AarError(f"{path} is over {MAX_BYTES:,} bytes, too large for a study's config")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (UnicodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise AarError(f'{path} is not TOML in UTF-8: {error}. Text needs straight quotes (").') from None


def make_study(config: Mapping[str, Any], overrides: Mapping[str, Any] = {}) -> Study:
    """The top of `config` is one grid, and each [[vary]] another that changes it. `overrides` hold for them all."""
    top, fixed = _grid({key: value for key, value in config.items() if key != "vary"}), _grid(overrides)
    top |= fixed
    changes = [_grid(change) for change in _each(config.get("vary", []))]
    if misplaced := [key for change in changes for key in _WHOLE_STUDY if key in change]:
        raise AarError(f"{misplaced[0]} holds for the whole study, so it belongs above the first [[vary]]")
    schemes, seeds = _schemes(top.pop("cv", ["loso", "kfold"])), _seeds(top.pop("seed", [Settings.seed]))
    if "model" not in top:
        raise AarError("name the models to study, with --model a,b or in a config; --list shows the shipped ones")
    grids = [top, *(top | {key: value for key, value in change.items() if key not in fixed} for change in changes)]
    variants: dict[Variant, None] = {}
    for variant in (variant for grid in grids for variant in _variants(grid)):
        variants[variant] = None
        if len(variants) > MAX_VARIANTS:
            raise AarError(f"the study has more than {MAX_VARIANTS} variants; split it")
    for key in {key for grid in grids for key in grid}:
        if not any(key in variant.choices for variant in variants):
            raise ModelError(f"none of the study's models takes {key}")
    return Study(_named(list(variants), [key for key, values in top.items() if len(values) > 1]), schemes, seeds)


def _each(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _grid(table: Any) -> _Grid:
    if not isinstance(table, Mapping):
        raise AarError("vary must be a table: write [[vary]] on a line of its own, and its settings below")
    known = ["cv", *(key for keys in _KEYS.values() for key in keys)]
    grid = {key.lower().replace("-", "_"): _each(value) for key, value in table.items()}
    for key, values in grid.items():
        if key not in known:
            raise AarError(f"a study has no setting {key!r}; use {' or '.join(get_close_matches(key, known) or known)}")
        if not values:
            raise AarError(f"{key} has no values")
        grid[key] = [value.strip().lower() if isinstance(value, str) else value for value in values]
    return grid


def _schemes(names: list[Any]) -> tuple[Scheme, ...]:
    if unknown := [name for name in names if name not in SCHEMES]:
        raise AarError(f"a study has no cv {unknown[0]!r}; choose from {', '.join(SCHEMES)}")
    if set(names) == {"kfold"}:
        raise AarError("kfold alone overstates the score on new animals; add loso or grouped to cv")
    return tuple(scheme for scheme in SCHEMES if scheme in names)


def _seeds(values: list[Any]) -> tuple[int, ...]:
    if len(values) > MAX_SEEDS:
        raise AarError(f"a study takes at most {MAX_SEEDS} seeds")
    return tuple(dict.fromkeys(_checked(Settings, {"model": "a", "seed": seed}).seed for seed in values))


def _variants(grid: _Grid) -> Iterator[Variant]:
    """A model is not repeated for an option that it does not take."""
    for model in grid["model"]:
        _checked(Settings, {"model": model})
        taken = {key: values for key, values in grid.items() if _takes(model, key)} | {"model": [model]}
        if math.prod(map(len, taken.values())) > MAX_VARIANTS:
            raise AarError(f"the study has more than {MAX_VARIANTS} variants; split it")
        for values in product(*taken.values()):
            point = {key: value for key, value in zip(taken, values, strict=True) if value != "default"}
            if isinstance(point.get("channels"), str):
                point["channels"] = point["channels"].replace(",", " ").split()
            yield Variant(_checked(Windowing, point), _checked(Settings, point), _checked(Ablation, point))


def _takes(model: str, key: str) -> bool:
    if key in _KEYS[Ablation]:
        return model == "iba-net"
    if key == "smoother":
        return not RECIPES[model].remembers
    return key in ("model", "epochs", *_KEYS[Windowing], *RECIPES[model].options)


def _checked(kind: type[_T], point: Mapping[str, Any]) -> _T:
    """`kind` from its own keys of `point`. Numbers may come as text, as on a command line."""
    values: dict[str, Any] = {}
    for key, field in _KEYS[kind].items():
        try:
            values |= (
                {field.name: TypeAdapter(cast(Any, field.type)).validate_python(point[key])} if key in point else {}
            )
        except ValidationError as error:
            raise AarError(f"{key} cannot be {point[key]!r}. {error.errors()[0]['msg']}.") from None
    return kind(**values)


def _named(variants: list[Variant], swept: list[str]) -> dict[str, Variant]:
    """The model, each key that the top of the config sweeps, and whatever differs from its first variant."""
    first: dict[str, dict[str, Any]] = {}
    names = {}
    for variant in variants:
        choices = variant.choices
        usual = first.setdefault(choices.pop("model"), choices)
        apart = [f"{key} {written(value)}" for key, value in choices.items() if key in swept or value != usual[key]]
        names[", ".join([variant.settings.model, *apart])] = variant
    return names


def written(value: Any) -> str:
    """A setting's value as one gives it on the command line."""
    if isinstance(value, tuple):
        return " ".join(value)
    return "default" if value is None else str(value).lower().removesuffix(".0")
