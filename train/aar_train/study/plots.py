"""A study's pictures."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import matplotlib as mpl
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aar_train.study.grid import written
from aar_train.study.results import Results, Standing

MAX_PAIRS = 28  # beyond that, only those with the best variant are drawn
MAX_MATRICES = 12

_INFLATED = "window-level folds (inflated)"
_NUMBERED_CLASSES = 8


def draw_all(results: Results, folder: Path) -> None:
    """Draw the pictures that this study has data for."""
    with mpl.rc_context({"text.parse_math": False}):
        for name, draw in PICTURES.items():
            if figure := draw(results):
                if results.summary.synthetic:
                    figure.suptitle("Synthetic data")
                figure.savefig(folder / name, dpi=120)


def _rows(names: list[str], quantity: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7 + 0.08 * max(map(len, names)), 1.5 + 0.3 * len(names)), layout="constrained")
    axes = figure.subplots()
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel=quantity, ylim=(len(names) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    return figure, axes


def _panels(count: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    columns = min(count, 3)
    rows = -(-count // columns)
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def _scores(results: Results) -> Figure:
    variants = results.summary.variants
    names, places = [variant.name for variant in variants], range(len(variants))
    figure, axes = _rows(names, "Macro F1")
    animals = results.by_animal.group_by("variant", "animal").agg(pl.col("value").mean())
    axes.plot([v.macro_f1 for v in variants], places, "o", color="C0", zorder=3, label="new animals, pooled")
    axes.plot(animals["value"], [names.index(name) for name in animals["variant"]], "|", c="0.5", label="each animal")
    if variants[0].macro_f1_inflated is not None:
        inflated = np.array([v.macro_f1_inflated for v in variants])
        axes.plot(inflated, places, "o", color="C1", fillstyle="none", label=_INFLATED)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure


def _pairs(results: Results) -> Figure | None:
    if not (comparison := results.summary.comparison):
        return None
    pairs = comparison.pairs
    if len(pairs) > MAX_PAIRS:
        pairs = [pair for pair in pairs if pair.first == pairs[0].first]
    names = [f"{pair.first}  against  {pair.second}" for pair in pairs]
    figure, axes = _rows(names, "Difference in an animal's macro F1, with Tukey's 95% interval")
    axes.axvline(0, color="0.3", linewidth=1)
    reach = pairs[0].high - pairs[0].difference
    axes.errorbar([pair.difference for pair in pairs], range(len(pairs)), xerr=reach, fmt="o", capsize=3)
    return figure


def _sweeps(results: Results) -> Figure | None:
    """A panel for each number that was varied, and a line for each set of variants that differ only in that."""
    variants = results.summary.variants
    keys = dict.fromkeys(key for variant in variants for key in variant.settings)
    sweeps = {key: lines for key in keys if (lines := _lines(variants, key))}
    if not sweeps:
        return None
    figure, panels = _panels(len(sweeps), 6, 4)
    for axes, (key, lines) in zip(panels, sweeps.items(), strict=True):
        for line in lines:
            x = [variant.settings[key] for variant in line]
            name = line[0].name.replace(f", {key} {written(x[0])}", "")
            (drawn,) = axes.plot(x, [variant.macro_f1 for variant in line], "o-", label=name)
            axes.plot(x, np.array([v.macro_f1_inflated for v in line], float), ":", color=drawn.get_color())
        axes.set(xlabel=key, ylabel="Macro F1")
        axes.set_title(f"Solid: new animals. Dotted: {_INFLATED}.", fontsize="medium")
        axes.legend(frameon=False)
    return figure


def _lines(variants: list[Standing], key: str) -> list[list[Standing]]:
    alike = defaultdict(list)
    for variant in variants:
        if type(variant.settings.get(key)) in (int, float):
            alike[repr(variant.settings | {key: None})].append(variant)
    return [sorted(line, key=lambda v: v.settings[key]) for _, line in sorted(alike.items()) if len(line) > 1]


def _confusion(results: Results) -> Figure:
    """Of the best variants on new animals. Each row adds up to 1."""
    shown = results.summary.variants[:MAX_MATRICES]
    side = 3 + 0.25 * min(results.confusion["truth"].n_unique(), 30)
    figure, panels = _panels(len(shown), side, side)
    for axes, variant in zip(panels, shown, strict=True):
        cells = results.confusion.filter(variant=variant.name, cv=results.summary.cv)
        names = cells["truth"].unique(maintain_order=True).to_list()
        counts = np.zeros((len(names), len(names)))
        for truth, predicted, windows in cells.select("truth", "said", "windows").iter_rows():
            counts[names.index(truth), names.index(predicted)] += windows
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel="Said", ylabel="True", title=variant.name)
        for (row, column), share in np.ndenumerate(shares) if len(names) <= _NUMBERED_CLASSES else ():
            axes.text(column, row, f"{share:.2f}", ha="center", va="center", color="white" if share > 0.6 else "black")
    return figure


PICTURES: dict[str, Callable[[Results], Figure | None]] = {
    "scores.png": _scores,
    "pairs.png": _pairs,
    "sweeps.png": _sweeps,
    "confusion.png": _confusion,
}
