from dataclasses import replace

import numpy as np
import pytest

from aar.errors import DataError, ModelError
from aar.graph.heads import Largest, Neighbours
from aar.graph.model import Model
from aar_train.refit import refit, windowing_for
from aar_train.runs import open_run
from aar_train.settings import Settings
from aar_train.training import train
from tests.support.herds import easy_windows, only

HERD = easy_windows(animals=4, each=12, channels=3)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return train(HERD, Settings("e", epochs=1), runs=tmp_path_factory.mktemp("runs"))


def extractor(model):
    return Model(model.shape, (), model.graph, None).hash


def test_new_labels_get_a_new_head_on_the_same_extractor(base):
    farm = replace(HERD, animals=tuple("wxyz"), classes=("busy", "calm"), labels=(HERD.labels == 0).astype(np.int32))
    refit(base, farm, "farm", "forest")
    run = open_run(base.folder.parent, "farm")
    assert extractor(run.int8_model) == extractor(base.int8_model)
    assert extractor(run.float_model) == extractor(base.float_model)
    assert run.int8_model.classes == ("busy", "calm")
    assert run.held_out
    assert np.mean(run.int8_model.run(run.check_windows).labels == run.check_labels) > 0.9


def test_a_run_with_memory_gets_a_new_smoother_for_the_new_labels(base):
    farm = replace(HERD, classes=("busy", "calm"), labels=(HERD.labels == 0).astype(np.int32))
    run = refit(refit(base, HERD, "smoothed", "forest", smoother="hmm"), farm, "smoothed-farm")
    assert run.int8_model.memory
    assert run.int8_model.decide(farm.samples).scores.shape == (len(farm), 2)
    assert run.description.scores["macro_f1"] > 0.9


def test_the_default_models_layers_take_a_new_head_and_smoother(tmp_path):
    default = train(HERD, Settings("collar", epochs=2), runs=tmp_path)
    assert windowing_for(default).seconds == HERD.shape.seconds
    run = open_run(tmp_path, refit(default, HERD, "again", "forest").folder.name)
    assert extractor(run.int8_model) == extractor(default.int8_model)
    assert type(run.int8_model.memory) not in (type(None), type(default.int8_model.memory))
    assert run.description.scores["macro_f1"] > 0.9


def test_a_refit_of_a_refit_keeps_its_kind_of_head(base):
    again = refit(refit(base, HERD, "once", "neighbours"), HERD, "twice")
    assert isinstance(again.int8_model.head, Neighbours)
    assert again.description.scores["macro_f1"] > 0.9 < again.description.scores["macro_f1_int8"]


@pytest.mark.parametrize("cv", ["holdout", "loso"])
def test_only_animals_that_the_extractor_never_saw_are_tested(base, cv):
    run = refit(base, HERD, cv, cv=cv, seed=3)
    assert run.description.scores["animals"].keys() == base.description.scores["animals"].keys()
    assert not run.description.scores["notes"]


def test_a_score_on_animals_that_the_extractor_knows_says_so(base):
    known = only(HERD, np.isin(np.array(HERD.animals)[HERD.animal], base.description.animals))
    run = refit(base, known, "known")
    assert not run.held_out
    assert "overstates" in run.description.scores["notes"][0]


def test_a_model_without_a_head_and_other_windows_are_refused(base):
    with pytest.raises(ModelError, match="end to end"):
        windowing_for(replace(base, int8_model=replace(base.int8_model, head=Largest())))
    with pytest.raises(DataError, match="these windows are"):
        refit(base, easy_windows(), "other")
