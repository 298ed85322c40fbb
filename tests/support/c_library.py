"""Runs a model's C library, on the PC under sanitisers or on an emulated board."""

import functools
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from aar.graph.model import Answers
from aar.hardware.boards import board_with
from aar.hardware.targets import DEFAULT_CORE, TARGETS
from aar_export.c.library import Options, generate, save
from aar_export.export import write_export
from aar_host.bench import answers

FLAGS = [
    "-std=c11",
    "-O1",
    "-g",
    "-fsanitize=address,undefined",
    "-fno-sanitize-recover=all",
    "-D__GNUC_PYTHON__",
    "-D__RESTRICT=__restrict",
]
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]

# The window has exactly its size, so a read past it is caught.
MAIN = """
#include <stdio.h>
#include <stdlib.h>
#include "aar_model.h"

int main(void) {
    const size_t size = AAR_STEPS * AAR_CHANNELS;
    aar_input *window = malloc(sizeof *window * size);
    while (fread(window, sizeof *window, size, stdin) == size) {
        aar_answer answer;
        const int32_t labels[2] = {aar_run(window, &answer), aar_run(window, NULL)};
        fwrite(labels, sizeof labels, 1, stdout);
        fwrite(&answer, AAR_SCORES * sizeof(aar_score) + sizeof answer.vector, 1, stdout);
    }
    free(window);
    return 0;
}
"""

_objects = {}


@functools.cache
def _object_folder():
    return tempfile.TemporaryDirectory()


def _compiled(folder, name, flags):
    """Kernels are the same for every model, so each is compiled once."""
    path = folder / name
    if not name.startswith(("kernels/", "cmsis_nn/")):
        return path
    if (content := path.read_bytes() + (folder / "kernels/aar_symbols.h").read_bytes()) not in _objects:
        target = Path(_object_folder().name) / f"{len(_objects)}.o"
        # CMSIS-NN shifts negative numbers left, and passes NULL where it copies nothing.
        checks = WARNINGS if name.startswith("kernels/") else ["-w", "-fno-sanitize=undefined"]
        subprocess.run(["gcc", *flags, *checks, "-c", path, "-o", target], check=True)
        _objects[content] = target
    return _objects[content]


def build_program(library, folder, main):
    flags = [*FLAGS, *library.compile_flags, *(f"-I{folder / name}" for name in library.include_dirs)]
    (folder / "main.c").write_text(main)
    parts = [_compiled(folder, name, flags) for name in [*library.sources, "main.c"]]
    subprocess.run(["gcc", *flags, *WARNINGS, *parts, "-lm", "-o", folder / "main"], check=True)
    return folder / "main"


def run_library(model, library, folder, windows):
    program = build_program(library, folder, MAIN)
    printed = subprocess.run([program], input=windows.tobytes(), stdout=subprocess.PIPE, check=True).stdout
    vector, head = model.graph.output.tensor, model.head
    scores = (head.score_dtype, (head.score_count,)) if head else ("i4", (0,))
    replies = np.frombuffer(
        printed, [("labels", "i4", 2), ("scores", *scores), ("vector", vector.dtype, (vector.size,))]
    )
    np.testing.assert_array_equal(*replies["labels"].T, "the label-only call gives another label")
    return Answers(replies["vector"], replies["scores"], replies["labels"][:, 0])


def run_on_pc(model, windows, tmp_path, kernels="tuned", core=DEFAULT_CORE):
    """The kernels that were chosen for `core`, in their plain C forms."""
    folder = Path(tempfile.mkdtemp(dir=tmp_path))
    library, files = generate(model, Options(kernels, target=TARGETS[core]))
    save(files, folder)
    return run_library(model, library, folder, windows)


def run_on_board(model, windows, tmp_path, kernels="tuned", core=DEFAULT_CORE, tuned_for=None):
    export = write_export(model, tmp_path / "run" / "export", windows, kernels, tuned_for or core)
    return answers(export, board_with(core).name, windows)


def run_on_m4(model, windows, tmp_path, kernels="tuned"):
    return run_on_board(model, windows, tmp_path, kernels)


def assert_same_bytes(actual, expected):
    for part in ("vectors", "scores", "labels"):
        np.testing.assert_array_equal(getattr(actual, part), getattr(expected, part), part, strict=True)
        assert getattr(actual, part).tobytes() == getattr(expected, part).tobytes()
