from dataclasses import replace

import numpy as np
import pytest

from aar.errors import ModelError
from aar.graph import build, ops
from aar.graph.core import Graph, Node, Tensor
from aar.graph.heads import Largest, Neighbours
from aar.graph.heads.pruning import first_rounds
from aar_export.budget import head_bytes
from aar_export.c.heads import lower_head
from aar_export.c.source import CSource
from aar_train.heads.ensemble import Tree, bins_for, join_trees, most_rounds
from aar_train.heads.fit import fit_head
from aar_train.heads.lightgbm_model import from_lightgbm
from aar_train.heads.task import Examples, HeadTask
from tests.support.c_library import assert_same_bytes, run_on_m4
from tests.support.graphs import as_model
from tests.support.heads import (
    BOOSTERS,
    around_thresholds,
    assert_c_agrees,
    assert_onnx_agrees,
    booster,
    examples,
    fitted,
    tensor_of,
    with_odd_values,
)


def random_trees(count, leaves, length, thresholds, width=1, chain=False):
    """Three classes. Balanced trees take the most bytes, and chains the most levels."""
    random, nodes, trees = np.random.default_rng(0), np.arange(2 * leaves - 1), []
    is_split = (nodes % 2 == 0) & (nodes < nodes[-1]) if chain else nodes < leaves - 1
    children = np.where(is_split[:, None], (nodes if chain else 2 * nodes)[:, None] + [1, 2], nodes[:, None])
    for index in range(count):
        features, cuts = random.integers(length, size=len(nodes)), random.choice(thresholds, len(nodes))
        values, samples = random.uniform(-1, 1, (len(nodes), width)), random.integers(99, size=len(nodes))
        cuts = np.where(chain, np.minimum(cuts, cuts - 150), cuts).clip(min(thresholds))
        trees.append(Tree(index % 3 * (width == 1), index // 3, features, cuts, cuts < 0, children, values, samples))
    return join_trees(trees, np.zeros(3), length, multi_label=False)


def noise(count, length, dtype):
    return np.random.default_rng(1).uniform(-128.9, 127.9, (count, length)).astype(dtype)


def probes(dtype, length=6, **task):
    vectors = np.concatenate([examples(200, length, dtype=dtype, seed=5, **task)[0], noise(50, length, dtype)])
    return np.concatenate([vectors, with_odd_values(vectors)]) if dtype == "float32" else vectors


@pytest.mark.parametrize("name", BOOSTERS)
def test_c_and_onnx_follow_imported_trees_at_thresholds_zeros_and_gaps(name, tmp_path):
    model, vectors = booster(name)
    assert_c_agrees(from_lightgbm(model), vectors, tmp_path)
    assert_onnx_agrees(from_lightgbm(model), vectors)


@pytest.mark.parametrize(
    ("kind", "dtype", "classes", "multi_label"),
    [
        ("lightgbm", "int8", 3, False),
        ("lightgbm", "int16", 3, True),
        ("lightgbm", "float32", 2, False),
        ("forest", "float32", 3, False),
        ("forest", "int8", 3, True),
        ("neighbours", "int8", 3, False),
        ("neighbours", "int8", 3, True),
        ("svm", "float32", 4, False),
        ("svm", "float32", 3, True),
    ],
)
def test_c_and_onnx_give_the_references_answers(kind, dtype, classes, multi_label, tmp_path):
    head = fitted(kind, dtype, classes, multi_label).head
    vectors = probes(dtype, classes=classes, multi_label=multi_label)
    if kind in ("lightgbm", "forest"):
        vectors = np.concatenate([vectors, around_thresholds(head, vectors)[::3]])
    assert_c_agrees(head, vectors, tmp_path)
    assert_onnx_agrees(head, vectors)


@pytest.mark.parametrize("kind", ["lightgbm", "forest"])
@pytest.mark.parametrize("labels", [[0, 2, 2], [1, 1, 1]])
def test_trees_of_one_leaf_and_absent_classes_export(kind, labels, tmp_path):
    train = np.zeros((30, 6), np.float32), np.array(labels * 10)
    head = fit_head(kind, train, train, 3).head
    assert_c_agrees(head, probes("float32"), tmp_path)
    assert_onnx_agrees(head, probes("float32"))


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32"])
def test_the_first_largest_element_wins(dtype, tmp_path):
    vectors = np.random.default_rng(0).choice([-128, -1, 0, 127], (100, 5)).astype(dtype)
    assert_c_agrees(Largest(), with_odd_values(vectors) if dtype == "float32" else vectors, tmp_path)
    assert_onnx_agrees(Largest(), vectors)


@pytest.mark.parametrize(
    ("dtype", "shape", "banks"),
    [
        ("int8", {"count": 6, "leaves": 200, "length": 64, "chain": True}, 1),
        ("int8", {"count": 30, "leaves": 63, "length": 65}, 1),
        ("float32", {"count": 6, "leaves": 600, "length": 2}, 1),
        ("float32", {"count": 300, "leaves": 63, "length": 1000}, 2),
        ("int8", {"count": 5, "leaves": 8192, "length": 9, "width": 3}, 2),
    ],
)
def test_large_and_odd_ensembles_fit_the_tables(dtype, shape, banks, tmp_path):
    thresholds = np.arange(-128, 128, 1 if dtype == "int8" else 1 / 64)
    trees, vectors = random_trees(thresholds=thresholds, **shape), noise(200, shape["length"], dtype)
    source = assert_c_agrees(trees, np.concatenate([vectors, np.full_like(vectors[:1], 127)]), tmp_path)
    assert sum(" aar_tree_bank " in definition for definition in source.definitions) == banks


def test_a_tree_past_the_limit_is_refused():
    with pytest.raises(ModelError, match="8,193 leaves"):
        random_trees(1, 8193, 2, [0.5])


def test_a_tree_of_63_leaves_takes_at_most_315_bytes_in_the_worst_shape():
    trees = random_trees(1500, 63, 24, np.arange(-128, 128))
    assert head_bytes(trees, Tensor(1, 24, "int8")) <= 315 * 1500


@pytest.mark.parametrize("length", [256, 512, 1000])
def test_the_largest_default_ensemble_leaves_a_quarter_of_a_1_mb_part_free(length):
    train = Examples(*examples(100, length, classes=9))
    trees = random_trees(
        9 * most_rounds(HeadTask(train, train, 9, False, 0)), 64, length, range(bins_for(train[0]) - 1)
    )
    assert head_bytes(trees, Tensor(1, length)) < 768 * 1024


@pytest.mark.parametrize(("count", "length", "values"), [(1, 1, 256), (7, 3, 256), (1001, 5, 3), (333, 25, 2)])
def test_the_neighbour_search_is_exact_among_ties_and_at_the_rails(count, length, values, tmp_path):
    random, levels = np.random.default_rng(0), np.linspace(-128, 127, values).astype(np.int8)
    head = Neighbours(random.choice(levels, (count, length)), random.integers(4, size=count), 4, min(5, count))
    vectors = np.concatenate([random.choice(levels, (100, length)), noise(100, length, "int8")])
    assert_c_agrees(head, vectors, tmp_path)
    assert_onnx_agrees(head, vectors)


def test_the_svm_rounds_as_the_reference_where_a_decision_is_exactly_zero(tmp_path):
    head, vectors = fitted("svm", classes=4).head, probes("float32")[:6]
    sums = replace(head, biases=0 * head.biases).decisions(vectors).diagonal()
    for biases in -sums, np.nextafter(-sums, np.float32("inf")):
        assert_c_agrees(replace(head, biases=biases), vectors, tmp_path)
        assert_onnx_agrees(replace(head, biases=biases), vectors)


@pytest.mark.parametrize(
    ("kind", "dtype"), [("lightgbm", "int8"), ("forest", "float32"), ("neighbours", "int8"), ("svm", "float32")]
)
def test_the_emulated_m4_gives_the_references_bytes(kind, dtype, tmp_path):
    head = fitted(kind, dtype, 3, False).head
    if kind == "lightgbm":
        head = random_trees(60, 40, 6, np.arange(-128, 128), chain=True)
    gain = np.full(6, 1 if dtype == "int8" else 1 / 40, np.float32)
    vector = Node(ops.Convert(0, 0 * gain, gain), (build.window(1, 6),), Tensor(1, 6, dtype), "vector")
    model, windows = as_model(Graph(vector), head), probes("int8")[-120:, None].astype(np.int16)
    assert_same_bytes(run_on_m4(model, windows, tmp_path), model.run(windows))


def test_m2cgens_c_gives_the_same_answers(tmp_path):
    model, vectors = booster("nan")
    assert_c_agrees(first_rounds(from_lightgbm(model), 6), vectors, tmp_path, trees="m2cgen")
    forest = first_rounds(fitted("forest", "int8", 3, True).head, 4)
    source = assert_c_agrees(forest, probes("int8"), tmp_path, trees="m2cgen")
    assert "if (input[" in source.files["aar_m2cgen_trees.c"]


def test_m2cgen_refuses_what_it_cannot_fit_or_say():
    def lower(trees, **options):
        lower_head(trees, Tensor(1, 6), CSource(), "m2cgen", **options)

    with pytest.raises(ModelError, match=r"54 trees needs up to [\d,]+ bytes of flash, and 1,000 are free"):
        lower(from_lightgbm(booster("plain")[0]), flash_bytes=1000)
    with pytest.raises(ModelError, match="categorical"):
        lower(from_lightgbm(booster("categories")[0]))
    with pytest.raises(ModelError, match="199 splits deep"):
        lower(random_trees(1, 200, 6, [0.5], chain=True))


def test_the_counted_bytes_are_those_of_the_generated_c():
    head, source = fitted("forest", "float32", 3, False).head, CSource()
    lower_head(head, tensor_of(probes("float32")), source)
    assert source.constant_bytes <= head_bytes(head, Tensor(1, 6)) <= source.constant_bytes + 64
