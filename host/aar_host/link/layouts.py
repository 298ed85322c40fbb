"""The C structs that a device and the PC exchange, laid out as a compiler does."""

import numpy as np

from aar.graph.model import Model

PENDING = -2  # AAR_PENDING

_READING = np.dtype([("label", "<i4"), ("ticks", "<u4"), ("stack_bytes", "<u4")])
_MEASURES = [("full", _READING), ("label_only", _READING), ("peak_stack_bytes", np.dtype("<u4"))]


def answer_type(model: Model) -> np.dtype[np.void]:
    """aar_answer."""
    vector, head = model.graph.output.tensor, model.head
    scores = (head.score_dtype, (head.score_count,)) if head and head.score_count else (vector.dtype, (0,))
    return np.dtype([("scores", *scores), ("vector", vector.dtype, (vector.size,))], align=True)


def decision_type(model: Model) -> np.dtype[np.void]:
    """aar_decision."""
    assert model.head
    scores = ("scores", "<i2", (model.head.score_count or model.graph.output.tensor.size,))
    return np.dtype([("label", "<i4"), ("confidence", "u1"), ("flag", "u1"), scores], align=True)


def reply_type(model: Model) -> np.dtype[np.void]:
    """The body of the reply to a run."""
    vector, head = model.graph.output.tensor, model.head
    scores = (head.score_dtype, (head.score_count,)) if head else ("int32", (0,))
    return np.dtype([*_MEASURES, ("scores", *scores), ("vector", vector.dtype, (vector.size,))], align=True)


def step_type(model: Model) -> np.dtype[np.void]:
    """The body of the reply to a step or a flush."""
    parts = [("states_differ", "<u4"), ("decision", decision_type(model)), ("state", "u1", (model.state_bytes,))]
    return np.dtype([*_MEASURES, *parts], align=True)
