"""Lowers what follows a head over a sequence of windows: the guard, the memory, and the choice of a label."""

from dataclasses import dataclass, field

import numpy as np

from aar.graph.guard import Guard
from aar.graph.memory import GruMemory, HiddenMarkov
from aar.graph.model import Model
from aar.sensor import ACCELEROMETER, WindowShape
from aar_export.c.ops.recurrent import dense_layer, recurrent_params, whole_words
from aar_export.c.source import CSource, literal


@dataclass
class SequenceCode:
    """C for the template's aar_step. It may name `window`, `vector`, `raw`, `memory`, `scores` and `lag`."""

    classes: int
    params: str  # an aar_decide_params
    odd: str = "0"  # the guard's verdict on `window`
    evidence: str | None = None  # fills `scores` from the head's `raw` scores, or from `vector`
    remember: list[str] = field(default_factory=list)  # updates `memory`, with the arena's `scratch`
    scratch_bytes: int = 0
    recall: str | None = None  # points at the scores `lag` back; any `scratch` is on the stack
    recall_bytes: int = 0
    code_bytes: int = 320  # an allowance for the template's own functions

    @property
    def stack_bytes(self) -> int:
        return self.recall_bytes + 6 * self.classes * bool(self.evidence)


def lower_sequence(model: Model, source: CSource) -> SequenceCode:
    assert model.head
    vector = model.graph.output.tensor
    classes = model.head.score_count or vector.size
    source.use("aar_decide")
    for function in ("aar_sequence_add", "aar_sequence_flag", "aar_choose", "aar_confidence"):
        source.function(function)
    params = source.struct(
        "aar_decide_params",
        "decide",
        bias=np.array(model.bias, np.int16),
        confidence=model.confidence,
        classes=classes,
        multi_label=model.multi_label,
    )
    code = SequenceCode(classes, params)
    if model.guard:
        code.odd = _guard(model.guard, model.shape, source)
    if isinstance(model.memory, GruMemory):
        return _with_gru(code, model.memory, source)
    values, dtype = ("raw", model.head.score_dtype) if model.head.score_count else ("vector", vector.dtype)
    element = f"AAR_ELEMENT_{dtype.upper()}"
    code.evidence = source.call("aar_evidence", params, values, element, literal(float(model.gain)), "scores")
    return _with_markov(code, model.memory, source) if isinstance(model.memory, HiddenMarkov) else code


def _guard(guard: Guard, shape: WindowShape, source: CSource) -> str:
    axes = [ACCELEROMETER.index(name) if name in ACCELEROMETER else 3 for name in shape.channels]
    regions = [(r.flag, r.radius, r.first, *r.centres.shape[::-1], *r.centres.ravel()) for r in guard.regions]
    source.use("aar_guard")
    params = source.struct(
        "aar_guard_params",
        "guard",
        regions=np.array([number for region in regions for number in region], np.int16),
        axes=np.array(axes, np.int8),
        region_count=len(regions),
        steps=shape.steps,
        channels=len(axes),
        frozen_sensor=int(min(axes) == 3) if guard.frozen else -1,
    )
    return source.call("aar_guard", params, "window")


def _with_gru(code: SequenceCode, memory: GruMemory, source: CSource) -> SequenceCode:
    gates, gates_bytes = dense_layer(memory.gates_node, source)
    cell, cell_bytes = recurrent_params(memory.gru, source)
    readout, readout_bytes = dense_layer(memory.readout_node, source)
    offset = whole_words(2 * max(len(memory.gates.bias), len(memory.readout.bias)))
    rest = f"(char *)scratch + {offset}"
    scores = f"memory + {memory.gru.width}"
    code.remember = [
        source.call("aar_dense", gates, "vector", "scratch", "1", rest),
        source.call("aar_recurrent_row", cell, "scratch", "memory", rest),
        source.call("aar_dense", readout, "memory", "scratch", "1", rest),
        source.call("aar_amend", scores, "scratch", str(code.classes), str(memory.delay)),
    ]
    code.scratch_bytes = offset + max(gates_bytes, cell_bytes, readout_bytes)
    code.recall = f"{scores} + lag * {code.classes}"
    return code


def _with_markov(code: SequenceCode, memory: HiddenMarkov, source: CSource) -> SequenceCode:
    source.use("aar_markov")
    params = source.struct(
        "aar_markov_params", "markov", transitions=memory.transitions, classes=code.classes, delay=memory.delay
    )
    code.remember = [source.call("aar_markov_step", params, "scores", "memory")]
    code.recall = source.call("aar_markov_scores", params, "memory", "lag", "scratch")
    code.recall_bytes = 10 * code.classes
    return code
