import json
import random
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from aar.errors import DataError
from aar.graph.decisions import FLAGS
from aar_export.uplink import LOST, UplinkKind, UplinkLayout, write_formatter
from tests.support.device import peak_model
from tests.support.graphs import as_model, cnn, quantised_graph
from tests.support.uplinks import payload

AWKWARD = ('a"b\\', "</script>\u2028", "__proto__", "rumía 🐄", "constructor", "{{ x }}")

# The servers run the formatter with nothing of Node's around it.
DECODE = """
const fs = require("fs"), vm = require("vm"), sandbox = {};
vm.runInNewContext(fs.readFileSync(process.argv[1], "utf8"), sandbox);
const payloads = JSON.parse(fs.readFileSync(0, "utf8"));
console.log(JSON.stringify(payloads.map(bytes => sandbox.decodeUplink({ bytes, fPort: 1 }))));
"""


def test_a_budget_of_version_1_is_laid_out_as_documented():
    layout = UplinkLayout(peak_model())
    sent = (1 << 29 | layout.tag << 20 | 0xAB << 12 | 0x123).to_bytes(4, "big") + bytes([2, 10, 20, 0, 0, 5, 23])
    [period] = layout.decode(sent)
    assert (period.kind, period.boot, period.sequence) == (UplinkKind.BUDGET, 0xAB, 0x123)
    assert (period.windows, period.lost, period.counts) == (60, 2, (10, 20, 0, 0, 5, 23))


def test_a_budget_is_laid_out_as_documented_and_each_period_stands_alone():
    layout = UplinkLayout(peak_model(channels=("ax", "ay")))
    latest, before = [0] * 5 + [1] * 2 + [LOST, LOST - 2], [1] * 9
    bits = f"010 00 {layout.tag:07b} 10101011 {0x12345:020b}  0100 1001  10 0001 0101 0010  00 0000 0000 1001  0000"
    sent = layout.encode(UplinkKind.BUDGET, 0xAB, 0x12345, [latest, before])
    assert sent == int(bits.replace(" ", ""), 2).to_bytes(10, "big")
    first, second = layout.decode(sent)
    assert (first.sequence, first.counts, first.lost) == (0x12344, (0, 9), 0)
    assert (second.windows, second.counts, second.lost, second.flagged, second.flag) == (9, (5, 2), 1, 1, 2)
    assert first.payload == layout.encode(UplinkKind.BUDGET, 0xAB, 0x12344, [before])


def test_what_is_not_this_models_uplink_is_refused_with_the_cause():
    layout = UplinkLayout(peak_model())
    sent = payload(layout, counts=[1] * 6)
    for wrong, cause in (
        (b"", "too short"),
        (sent[:-1], "too short"),
        (sent + b"\0", "wrong length"),
        (b"\xe0" + sent[1:], "version 1"),
        (payload(UplinkLayout(peak_model(steps=40)), counts=[1] * 6), "another model"),
        (payload(layout, labels=[6]), "label that this model does not have"),
    ):
        with pytest.raises(DataError, match=cause):
            layout.decode(wrong)


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
@pytest.mark.parametrize(
    "make",
    [
        lambda: peak_model(classes=AWKWARD),
        lambda: peak_model(channels=("ax", "ay", "az"), multi_label=True),
        lambda: replace(as_model(quantised_graph(cnn, output="int8")), classes=tuple("abcdefghijk")),
        lambda: as_model(quantised_graph(cnn, output="float32")),
        lambda: peak_model(head=None),
    ],
    ids=["awkward names", "multi-label", "eleven classes and int8", "float32", "no head"],
)
def test_the_formatter_decodes_as_python_does(tmp_path, make):
    model, draw = make(), random.Random(0)
    layout = UplinkLayout(model)
    payloads = [_random_payload(layout, draw) for _ in range(600)]
    command = ["node", "-e", DECODE, write_formatter(model, tmp_path)]
    printed = subprocess.run(
        command, input=json.dumps(list(map(list, payloads))).encode(), capture_output=True, check=True
    )
    results = json.loads(printed.stdout)
    assert {result["data"]["kind"] for result in results if "data" in result} >= _kinds(model)
    for sent, result in zip(payloads, results, strict=True):
        try:
            expected = _as_javascript(model, layout.decode(sent))
        except DataError:
            assert result["errors"]
            assert "data" not in result
        else:
            assert result == {"data": expected, "warnings": [], "errors": []}


def _kinds(model):
    return {"budget", "labels", "vector"} if model.head else {"vector"}


def _random_payload(layout, draw):
    model, boot, sequence = layout.model, draw.randrange(256), draw.randrange(4096)
    kind, windows = UplinkKind[draw.choice(sorted(_kinds(model))).upper()], draw.randrange(1, 20)
    tensor, labels = model.graph.output.tensor, 2 ** len(model.classes) if model.multi_label else len(model.classes)
    vector = bytes(byte & 0xBF for byte in draw.randbytes(tensor.rows * tensor.row_bytes))  # JSON has no NaN
    periods = [[draw.randrange(-4, labels) for _ in range(windows)] for _ in range(draw.randrange(1, 4))]
    first = {
        UplinkKind.BUDGET: payload(layout, sequence, boot, counts=[draw.randrange(9)] * (layout.budget_fields - 1)),
        UplinkKind.LABELS: payload(layout, sequence, boot, labels=[max(label, -1) for label in periods[0]]),
        UplinkKind.VECTOR: payload(layout, sequence, boot, kind=kind) + draw.choice([b"", vector]),
    }[kind]
    sent = draw.choice([first, layout.encode(kind, boot, sequence, periods, np.frombuffer(vector, tensor.dtype))])
    scrambled = sent[:5] + bytes(byte & 0xBF for byte in draw.randbytes(len(sent)))[5:]
    return draw.choice([sent] * 6 + [sent[:-1], sent + b"\1", sent if kind is UplinkKind.VECTOR else scrambled])


def _as_javascript(model, periods):
    latest = periods[-1]
    data = {"kind": latest.kind.name.lower(), "boot": latest.boot, **_period(model, latest)}
    if latest.kind is UplinkKind.BUDGET and latest.version > 1:
        data["earlier"] = [_period(model, period) for period in periods[-2::-1]]
    if latest.kind is UplinkKind.VECTOR:
        tensor = model.graph.output.tensor
        data["vector"] = None if latest.lost else pytest.approx(tensor.real(latest.vector).tolist(), rel=1e-6)
    return data


def _period(model, period):
    seconds = model.shape.seconds
    data = {"sequence": period.sequence, "period_seconds": period.windows * seconds}
    data["lost_seconds"] = period.lost * seconds
    if period.kind is UplinkKind.VECTOR and (period.version == 1 or not model.head):
        return data
    if period.version > 1:
        data |= {"flagged_seconds": period.flagged * seconds, "flag": FLAGS[period.flag]}
    if period.outcomes:
        data["labels"] = [None if label < 0 else _names(model, label) for label in period.outcomes]
    return data | {"seconds": {name: n * seconds for name, n in zip(model.classes, period.counts, strict=True)}}


def _names(model, label):
    return (
        [name for i, name in enumerate(model.classes) if label >> i & 1] if model.multi_label else model.classes[label]
    )
