"""IBA-Net with a part taken out or another loss (paper 4, sections 4.1 and 4.2)."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from torch import nn

from aar_train.crossval.jobs import Method
from aar_train.extractor import Extractor, learn
from aar_train.loop import Learner
from aar_train.models import iba_net
from aar_train.objectives import AdaptiveSuppression, Focal
from aar_train.study.grid import Ablation
from aar_train.task import Task

_BRANCH = {"full-rate": 0, "half-rate": 1, "fifth-rate": 2}


@dataclass(frozen=True)
class Ablated(Method):
    ablation: Ablation

    def extract(self, task: Task) -> Extractor:
        return learn(partial(define, self.ablation), iba_net.PROTOCOL, "float32", task)


def define(ablation: Ablation, task: Task) -> Learner:
    """The parts that stay start from the same weights as in the whole model."""
    learner = iba_net.define(task)
    network = learner.network
    assert isinstance(network, iba_net.IbaNet)
    if ablation.fusion in _BRANCH:
        network.branches = nn.ModuleList([network.branches[_BRANCH[ablation.fusion]]])
        network.experts = nn.ModuleList([nn.Identity()])
    if ablation.fusion != "router":
        network.router = _equal_shares(len(network.branches))
    match ablation.loss:
        case "cross-entropy":
            learner.objective = Focal(np.ones(task.classes), gamma=0.0)
        case "weighted-cross-entropy":
            learner.objective = Focal(task.class_counts, gamma=0.0)
        case "acsl":
            learner.objective = AdaptiveSuppression(threshold=0.7)
    return learner


def _equal_shares(branches: int) -> nn.Sequential:
    layer = nn.Linear(iba_net.WIDTH, branches).requires_grad_(False)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return nn.Sequential(layer)
