"""The generated C of a few stored models, so that a change to the generator shows as a diff.

After a change that is meant, run with AAR_UPDATE_GOLDEN=1 and read the diff.
"""

import os
from pathlib import Path

import pytest

from aar.graph.model import Model
from aar_export.c.library import Options, generate

GOLDEN = Path(__file__).parents[1] / "golden"
CASES = [*((path.stem, "tuned") for path in sorted(GOLDEN.glob("*.json"))), ("separable", "cmsis-nn")]


@pytest.mark.parametrize(("name", "kernels"), CASES)
def test_the_generated_c_is_as_recorded(name, kernels):
    _, files = generate(Model.load(GOLDEN / name), Options(kernels))
    recorded = GOLDEN / f"{name}.{kernels}.txt"
    if os.environ.get("AAR_UPDATE_GOLDEN"):
        recorded.write_bytes(files["aar_model.c"])
    assert files["aar_model.c"].decode() == recorded.read_bytes().decode()
