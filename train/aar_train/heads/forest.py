"""Paper 2's random forest: 100 Gini trees that consider every feature at every split."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from aar.arrays import Array
from aar_train.heads.ensemble import Tree, fixed_biases, join_trees, open_classes
from aar_train.heads.task import DEFAULT_BYTES, FittedHead, HeadTask, threads

TREES = 100


def fit_forest(task: HeadTask) -> FittedHead:
    estimators = grow_forest(task).estimators_ if open_classes(task) else []
    has_nan = bool(np.isnan(task.train.vectors).any())
    trees = [_tree(estimator, index, task, has_nan) for index, estimator in enumerate(estimators)]
    return FittedHead(join_trees(trees, fixed_biases(task), task.length, task.multi_label))


def forest_importances(task: HeadTask) -> Array:
    """Each feature's share of the fall in impurity."""
    return grow_forest(task, "sqrt").feature_importances_ if open_classes(task) else np.zeros(task.length)


def grow_forest(task: HeadTask, max_features: str | None = None) -> RandomForestClassifier:
    """A tree stops short of pure leaves only where the forest might not fit a 1 MB part."""
    leaf_bytes = 10 + 2 * task.classes  # with its split, a threshold of its own and a row of class shares
    leaves = max(2, DEFAULT_BYTES // (TREES * leaf_bytes))
    forest = RandomForestClassifier(
        TREES, max_features=max_features, max_leaf_nodes=leaves, n_jobs=threads(), random_state=task.seed
    )
    targets = task.members[:, open_classes(task)] if task.multi_label else task.train.labels[:, None]
    return forest.fit(task.train.vectors.astype(np.float32), targets if targets.shape[1] > 1 else targets[:, 0])


def _tree(estimator: DecisionTreeClassifier, index: int, task: HeadTask, has_nan: bool) -> Tree:
    """A node's values are its class shares; if the task is multi-label, less one half."""
    tree = estimator.tree_
    shares = tree.value / tree.value.sum(axis=2, keepdims=True)
    values = np.zeros((tree.node_count, task.classes))
    values[:, open_classes(task)] = shares[:, :, 1] - 0.5 if task.multi_label else shares[:, 0]
    is_leaf = tree.children_left < 0
    children = np.where(is_leaf, np.arange(tree.node_count), [tree.children_left, tree.children_right]).T
    # Where training saw no NaN it is taken for zero, which halves the device's binning.
    nan_right = tree.missing_go_to_left == 0 if has_nan else tree.threshold < 0
    features, samples = np.maximum(tree.feature, 0), tree.weighted_n_node_samples
    return Tree(0, index, features, tree.threshold, nan_right, children, values / TREES, samples)
