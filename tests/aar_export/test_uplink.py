import json
import random
import shutil
import subprocess
from dataclasses import replace

import pytest

from aar.errors import DataError
from aar_export.uplink import UplinkKind, UplinkLayout, write_formatter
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


def test_a_budget_is_laid_out_as_documented():
    model = peak_model()
    layout = UplinkLayout(model)
    sent = (1 << 29 | layout.tag << 20 | 0xAB << 12 | 0x123).to_bytes(4, "big") + bytes([2, 10, 20, 0, 0, 5, 23])
    uplink = layout.decode(sent)
    assert (uplink.kind, uplink.boot, uplink.sequence) == (UplinkKind.BUDGET, 0xAB, 0x123)
    assert (uplink.windows, uplink.lost, uplink.counts) == (60, 2, (10, 20, 0, 0, 5, 23))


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
    ],
    ids=["awkward names", "multi-label", "eleven classes and int8", "float32"],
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
    assert {result["data"]["kind"] for result in results if "data" in result} == {"budget", "labels", "vector"}
    for sent, result in zip(payloads, results, strict=True):
        try:
            expected = _as_javascript(model, layout.decode(sent))
        except DataError:
            assert result["errors"]
            assert "data" not in result
        else:
            assert result == {"data": expected, "warnings": [], "errors": []}


def _random_payload(layout, draw):
    kind, windows = draw.choice(list(UplinkKind)), draw.randrange(5)
    body = draw.randbytes(layout.size(kind, windows) - 4)
    if kind is UplinkKind.LABELS:
        body = bytes([windows]) + body[1:]
    if kind is UplinkKind.VECTOR:
        body = draw.choice([b"", bytes(byte & 0xBF for byte in body)])  # JSON has no NaN
    sent = payload(layout, kind=kind, boot=draw.randrange(256), sequence=draw.randrange(4096)) + body
    return draw.choice([sent] * 6 + [sent[:-1], sent + b"\1", draw.randbytes(len(sent))])


def _as_javascript(model, uplink):
    seconds = model.shape.seconds
    data = {"kind": uplink.kind.name.lower(), "boot": uplink.boot, "sequence": uplink.sequence}
    data |= {"period_seconds": uplink.windows * seconds, "lost_seconds": uplink.lost * seconds}
    if uplink.kind is UplinkKind.VECTOR:
        tensor = model.graph.output.tensor
        return data | {"vector": None if uplink.lost else pytest.approx(tensor.real(uplink.vector).tolist(), rel=1e-6)}
    if uplink.kind is UplinkKind.LABELS:
        data["labels"] = [None if label is None else _names(model, label) for label in uplink.labels]
    return data | {"seconds": {name: n * seconds for name, n in zip(model.classes, uplink.counts, strict=True)}}


def _names(model, label):
    return (
        [name for i, name in enumerate(model.classes) if label >> i & 1] if model.multi_label else model.classes[label]
    )
