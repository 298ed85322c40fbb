"""Checks the model inside any firmware's ELF file, such as a collar's, which answers no requests."""

import numpy as np

from aar.arrays import Array
from aar.graph.model import Answers
from aar_export.stored import Export
from aar_firmware.build import Firmware
from aar_host.bench.compare import compare
from aar_host.bench.sequences import wrong_decisions
from aar_host.emulators.unicorn import Processor
from aar_host.link.layouts import answer_type, decision_type


def check_image(export: Export, firmware: Firmware, windows: Array) -> int:
    """Call the image's own aar_step, or else its aar_run, in Unicorn, and count the windows that it gets wrong.

    The windows are one sequence. No other code of the firmware runs.
    """
    processor, symbols, symbol = (
        Processor(firmware.image, firmware.board),
        firmware.image.symbols,
        export.library.symbol,
    )
    if symbol("step") not in symbols:
        answers = _answers(export, processor, windows)
        return len(compare(export.model, windows, answers, answers.labels).mismatched)
    model, layout = export.model, decision_type(export.model)
    wrong = np.zeros(len(windows), bool)
    if model.exact:
        answers = model.run(windows)
    else:  # float features are only close to the reference's, so the decisions follow from the same code's vectors
        own = _answers(export, Processor(firmware.model_image, firmware.board), windows)
        differences = compare(model, windows, own, own.labels)
        answers, wrong[differences.mismatched] = differences.expected, True
    state, decision = processor.buffer(1, bytes(model.state_bytes)), processor.buffer(2)
    labels, written, states = [], [], []
    for window in windows:
        labels.append(processor.call(symbols[symbol("step")], state, processor.buffer(0, window.tobytes()), decision))
        written.append(processor.read(decision, layout.itemsize))
        states.append(processor.read(state, model.state_bytes))
    decided = np.frombuffer(b"".join(written[model.delay :]), layout)
    expected = model.decide(windows, answers=answers)
    wrong[: len(decided)] |= wrong_decisions(decided, np.array(labels[model.delay :]), expected)
    wrong |= [
        found != state.tobytes() for found, state in zip(states, model.states(windows, answers=answers), strict=True)
    ]
    return int(wrong.sum())


def _answers(export: Export, processor: Processor, windows: Array) -> Answers:
    layout, run, answer = (
        answer_type(export.model),
        processor.image.symbols[export.library.symbol("run")],
        processor.buffer(1),
    )
    labels, written = [], []
    for window in windows:
        labels.append(processor.call(run, processor.buffer(0, window.tobytes()), answer))
        written.append(processor.read(answer, layout.itemsize))
    parsed = np.frombuffer(b"".join(written), layout)
    return Answers(parsed["vector"].copy(), parsed["scores"].copy(), np.array(labels, np.int32))
