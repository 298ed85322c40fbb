"""Paper 3's classifier: one binary CatBoost model for each behaviour."""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from aar.arrays import Array
from aar.errors import ModelError, missing_extra
from aar.graph.heads.pruning import pruned
from aar_train.heads.ensemble import (
    PATIENCE,
    Tree,
    bins_for,
    fixed_biases,
    join_trees,
    most_rounds,
    scored_classes,
)
from aar_train.heads.task import FittedHead, HeadTask, threads

try:
    import catboost
except ImportError as error:
    raise missing_extra("This model", "studies") from error

ROUNDS = 1000

_RANKING_ROUNDS = 100


def fit_catboost(task: HeadTask) -> FittedHead:
    trees, biases = [], fixed_biases(task)
    for label, model in train_models(task, ROUNDS).items():
        stored = _as_json(model)
        scale, (biases[label],) = stored["scale_and_bias"]
        trees += [_tree(tree, label, index, scale) for index, tree in enumerate(stored["oblivious_trees"])]
    head = join_trees(trees, biases, task.length, task.multi_label)
    # Every leaf that no training vector reached is 0, so a split between such leaves changes nothing.
    return FittedHead(pruned(head, np.ones(len(head.roots), bool), ~head.is_leaf & (head.samples > 0)))


def catboost_importances(task: HeadTask) -> Array:
    """How far each feature moves the predictions, summed over the behaviours."""
    models = train_models(task, _RANKING_ROUNDS).values()
    return sum((model.get_feature_importance() for model in models), np.zeros(task.length))


def train_models(task: HeadTask, rounds: int) -> dict[int, catboost.CatBoostClassifier]:
    return {label: _train(task, label, min(rounds, most_rounds(task))) for label in scored_classes(task)}


def _train(task: HeadTask, label: int, rounds: int) -> catboost.CatBoostClassifier:
    train, validation = ((x.astype(np.float32), y) for x, y in task.one_against_rest(label))
    model = catboost.CatBoostClassifier(
        iterations=rounds,
        border_count=bins_for(task.train.vectors) - 1,
        random_seed=task.seed,
        thread_count=threads(),
        allow_writing_files=False,
        logging_level="Silent",
    )
    stopping = {"eval_set": validation, "early_stopping_rounds": PATIENCE} if len(validation[1]) else {}
    try:
        return model.fit(*train, **stopping)
    except catboost.CatBoostError as error:
        raise ModelError(f"CatBoost cannot learn from these features: {error}") from error


def _as_json(model: catboost.CatBoostClassifier) -> Any:
    """CatBoost gives its splits only as a file."""
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(f"{folder}/model.json", format="json")
        return json.loads(Path(folder, "model.json").read_bytes())


def _tree(stored: dict[str, Any], target: int, round_: int, scale: float) -> Tree:
    """Spell out a symmetric tree level by level. Its last split is the highest bit of a leaf's number."""
    splits = (stored["splits"] or [])[::-1]
    widths = 1 << np.arange(len(splits) + 1)
    features = np.repeat([*(split["float_feature_index"] for split in splits), 0], widths)
    thresholds = np.repeat(np.array([*(split["border"] for split in splits), 0], np.float32), widths)
    nodes = np.arange(len(features))[:, None]
    children = np.where(nodes < widths[-1] - 1, 2 * nodes + [1, 2], nodes)
    leaf_values, leaf_samples = scale * np.array(stored["leaf_values"]), np.array(stored["leaf_weights"])
    samples, sums = (
        np.concatenate([of_leaves.reshape(width, -1).sum(axis=1) for width in widths])
        for of_leaves in (leaf_samples, leaf_values * leaf_samples)
    )
    values = (sums / np.maximum(samples, 1))[:, None]
    return Tree(target, round_, features, thresholds, np.zeros(len(nodes), bool), children, values, samples)
