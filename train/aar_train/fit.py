"""One fit: an extractor, then one head on its quantised vectors, which the float model reads too."""

from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name

from aar.arrays import Array
from aar.errors import DataError
from aar.graph.heads import Head, Largest
from aar.graph.model import Model
from aar.windows import Windows
from aar_train.batches import apply
from aar_train.extractor import Extractor, standardised
from aar_train.heads.fit import fit_head
from aar_train.recipes import RECIPES
from aar_train.settings import Settings
from aar_train.task import Task

MIN_STEPS = 5


@dataclass(frozen=True)
class Fit:
    """A trained model in both forms."""

    float_model: Model
    int8_model: Model
    extractor: Extractor
    files: dict[str, str]  # the head in its library's own text format


def check_suits(windows: Windows, settings: Settings) -> None:
    """Refuse windows that the model cannot learn from."""
    if windows.shape.steps < MIN_STEPS:
        raise DataError(
            f"a window needs at least {MIN_STEPS} samples, and these have {windows.shape.steps}; "
            "raise --window or --rate"
        )
    if windows.multi_label and not settings.recipe.multi_label:
        takers = " or ".join(name for name, recipe in RECIPES.items() if recipe.multi_label)
        raise DataError(
            f"several behaviours hold at once in this data, and model {settings.model} gives one; use {takers}"
        )


def fit_extractor(task: Task) -> Extractor:
    check_suits(task.windows, task.settings)
    named = task.settings.recipe.extractor
    extractor: Extractor = (resolve_name(f"aar_train.models.{named}") if isinstance(named, str) else named)(task)
    return extractor


def fit_model(task: Task, extractor: Extractor | None = None) -> Fit:
    """`extractor` may come from another model whose recipe names the same one, on the same fold."""
    extractor = extractor or fit_extractor(task)
    if task.settings.recipe.head == "neighbours" and not extractor.int8_graph.output.tensor.is_float:
        extractor = standardised(extractor, task)
    head, files = _fit_head(task, extractor)
    windows = task.windows
    model = partial(Model, windows.shape, windows.classes, head=head, multi_label=windows.multi_label)
    return Fit(model(extractor.float_graph), model(extractor.int8_graph), extractor, files)


def _fit_head(task: Task, extractor: Extractor) -> tuple[Head, dict[str, str]]:
    windows, kind = task.windows, task.settings.recipe.head
    if kind is None:
        return Largest(), {}

    def examples(indices: Array) -> tuple[Array, Array]:
        if extractor.table is not None:
            return extractor.table[indices], windows.labels[indices]
        return apply(extractor.int8_graph.run, windows.samples, indices), windows.labels[indices]

    task.progress(f"fitting the {kind} head", 0.95)
    train, validation = examples(task.fold.train), examples(task.fold.validation)
    fitted = fit_head(kind, train, validation, task.classes, windows.multi_label, task.settings.seed)
    return fitted.head, fitted.files
