"""Follows the scientist's tutorial, with fewer and shorter recordings and a brief training."""

import re
import shlex
from importlib import import_module
from pathlib import Path

import polars as pl
import pytest

from aar.curation.simulate import goat_tables

PAGE = (Path(__file__).parents[1] / "docs/tutorial-science.md").read_text(encoding="utf-8")
MODULES = {"aar-data": "aar", "aar-train": "aar_train", "aar-export": "aar_export", "aar-host": "aar_host"}
SHORTER = {"--animals 6 --minutes 30": "--animals 3 --minutes 12", "--cv grouped": "--cv grouped --epochs 5 --jobs 1"}


def test_the_tutorial_leads_to_the_goats_true_time_budget(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for kind, block in re.findall(r"```(sh|toml)\n(.*?)```", PAGE, re.DOTALL):
        if kind == "toml":
            draft = Path("trial/dataset.toml").read_text(encoding="utf-8")
            assert (draft.count("TO DO"), block.splitlines()[0] in draft) == (2, True)
            Path("trial/dataset.toml").write_text(block, encoding="utf-8")
            continue
        for long, short in SHORTER.items():
            block = block.replace(long, short)
        for command, *arguments in map(shlex.split, block.splitlines()):
            with pytest.raises(SystemExit) as ended:
                import_module(f"{MODULES[command]}.cli").app(arguments)
            assert not ended.value.code, block

    named = re.findall(r"`((?:runs|results)/[\w./]+)`", PAGE)
    named += [f"results/{name}" for name in re.findall(r"`(\w+\.(?:csv|png))`", PAGE)]
    assert [name for name in named if not Path(name).exists()] == []
    truth = pl.concat(goat_tables(3, 12, 0)).group_by("animal", model_label="label").agg(true=pl.len() / 25 / 60)
    budgets = pl.read_csv("results/budgets.csv").join(truth, ["animal", "model_label"])
    assert len(budgets) == 9
    assert (budgets["minutes"] - budgets["true"]).abs().mean() < 0.5
