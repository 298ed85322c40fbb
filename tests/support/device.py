"""Exports for the firmware's and the host's tests, some with a model that misbehaves."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest

from aar.errors import ToolError
from aar.graph import build, ops
from aar.graph.core import Graph, Node
from aar.graph.heads import Largest
from aar.graph.model import Model
from aar.sensor import ACCELEROMETER, GYROSCOPE, WindowShape
from aar_export.export import write_export
from aar_host.emulators.renode import find_renode
from tests.support.graphs import random_windows


def _renode_missing():
    try:
        find_renode()
    except ToolError as error:
        return str(error)
    return ""


needs_renode = pytest.mark.skipif(bool(_renode_missing()), reason=_renode_missing())


def peak_model(rate_hz=10.0, steps=50, channels=ACCELEROMETER + GYROSCOPE, **changes):
    """Its vector is each channel's peak, and its label the channel with the highest."""
    window = build.window(steps, len(channels))
    graph = Graph(Node(ops.MaxPool(steps, steps), (window,), replace(window.tensor, rows=1), "peak"))
    return replace(Model(WindowShape(rate_hz, steps, channels), channels, graph, Largest()), **changes)


def export_of(model, runs, windows=8, name="m"):
    shape = model.shape
    return write_export(model, runs / name / "export", random_windows(windows, shape.steps, len(shape.channels)))


def tampered(export, body, function="run"):
    """Make `body` the body of aar_run, aar_step or aar_flush. It can call the real one as `honest(...)`."""
    parameters = {
        "run": "const int16_t *window, aar_answer *answer",
        "step": "aar_state *state, const int16_t *window, aar_decision *decision",
        "flush": "aar_state *state, aar_decision *decision",
    }[function].replace("*window", "window[AAR_STEPS * AAR_CHANNELS]")
    path, symbol = export.c_folder / "aar_model.c", export.library.symbol(function)
    source = path.read_text()
    path.write_text(
        f"#define {symbol} honest\n{source}\n#undef {symbol}\nint32_t {symbol}({parameters}) {{ {body} }}\n"
    )
    return export


def command(package, *arguments, **options):
    """Run aar-firmware or aar-host as a user does. `.json` is what it printed, if that was asked for."""
    program = [sys.executable, "-c", f"from {package}.cli import app; app()", *map(str, arguments)]
    done = subprocess.run(program, capture_output=True, text=True, check=False, **options)
    assert "Traceback" not in done.stderr, done.stderr
    done.json = json.loads(done.stdout) if "--json" in arguments and done.stdout else None
    return done
