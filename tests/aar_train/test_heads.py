import lightgbm
import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from aar.errors import ModelError
from aar.graph.heads import Neighbours
from aar.io.record import decode, encode
from aar_train.heads import catboost_fit, forest, neighbours, svm
from aar_train.heads.fit import fit_head, rank_features
from aar_train.heads.lightgbm_model import from_lightgbm
from aar_train.heads.task import Examples, HeadTask
from tests.support.heads import BOOSTERS, around_thresholds, booster, examples, fitted, with_odd_values

KINDS = {"lightgbm": "int8", "forest": "float32", "catboost": "float32", "neighbours": "int8", "svm": "float32"}


@pytest.fixture(autouse=True)
def short_fits(monkeypatch):
    monkeypatch.setattr(catboost_fit, "ROUNDS", 30)
    monkeypatch.setattr(catboost_fit, "_RANKING_ROUNDS", 10)
    monkeypatch.setattr(forest, "TREES", 20)


def none_of(train):
    return train[0][:0], train[1][:0]


def task_of(train, classes=3, multi_label=False):
    return HeadTask(Examples(*train), Examples(*none_of(train)), classes, multi_label, 42)


def assert_same_leaves(trees, model, vectors):
    leaf_numbers = np.cumsum(trees.is_leaf) - trees.is_leaf
    reached = leaf_numbers[trees.leaves(vectors)] - leaf_numbers[trees.roots]
    np.testing.assert_array_equal(reached, model.predict(vectors.astype(np.float32), pred_leaf=True))


def assert_scores_near(trees, vectors, expected, columns=slice(None)):
    """Each leaf and the bias are within half a step."""
    error = (len(trees.roots) + 1) * trees.scale / 2
    np.testing.assert_allclose(trees.decide(vectors)[0][:, columns] * trees.scale, expected, rtol=0, atol=error)
    assert error < 0.05


@pytest.mark.parametrize("name", BOOSTERS)
def test_imported_trees_reach_lightgbms_leaves_at_thresholds_zeros_and_gaps(name):
    model, vectors = booster(name)
    trees = from_lightgbm(model)
    assert (trees.recoding is not None) == (name in ("zero as missing", "categories"))
    assert_same_leaves(trees, model, vectors)
    assert_scores_near(trees, vectors, model.predict(vectors, raw_score=True) / (18 if name == "forest" else 1))


def test_the_best_iteration_counts_rounds_not_trees():
    settings = {
        "objective": "multiclass",
        "num_class": 3,
        "learning_rate": 0.5,
        "early_stopping_round": 5,
        "verbose": -1,
    }
    data, watched = lightgbm.Dataset(*examples()), lightgbm.Dataset(*examples(seed=1))
    model = lightgbm.train(settings, data, 100, valid_sets=[watched], keep_training_booster=True)
    assert model.best_iteration < model.current_iteration()
    assert len(from_lightgbm(model).roots) == 3 * model.best_iteration
    assert_same_leaves(from_lightgbm(model), model, examples(seed=2)[0])


@pytest.mark.parametrize(("dtype", "classes"), [("int8", 3), ("float32", 2)])
def test_a_fitted_head_is_its_stored_lightgbm_model_stopped_early(dtype, classes):
    fit = fitted("lightgbm", dtype, classes)
    model = lightgbm.Booster(model_str=fit.files["lightgbm.txt"])
    vectors = around_thresholds(fit.head, examples(dtype=dtype)[0])
    assert 10 < model.current_iteration() < 450
    assert_same_leaves(fit.head, model, vectors)
    margins = model.predict(vectors.astype(np.float32), raw_score=True)
    assert_scores_near(fit.head, vectors, margins if classes > 2 else np.c_[0 * margins, margins])


def test_constant_features_give_trees_of_one_leaf_and_the_commonest_class():
    train = np.ones((60, 4), np.float32), np.array([0, 1, 1, 1, 2, 2] * 10)
    trees = fit_head("lightgbm", train, train, 3).head
    assert trees.is_leaf.all()
    assert (trees.decide(train[0])[1] == 1).all()


@pytest.mark.parametrize(
    ("settings", "cause"), [({"objective": "regression"}, "regression"), ({"linear_tree": True}, "linear leaves")]
)
def test_a_lightgbm_model_that_is_no_plain_classifier_is_refused(settings, cause):
    model = lightgbm.train(
        {"objective": "binary", "verbose": -1, **settings}, lightgbm.Dataset(*examples(classes=2)), 3
    )
    with pytest.raises(ModelError, match=cause):
        from_lightgbm(model)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("present", [(0, 2, 3), (0, 2), (2,)])
def test_labels_keep_their_meaning_when_training_lacks_classes(kind, present):
    vectors, labels = examples(400, classes=4, dtype=KINDS[kind])
    seen = np.isin(labels, present)
    head = fit_head(kind, (vectors[seen], labels[seen]), examples(100, classes=4, dtype=KINDS[kind], seed=1), 4).head
    scores, said = head.decide(vectors)
    assert scores.shape == (400, 4)
    assert set(said) == set(present)
    assert (said == labels)[seen].mean() > 0.9


@pytest.mark.parametrize("kind", KINDS)
def test_a_multi_label_head_gives_masks_even_with_behaviours_that_hold_never_or_always(kind):
    vectors, labels = examples(300, classes=2, dtype=KINDS[kind], multi_label=True)
    labels = (labels & 1) | (labels & 2) << 1 | 8
    head = fit_head(kind, (vectors[:200], labels[:200]), (vectors[200:], labels[200:]), 4, multi_label=True).head
    said = head.decide(vectors)[1]
    assert set(said) == {8, 9, 12, 13}
    assert (said == labels).mean() > 0.8


@pytest.mark.parametrize("kind", KINDS)
def test_one_seed_gives_one_head_and_storing_keeps_it(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train, validation = examples(150, dtype=KINDS[kind]), examples(50, dtype=KINDS[kind], seed=1)
    first, second = (fit_head(kind, train, validation, 3, seed=7).head for _ in range(2))
    arrays = {}
    stored = decode(encode(second, arrays), arrays)
    np.testing.assert_array_equal(first.decide(validation[0])[0], stored.decide(validation[0])[0], strict=True)
    assert first.decide(train[0][:0])[0].shape == (0, 3)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("gap", [0.0, np.nan])
def test_a_forest_reaches_scikit_learns_leaves(gap):
    train = examples()
    train[0][::5, 1] = gap
    trees, model = fit_head("forest", train, none_of(train), 3).head, forest.grow_forest(task_of(train))
    vectors = np.concatenate([around_thresholds(trees, train[0]), train[0]])
    vectors = vectors[~np.isinf(vectors).any(axis=1)]
    np.testing.assert_array_equal(trees.leaves(vectors) - trees.roots, model.apply(vectors))
    assert_scores_near(trees, vectors, model.predict_proba(vectors))


def test_catboost_scores_are_each_behaviours_margin():
    train = examples(multi_label=True)
    trees = fit_head("catboost", train, none_of(train), 3, multi_label=True).head
    vectors = np.concatenate([around_thresholds(trees, train[0]), with_odd_values(train[0])])
    for label, model in catboost_fit.train_models(task_of(train, multi_label=True), 30).items():
        assert_scores_near(trees, vectors, model.predict(vectors, prediction_type="RawFormulaVal"), label)


def test_catboost_names_the_cause_when_it_cannot_learn():
    train = np.ones((20, 2), np.float32), np.arange(20) % 2
    with pytest.raises(ModelError, match="constant"):
        fit_head("catboost", train, none_of(train), 2)


@pytest.mark.parametrize("classes", [2, 4])
def test_the_svm_gives_scikit_learns_labels(classes):
    train, vectors = examples(classes=classes), examples(classes=classes, seed=1)[0]
    head = fit_head("svm", train, none_of(train), classes).head
    assert (head.decide(vectors)[1] == SVC().fit(*train).predict(vectors)).mean() > 0.995


def test_neighbours_give_scikit_learns_votes_where_no_distance_ties():
    train, vectors = examples(dtype="int8"), examples(dtype="int8", seed=1)[0]
    model = KNeighborsClassifier().fit(train[0].astype(float), train[1])
    distances = model.kneighbors(vectors, 6)[0]
    clear = distances[:, 4] < distances[:, 5] - 1e-6
    scores, labels = fit_head("neighbours", train, none_of(train), 3).head.decide(vectors[clear])
    np.testing.assert_allclose(scores, 5 * model.predict_proba(vectors[clear]))
    np.testing.assert_array_equal(labels, model.predict(vectors[clear]))


def test_of_points_at_one_distance_the_lower_label_is_nearer():
    head = Neighbours(np.array([[1], [-1], [1], [0]], np.int8), np.array([2, 1, 0, 2], np.int32), 3, 2)
    scores, labels = head.decide(np.zeros((1, 1), np.int8))
    assert scores.tolist() == [[1, 0, 1]]
    assert labels.tolist() == [0]


def test_capped_neighbours_keep_each_classs_share_and_a_rare_classs_points(monkeypatch):
    monkeypatch.setattr(neighbours, "MAX_POINTS", 105)
    train = examples(1006, dtype="int8")[0], np.repeat([0, 1, 2], [800, 200, 6])
    head = fit_head("neighbours", train, none_of(train), 3).head
    np.testing.assert_allclose(np.bincount(head.labels), [80, 20, 5], atol=1)


def test_a_capped_svm_keeps_its_decisions(monkeypatch):
    train, vectors = examples(600), examples(seed=1)[0]
    whole = fit_head("svm", train, none_of(train), 3).head
    monkeypatch.setattr(svm, "MAX_POINTS", len(whole.points) // 3)
    capped = fit_head("svm", train, none_of(train), 3).head
    assert len(capped.points) == len(whole.points) // 3
    assert (capped.decide(vectors)[1] == whole.decide(vectors)[1]).mean() > 0.97


@pytest.mark.parametrize("kind", ["lightgbm", "forest", "catboost"])
def test_telling_features_rank_first(kind):
    assert set(np.argsort(-rank_features(kind, *examples()))[:3]) == {0, 1, 2}


@pytest.mark.parametrize(
    ("kind", "train", "cause"),
    [
        ("neighbours", examples(), "int8"),
        ("svm", (with_odd_values(examples()[0]), examples()[1]), "finite"),
        ("lightgbm", examples(0), "no training windows"),
        ("boosted", examples(), "no head named"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_the_cause(kind, train, cause):
    with pytest.raises(ModelError, match=cause):
        fit_head(kind, train, none_of(train), 3)
