from dataclasses import replace
from functools import partial

import catboost
import numpy as np
import pytest
import torch
from sklearn.preprocessing import StandardScaler
from torch.nn import functional

from aar.errors import DataError, ModelError
from aar.graph.ops.features import Features
from aar_train.fit import fit_extractor, fit_model
from aar_train.models import attention, hybrid, iba_net, multiscale, transformer
from aar_train.models.handcrafted import kendall_relevant
from aar_train.preprocessing import whole_network
from aar_train.recipes import RECIPES
from aar_train.scores import predict, score
from aar_train.settings import Settings
from aar_train.splits import make_folds
from aar_train.task import Task
from aar_train.tracing.trace import trace
from tests.support.herds import easy_windows, only

NETWORKS = {
    "b": attention.define,
    "d": transformer.define,
    "e": multiscale.define_supervised,
    "f": multiscale.define_autoencoder,
    "hcnn": partial(hybrid.define, [hybrid.cnn_branch, hybrid.mlp_branch]),
    "iba-net": iba_net.define,
}
EPOCHS = {"collar": 8, "cnn": 120, "mlp": 100, "hcnn": 60, "iba-net": 15, "d": 6}


@pytest.fixture(autouse=True)
def few_catboost_rounds(monkeypatch):
    classifier = catboost.CatBoostClassifier
    monkeypatch.setattr(catboost, "CatBoostClassifier", lambda **options: classifier(**options | {"iterations": 5}))


def task_of(windows, model, **options):
    return Task(windows, make_folds(windows, "holdout", 0)[0], Settings(model, **options))


def parameters(module):
    return sum(parameter.numel() for parameter in module.parameters())


def feature_names(graph):
    return next(node.op.names for node in graph.nodes if isinstance(node.op, Features))


@pytest.mark.parametrize(("model", "published"), [("b", 21_000), ("d", 32_000), ("e", 40_000), ("f", 216_000)])
def test_parameter_counts_are_within_a_tenth_of_paper_1s_table_2(model, published):
    learner = NETWORKS[model](task_of(easy_windows(each=4, steps=250), model))
    assert parameters(learner) == pytest.approx(published, rel=0.1)
    assert parameters(learner.network) == {"b": 19_894, "d": 31_827, "e": 41_336, "f": 41_336}[model]


@pytest.mark.parametrize("model", RECIPES)
def test_every_model_learns_easy_behaviours_of_a_new_animal_in_float_and_int8(model):
    task = task_of(easy_windows(each=24, channels=3), model, epochs=EPOCHS.get(model, 2))
    scores = score(task.windows, [predict(fit_model(task), task)])
    assert min(scores["macro_f1"], scores["macro_f1_int8"]) > 0.9


@pytest.mark.parametrize("model", NETWORKS)
@pytest.mark.parametrize(("steps", "channels"), [(5, 3), (23, 6)])
def test_the_traced_graph_computes_what_torch_does(model, steps, channels):
    task = task_of(easy_windows(each=4, steps=steps, channels=channels), model)
    network = whole_network(NETWORKS[model](task)).eval()
    expected = network(torch.from_numpy(task.windows.samples).float()).detach()
    np.testing.assert_allclose(trace(network, task.windows.shape).run(task.windows.samples), expected, atol=2e-4)


@pytest.mark.parametrize("model", ["a", "c", "f", "d", "hcnn", "svm", "act4behav", "iba-net"])
def test_a_handful_of_short_windows_with_a_dead_channel_trains(model):
    windows = easy_windows(animals=2, each=2, classes=2, steps=5, channels=3)
    windows.samples[:, :, 1] = 0
    fit = fit_model(task_of(windows, model, epochs=1))
    assert set(fit.int8_model.run(windows.samples).labels) <= {0, 1}


@pytest.mark.parametrize("model", ["b", "e"])
def test_one_channel_is_enough_for_a_network(model):
    task = task_of(easy_windows(each=24, channels=1), model, epochs=2)
    assert score(task.windows, [predict(fit_model(task), task)])["macro_f1_int8"] > 0.9


@pytest.mark.parametrize("model", ["a", "e", "hcnn", "svm", "act4behav"])
def test_test_animals_leave_no_trace_in_the_model(model):
    task = task_of(easy_windows(each=8, channels=3), model, epochs=1)
    samples, labels = task.windows.samples.copy(), task.windows.labels.copy()
    samples[task.fold.test] = samples[task.fold.test[::-1]] * 3
    labels[task.fold.test] = 0
    other = replace(task, windows=replace(task.windows, samples=samples, labels=labels), shared={})
    assert fit_model(task).int8_model.hash == fit_model(other).int8_model.hash


@pytest.mark.parametrize("model", ["e", "d", "rf"])
def test_a_fold_that_lacks_the_middle_class_keeps_the_others_labels(model):
    windows = easy_windows(each=24, channels=3)
    windows = only(windows, (windows.labels != 1) | (windows.animal == 0))
    task = Task(windows, make_folds(windows, "loso", 0)[0], Settings(model, epochs=6))
    truth, said = windows.labels[task.fold.test], predict(fit_model(task), task).int8_labels
    np.testing.assert_array_equal(said[truth != 1], truth[truth != 1])


def test_b_and_c_share_an_extractor_and_the_seed_decides_it():
    windows = easy_windows(each=8, channels=3)
    b, c = task_of(windows, "b", epochs=1), task_of(windows, "c", epochs=1)
    shared, reseeded = fit_extractor(b), fit_extractor(task_of(windows, "b", epochs=1, seed=1))
    assert fit_model(c, shared).int8_model.hash == fit_model(c).int8_model.hash
    assert fit_model(c, shared).int8_model.hash != fit_model(c, reseeded).int8_model.hash


def test_cs_neighbours_see_each_of_bs_values_standardised():
    task = task_of(easy_windows(each=24, channels=3), "c", epochs=2)
    shared, samples = fit_extractor(task), task.windows.samples[task.fold.train]
    expected, fit = StandardScaler().fit_transform(shared.graph.run(samples)), fit_model(task, shared)
    step = fit.int8_model.graph.output.tensor.scale
    varied = shared.graph.run(samples).std(axis=0) > shared.int8_graph.output.tensor.scale
    assert varied.sum() > 6
    for model, tolerance in (fit.float_model, step), (fit.int8_model, 4 * step):
        np.testing.assert_allclose(model.run(samples).vectors[:, varied] * step, expected[:, varied], atol=tolerance)


def test_both_of_two_behaviours_get_an_auc_from_one_binary_model():
    task = task_of(easy_windows(each=24, classes=2, channels=3), "act4behav")
    assert min(score(task.windows, [predict(fit_model(task), task)])["auc"].values()) > 0.95


def test_interleaved_axes_are_the_papers_two_dimensional_convolution():
    _, layers, _ = hybrid.cnn_branch(task_of(easy_windows(each=4, steps=21), "cnn", input="axes"))
    x, conv = torch.randn(2, 21, 3), layers[1].conv
    image = functional.conv2d(x[:, None], conv.weight[..., None], conv.bias, padding=(1, 0))
    torch.testing.assert_close(layers[:2](x), functional.max_pool2d(image.relu(), (2, 3))[..., 0].transpose(1, 2))


@pytest.mark.parametrize("signals", ["norm", "axes"])
@pytest.mark.parametrize("domain", ["time", "dft"])
def test_paper_2s_inputs_choose_the_signals_and_the_features(signals, domain):
    graph = fit_extractor(task_of(easy_windows(each=8), "hcnn", epochs=1, input=signals, domain=domain)).int8_graph
    names, expected = feature_names(graph), ("a_norm",) if signals == "norm" else ("ax", "ay", "az")
    assert {name.partition(".")[0] for name in names} == set(expected)
    assert any(name.endswith(".mean") for name in names) == (domain == "time")
    assert [(node.op.names, node.op.dft) for node in graph.nodes if hasattr(node.op, "dft")] == [
        (expected, domain == "dft")
    ]


def test_paper_3s_options_choose_the_signals_and_the_filter():
    windows = easy_windows(each=8)
    plain = fit_extractor(task_of(windows, "act4behav", rotation="none", angles=False, highpass=0.3, top=10**6))
    assert {name.partition(".")[0] for name in feature_names(plain.graph)} == {"ax", "ay", "az", "a_norm"}
    assert plain.graph.output.op.highpass_hz == 0.3
    np.testing.assert_array_equal(plain.table, plain.graph.run(windows.samples))
    assert len(feature_names(fit_extractor(task_of(windows, "act4behav", top=7)).graph)) == 7


def test_a_librarys_features_can_stand_in_for_the_catalogue():
    pytest.importorskip("tsfel")
    task = task_of(easy_windows(animals=2, each=6, classes=2, steps=40), "svm", features="tsfel")
    fit = fit_model(task)
    assert all(name.startswith("a_norm.tsfel.") for name in feature_names(fit.int8_model.graph))
    assert score(task.windows, [predict(fit, task)])["macro_f1"] > 0.9


def test_kendall_keeps_a_feature_that_marks_only_the_middle_class():
    labels = np.repeat([0, 1, 2], 30)
    vectors = np.c_[labels == 1, np.tile(np.arange(30), 3), np.ones(90)]
    assert list(kendall_relevant(vectors, labels)) == [True, False, False]


def test_the_fixed_classifier_is_a_simplex():
    frame = iba_net.simplex_frame(5)
    torch.testing.assert_close(frame.T @ frame, 1.25 * torch.eye(5) - 0.25)


def test_act4behav_gives_several_behaviours_at_once_and_other_models_refuse():
    windows = easy_windows(each=24, channels=3)
    windows = replace(windows, labels=np.array([0b000, 0b011, 0b110], np.int32)[windows.labels], multi_label=True)
    task = task_of(windows, "act4behav")
    predictions = predict(fit_model(task), task)
    assert (predictions.int8_labels == windows.labels[task.fold.test]).mean() > 0.9
    assert min(score(windows, [predictions])["auc"].values()) > 0.95
    with pytest.raises(DataError, match="use act4behav"):
        fit_model(task_of(windows, "b"))


def test_windows_too_short_for_the_models_are_refused():
    with pytest.raises(DataError, match="at least 5 samples"):
        fit_model(task_of(easy_windows(steps=4), "b"))


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("z", {}, "choose from collar, a, b"),
        ("b", {"domain": "dft"}, "has no --domain; it is for cnn, mlp"),
        ("b", {"epochs": 0}, "--epochs"),
        ("b", {"seed": -1}, "--seed"),
        ("a", {"top": 0}, "--top"),
        ("iba-net", {"tau": float("nan")}, "--tau"),
        ("act4behav", {"highpass": 0.0}, "--highpass"),
        ("mlp", {"features": "tsfel", "domain": "dft"}, "needs --features catalogue"),
    ],
)
def test_wrong_settings_are_refused(model, options, message):
    with pytest.raises(ModelError, match=message):
        Settings(model, **options)
