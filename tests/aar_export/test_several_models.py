"""Two exports in one image, threads with arenas of their own, and the packages for other build systems."""

import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from aar.errors import AarError
from aar.graph.heads import Largest
from aar_export.c.library import Options, generate, save
from tests.support.graphs import as_model, cnn, quantised_graph, random_windows

MODELS = {
    name: as_model(quantised_graph(cnn, steps, 3, steps), Largest()) for name, steps in (("cow", 20), ("ewe", 12))
}
WINDOWS = random_windows(24, 20, 3)
EXPECTED = [model.run(WINDOWS[:, : model.shape.steps]).labels.tolist() for model in MODELS.values()]

MAIN = """
#include <stdio.h>
%s
int main(void) {
    static _Alignas(4) short window[60];
    while (fread(window, sizeof window, 1, stdin)) printf("%%d %%d\\n", %s);
}
"""


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


def exported(tmp_path, prefixed):
    for name, model in MODELS.items():
        save(generate(model, Options(prefix=name if prefixed else None))[1], tmp_path / name)


def labels(program):
    return np.array(run(program, input=WINDOWS.tobytes()).split(), int).reshape(-1, 2).T.tolist()


def test_two_static_libraries_each_run_their_own_model(tmp_path):
    exported(tmp_path, prefixed=False)
    for name in MODELS:
        (tmp_path / f"{name}.c").write_text(
            f'#include "{name}/aar_model.h"\nint {name}(short *x) {{ return aar_run(x, 0); }}'
        )
        run("gcc", "-c", *(tmp_path / name).rglob("*.c"), cwd=tmp_path / name)
        run("ar", "rcs", f"{name}.a", *(tmp_path / name).glob("*.o"), cwd=tmp_path)
    (tmp_path / "main.c").write_text(MAIN % ("int cow(short *), ewe(short *);", "cow(window), ewe(window)"))
    run("gcc", "main.c", "cow.c", "ewe.c", "cow.a", "ewe.a", "-lm", cwd=tmp_path)
    assert labels(tmp_path / "a.out") == EXPECTED != EXPECTED[::-1]

    (tmp_path / "both.c").write_text('#include "cow/aar_model.h"\n#include "ewe/aar_model.h"\n')
    assert b"--prefix" in subprocess.run(["gcc", "-c", "both.c"], cwd=tmp_path, capture_output=True).stderr


def test_prefixes_put_two_models_in_one_source_file_and_one_cmake_build(tmp_path):
    exported(tmp_path, prefixed=True)
    headers = '#include "cow/aar_model.h"\n#include "ewe/aar_model.h"\n#include "ewe_model.h"\n'
    checks = '_Static_assert(COW_STEPS == 20 && EWE_STEPS == 12, "");\n#ifdef aar_run\n#error ambiguous\n#endif'
    (tmp_path / "main.c").write_text(MAIN % (headers + checks, "cow_run(window, 0), ewe_run(window, 0)"))
    run("gcc", "-Iewe", *tmp_path.rglob("*.c"), "-lm", cwd=tmp_path)
    assert labels(tmp_path / "a.out") == EXPECTED

    lines = [
        "cmake_minimum_required(VERSION 3.16)",
        "project(both C)",
        "add_subdirectory(cow)",
        "add_subdirectory(ewe)",
    ]
    lines += ["add_executable(main main.c)", "target_link_libraries(main PRIVATE cow_model ewe_model)"]
    (tmp_path / "CMakeLists.txt").write_text("\n".join(lines))
    run("cmake", "-B", "build", cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path)
    assert labels(tmp_path / "build/main") == EXPECTED


@pytest.mark.parametrize("prefix", ["", "2cows", "a-b", "x;y", "aar", "AAR_conv", "kühe", "a" * 33, "cow\n"])
def test_a_prefix_that_is_no_c_name_is_refused(prefix):
    with pytest.raises(AarError, match="prefix"):
        Options(prefix=prefix)


THREADS = """
#include <pthread.h>
#include <stdio.h>
#include "aar_model.h"

static _Alignas(4) aar_input windows[24][AAR_STEPS * AAR_CHANNELS];

static void *work(void *labels) {
    _Alignas(8) char arena[AAR_ARENA_BYTES];
    for (int i = 0; i < 24; i++) ((int *)labels)[i] = aar_run_in(arena, windows[i], NULL);
    return NULL;
}

int main(void) {
    int labels[2][24];
    pthread_t threads[2];
    if (!fread(windows, sizeof windows, 1, stdin)) return 1;
    for (int t = 0; t < 2; t++) pthread_create(threads + t, NULL, work, labels[t]);
    for (int t = 0; t < 2; t++) pthread_join(threads[t], NULL);
    for (int i = 0; i < 24; i++) printf("%d %d\\n", labels[0][i], labels[1][i]);
}
"""


def test_threads_with_their_own_arenas_write_nothing_that_they_share(tmp_path):
    library, files = generate(MODELS["cow"], Options())
    save(files | {"main.c": THREADS.encode()}, tmp_path)
    run("gcc", "-c", *library.sources, cwd=tmp_path)
    symbols = (line.split()[-2:] for line in run("nm", *tmp_path.glob("*.o"), text=True).splitlines() if " " in line)
    assert [name for kind, name in symbols if kind in "bB"] == ["own_arena"]
    run("gcc", "-pthread", "main.c", *tmp_path.glob("*.o"), "-lm", cwd=tmp_path)
    assert labels(tmp_path / "a.out") == EXPECTED[:1] * 2


ARDUINO = """
#include <stdio.h>
static struct { void begin(int) {} template <class T> void println(T x) { puts(x); } } Serial;
#include "examples/classify/classify.ino"
int main() { setup(); loop(); }
"""


def test_the_arduino_example_builds_from_src_alone(tmp_path):
    model = replace(MODELS["cow"], classes=("a", "b", "c"))
    library, files = generate(model, Options())
    save(files | {"main.cpp": ARDUINO.encode()}, tmp_path)
    run("gcc", "-Os", "-DARDUINO=10819", "-Isrc", "main.cpp", *tmp_path.glob("src/*.c"), "-lm", cwd=tmp_path)
    assert run(tmp_path / "a.out", text=True).strip() == "abc"[model.run(0 * WINDOWS[:1]).labels[0]]
    assert json.loads(files["library.json"])["build"]["srcFilter"][1:] == [f"+<{name}>" for name in library.sources]
