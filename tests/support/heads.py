"""Examples to fit heads on, and ways to run a head alone on vectors of any value."""

import functools
import subprocess
import tempfile
from importlib.resources import files
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from aar.graph.core import Tensor
from aar_export.c.heads import lower_head
from aar_export.c.source import CSource
from aar_export.onnx.builder import OnnxBuilder, element_type
from aar_export.onnx.heads import add_head
from aar_export.onnx.writer import OPSETS
from aar_train.heads.fit import fit_head
from tests.support.c_library import FLAGS, WARNINGS

KERNELS = Path(str(files("aar_export.c") / "kernels"))
HEAD_KERNELS = ("aar_largest", "aar_trees", "aar_tree_keys", "aar_neighbours", "aar_svm", "aar_m2cgen")

# Vector, scores and scratch have exactly their stated sizes, so the sanitiser sees any access past them.
MAIN = """
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
{includes}
{definitions}
int main(void) {{
    void *vector = malloc({vector_bytes}), *scores = malloc({score_bytes}), *scratch = malloc({call.scratch_bytes});
    while (fread(vector, {vector_bytes}, 1, stdin)) {{
        const int32_t labels[] = {{{call.function}({call.params}, vector, scores, scratch),
                                  {call.function}({call.params}, vector, NULL, scratch)}};
        fwrite(labels, sizeof labels, 1, stdout);
        fwrite(scores, 1, {score_bytes}, stdout);
    }}
    free(vector), free(scores), free(scratch);
}}
"""


def examples(count=400, length=6, classes=3, dtype="float32", multi_label=False, seed=0):
    """Classes that overlap. Class i shows in feature i, and the other features are noise."""
    random = np.random.default_rng(seed)
    labels = random.integers(2**classes if multi_label else classes, size=count).astype(np.int32)
    holds = (labels[:, None] >> np.arange(length)) & 1 if multi_label else labels[:, None] == np.arange(length)
    vectors = random.normal(size=(count, length)) + 3 * holds - 1
    return (vectors if dtype == "float32" else np.clip(vectors * 40, -128, 127)).astype(dtype), labels


@functools.cache
def fitted(kind, dtype="float32", classes=3, multi_label=False, length=6):
    train, validation = (examples(n, length, classes, dtype, multi_label, seed=n) for n in (300, 100))
    return fit_head(kind, train, validation, classes, multi_label)


def tensor_of(vectors):
    return Tensor(1, vectors.shape[1], vectors.dtype.name)


@functools.cache
def _kernel_archive():
    folder = tempfile.TemporaryDirectory()
    sources = [KERNELS / f"{stem}.c" for stem in HEAD_KERNELS]
    subprocess.run(["gcc", *FLAGS, *WARNINGS, "-c", *sources], cwd=folder.name, check=True)
    subprocess.run(["ar", "rcs", "heads.a", *(f"{stem}.o" for stem in HEAD_KERNELS)], cwd=folder.name, check=True)
    return folder


def assert_c_agrees(head, vectors, tmp_path, **options):
    """Scores, label and the label-only call, under ASan and UBSan. Returns the `CSource`."""
    source = CSource()
    call = lower_head(head, tensor_of(vectors), source, **options)
    main = MAIN.format(
        includes="\n".join(f'#include "{stem}.h"' for stem in source.kernels),
        definitions="\n".join(source.definitions),
        call=call,
        vector_bytes=vectors[0].nbytes,
        score_bytes=4 * head.score_count,
    )
    texts = source.files | {"main.c": main}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    archive = Path(_kernel_archive().name, "heads.a")
    subprocess.run(["gcc", *FLAGS, "-O0", *WARNINGS, f"-I{KERNELS}", *texts, archive, "-lm"], cwd=tmp_path, check=True)
    printed = subprocess.run([tmp_path / "a.out"], input=vectors.tobytes(), stdout=subprocess.PIPE, check=True).stdout
    scores, labels = head.decide(vectors)
    found = np.frombuffer(printed, np.int32).reshape(len(vectors), -1)
    np.testing.assert_array_equal(found, np.c_[labels, labels, scores])
    return source


def assert_onnx_agrees(head, vectors):
    opsets = [onnx.helper.make_opsetid(domain, version) for domain, version in OPSETS.items()]
    add_head(net := OnnxBuilder(), head)
    vector = onnx.helper.make_tensor_value_info("vector", element_type(vectors.dtype), ["n", vectors.shape[1]])
    label = onnx.helper.make_tensor_value_info("label", element_type("int64"), ["n"])
    graph = onnx.helper.make_graph(net.nodes, "head", [vector], [label], net.constants)
    model = onnx.helper.make_model_gen_version(graph, opset_imports=opsets)
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    (labels,) = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, {"vector": vectors})
    np.testing.assert_array_equal(labels, head.decide(vectors)[1])


def around_thresholds(trees, vectors):
    """For each split, a vector with its feature at the threshold, and two with it one step to either side."""
    splits = np.flatnonzero(~trees.is_leaf & (trees.features < 2 * trees.length))
    at = trees.thresholds[splits]
    if vectors.dtype == np.float32:
        with np.errstate(over="ignore"):
            values = [at, *(np.nextafter(at, np.float32(way)) for way in (-np.inf, np.inf))]
    else:
        values = [np.clip(np.floor(at) + step, -128, 127) for step in (-1, 0, 1)]
    probes = vectors[np.arange(3 * len(splits)) % len(vectors)]
    probes[np.arange(len(probes)), np.tile(trees.features[splits] % trees.length, 3)] = np.concatenate(values)
    return probes


def with_odd_values(vectors, seed=0):
    """A third of the elements become NaN, a zero, a value near LightGBM's limit for zero, or a huge one."""
    random, zero = np.random.default_rng(seed), np.float32(1e-35)
    sizes = np.array([np.nan, 0, 1e-45, zero, np.nextafter(zero, 1), 0.5, 1, 3e9, 3e38, np.inf], np.float32)
    odd = random.choice(np.r_[sizes, -sizes], vectors.shape)
    return np.where(random.random(vectors.shape) < 1 / 3, odd, vectors)


def awkward_examples(gap):
    """Feature 3 is `gap` mostly in class 1, and feature 4 is a category that tells the class."""
    vectors, labels = examples(600)
    random = np.random.default_rng(1)
    vectors[random.random(600) < np.where(labels == 1, 0.6, 0.1), 3] = gap
    vectors[:, 4] = 3 * random.choice([0, 1, 11, 23], 600) + (labels + (random.random(600) < 0.3)) % 3
    return vectors, labels


# What a user's own LightGBM model may have been trained with: the gap in its data, and its settings.
BOOSTERS = {
    "plain": (0.25, {}),
    "zeros": (0.0, {}),
    "nan": (np.nan, {}),
    "nan as zero": (np.nan, {"use_missing": False}),
    "zero as missing": (0.0, {"zero_as_missing": True}),
    "categories": (np.nan, {"categorical_column": [4], "min_data_per_group": 5}),
    "forest": (0.0, {"boosting": "rf", "bagging_fraction": 0.7, "bagging_freq": 1}),
}


@functools.cache
def booster(name):
    """The booster, and vectors that probe it."""
    import lightgbm

    from aar_train.heads.lightgbm_model import from_lightgbm

    gap, settings = BOOSTERS[name]
    vectors, labels = awkward_examples(gap)
    settings = {"objective": "multiclass", "num_class": 3, "num_leaves": 12, "verbosity": -1, **settings}
    model = lightgbm.train(settings, lightgbm.Dataset(vectors, labels), 18)
    probes = [vectors, vectors + np.float32(0.75), around_thresholds(from_lightgbm(model), vectors)]
    return model, np.concatenate([*probes, with_odd_values(vectors)])
