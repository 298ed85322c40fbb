"""Reads a LightGBM model into the `Trees` head."""

import re
from collections.abc import Sequence
from dataclasses import replace

import lightgbm
import numpy as np

from aar.arrays import Array
from aar.errors import ModelError
from aar.graph.heads import Trees
from aar.graph.heads.probes import probes
from aar.graph.heads.recoding import ZERO, Recoding
from aar_train.heads.ensemble import Tree, join_trees

_CLASSIFIERS = ("binary", "cross_entropy", "multiclass", "multiclassova")
_PROBES, _MAX_DIFFERING = 1000, 0.01

# The parts of a split's decision_type.
_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_MISSING, _NOTHING_MISSING, _ZERO_MISSING = 12, 0, 4


def from_lightgbm(booster: lightgbm.Booster, text: str | None = None) -> Trees:
    """A classifier, up to its best iteration. A binary model's class 0 always scores 0.

    Pass the `text` of a file that may be damaged: LightGBM corrupts memory when it prints a split on a missing feature.
    """
    reader = BoosterReader(booster.num_feature())
    outputs = booster.num_model_per_iteration()
    try:
        reader.read(text or booster.model_to_string(), range(outputs) if outputs > 1 else [1])
    except (LookupError, ValueError) as error:
        raise ModelError("the LightGBM model is damaged") from error
    trees = reader.head(np.zeros(max(outputs, 2)), multi_label=False)
    _require_same_labels(trees, booster)
    return trees


def _require_same_labels(trees: Trees, booster: lightgbm.Booster) -> None:
    """Boosting that diverged on a rare class leaves a few huge leaves, beside which the others round to nothing."""
    vectors = probes(trees, _PROBES)
    margins = np.asarray(booster.predict(vectors, raw_score=True))
    labels = margins.argmax(axis=1) if margins.ndim == 2 else margins > 0
    if (differing := np.mean(trees.decide(vectors)[1] != labels)) > _MAX_DIFFERING:
        raise ModelError(
            f"the LightGBM model has leaves as large as {np.abs(trees.values).max() * trees.scale:,.0f}, and rounding "
            f"all to 15 bits changes {differing:.0%} of its labels; train it with max_delta_step or lambda_l2"
        )


class BoosterReader:
    """Gathers the trees of one or more boosters that see the same vector."""

    def __init__(self, length: int) -> None:
        self._length = length
        self._trees: list[Tree] = []
        self._offsets: dict[int, float] = {}
        self._has_gaps = False
        self._sets: dict[tuple[int, bytes], int] = {}

    def read(self, text: str, targets: Sequence[int]) -> None:
        """Add the outputs of a booster, as `save_model` writes it, to the scores `targets`."""
        header, *blocks = text.partition("\nend of trees")[0].split("\nTree=")
        objective = _fields(header).get("objective", "custom").split()[0]
        if objective not in _CLASSIFIERS:
            raise ModelError(
                f"the LightGBM model's objective is {objective}; only these classifiers can be read: "
                + ", ".join(_CLASSIFIERS)
            )
        weight = len(targets) / len(blocks) if "\naverage_output\n" in header else 1.0
        for index, block in enumerate(blocks):
            round_, output = divmod(index, len(targets))
            tree = self._tree(_fields(block), int(targets[output]), round_)
            if round_ == 0:  # it carries the class's prior, which would coarsen the scale of all leaves
                self._offsets[tree.target] = weight * tree.values[0, 0]
                tree = replace(tree, values=tree.values - tree.values[0, 0])
            self._trees.append(replace(tree, values=weight * tree.values))

    def head(self, biases: Array, multi_label: bool) -> Trees:
        offsets = np.array([self._offsets.get(target, 0.0) for target in range(len(biases))])
        return join_trees(self._trees, biases + offsets, self._length, multi_label, self._recoding())

    def _tree(self, fields: dict[str, str], target: int, round_: int) -> Tree:
        """LightGBM's split i stays node i, and the leaves follow in their order."""
        if fields.get("is_linear") == "1":
            raise ModelError("the LightGBM model has linear leaves; train it without linear_tree")
        splits = int(fields["num_leaves"]) - 1
        leaves = np.arange(splits, 2 * splits + 1)
        children = _numbers(fields, "left_child", "right_child").astype(np.int64).reshape(2, -1).T
        children = np.concatenate([np.where(children < 0, splits + ~children, children), np.c_[leaves, leaves]])
        features, thresholds, nan_right = (np.pad(part, (0, splits + 1)) for part in self._splits(fields))
        values = _numbers(fields, "internal_value", "leaf_value")[:, None]
        samples = _numbers(fields, "internal_count", "leaf_count")
        if sorted(children[:splits].flat) != list(range(1, 2 * splits + 1)) or not np.isfinite(values).all():
            raise ValueError("these nodes are no tree")
        return Tree(target, round_, features, thresholds, nan_right, children, values, samples)

    def _splits(self, fields: dict[str, str]) -> tuple[Array, Array, Array]:
        features, kinds = _numbers(fields, "split_feature", "decision_type").astype(np.int64).reshape(2, -1)
        if not ((features >= 0) & (features < self._length)).all():
            raise ModelError("the LightGBM model is damaged: a tree splits on a feature that it does not have")
        stated = _numbers(fields, "threshold")
        missing, categorical = kinds & _MISSING, kinds & _CATEGORICAL != 0
        nan_right = np.where(missing == _NOTHING_MISSING, stated < 0, kinds & _DEFAULT_LEFT == 0)
        # LightGBM rounds tiny values to zero before it compares, so they must all fall on zero's side.
        around_zero = np.where(stated < 0, np.nextafter(-ZERO, np.float32(-1)), ZERO)
        thresholds = np.where(np.abs(stated) <= ZERO, around_zero, stated)
        gapped = (missing == _ZERO_MISSING) & ~categorical
        self._has_gaps |= bool(gapped.any())
        features[gapped] += self._length
        if categorical.any():
            words = _numbers(fields, "cat_threshold").astype(np.uint32)
            sets = np.split(words, _numbers(fields, "cat_boundaries").astype(int)[1:-1])
            for split in np.flatnonzero(categorical):
                key = (int(features[split]), sets[int(stated[split])].tobytes())
                features[split] = 2 * self._length + self._sets.setdefault(key, len(self._sets))
                thresholds[split] = 0.5
        return features, thresholds, nan_right

    def _recoding(self) -> Recoding | None:
        if not self._has_gaps and not self._sets:
            return None
        return Recoding(
            set_features=np.array([feature for feature, _ in self._sets], np.int32),
            set_starts=np.cumsum([0, *(len(words) // 4 for _, words in self._sets)]).astype(np.int32),
            set_words=np.frombuffer(b"".join(words for _, words in self._sets), np.uint32),
        )


def _fields(block: str) -> dict[str, str]:
    return dict(re.findall(r"^(\w+)=(.*)$", block, re.MULTILINE))


def _numbers(fields: dict[str, str], *names: str) -> Array:
    return np.array([number for name in names for number in fields[name].split()], np.float64)
