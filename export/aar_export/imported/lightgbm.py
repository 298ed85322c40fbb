"""Reads the text that LightGBM's `Booster.save_model` writes."""

import lightgbm

from aar.errors import ModelError
from aar.graph.heads import Trees
from aar_train.heads.lightgbm_model import from_lightgbm


def read_lightgbm(text: str) -> tuple[Trees, str]:
    """The head, and the part of the text that it was read from."""
    lines = text.splitlines()
    if "end of trees" not in lines:
        raise ModelError("the file is cut short")
    stated = [len(line.split()) for line in lines if line.startswith("tree_sizes=")]
    # With the trees' sizes in bytes, LightGBM parses in threads, where any fault in the file ends the process.
    text = "\n".join(line for line in lines[: lines.index("end of trees") + 1] if not line.startswith("tree_sizes="))
    try:
        booster = lightgbm.Booster(model_str=text + "\n")
    except lightgbm.basic.LightGBMError as error:
        raise ModelError(f"LightGBM cannot read it: {str(error).strip()}") from error
    if any(count > max(booster.num_trees(), 1) for count in stated):
        raise ModelError(f"the file lists {stated[0]} trees, and holds {booster.num_trees()}")
    return from_lightgbm(booster, text), text
