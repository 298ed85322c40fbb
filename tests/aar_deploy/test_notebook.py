import datetime
import subprocess
import sys

import polars as pl
import pytest

import aar
from aar.curation.simulate import simulate_herd
from tests.support.recordings import MORNING, moments


def test_importing_aar_loads_nothing_heavy_and_predicting_needs_no_torch():
    program = "import aar, sys; assert 'numpy' not in sys.modules; aar.predict; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_wrong_name_lists_the_right_ones():
    assert all(getattr(aar, name).__doc__ for name in dir(aar))
    with pytest.raises(AttributeError, match="train, predict, evaluate"):
        _ = aar.fit


def test_frames_go_in_and_frames_come_out(tmp_path):
    simulate_herd(tmp_path / "herd.csv", animals=4, minutes=2)
    herd, runs = pl.read_csv(tmp_path / "herd.csv").with_columns(moments()), str(tmp_path / "runs")
    trained = aar.train(herd, "goats", model="b", window=1, rate=12.5, epochs=1, runs=runs)
    (held_out,) = trained.animals["animal"].unique()
    new = herd.filter(animal=held_out)

    scored = aar.evaluate("goats", herd, runs=runs)
    assert scored.animals.filter(~pl.col("seen_in_training"))["animal"].unique().to_list() == [held_out]
    assert scored.measures.row(0)[:3] == ("macro_f1", None, pytest.approx(trained.scores.macro_f1, abs=0.05))
    assert scored.predictions.schema == trained.predictions.schema

    day = aar.predict("goats", new.drop("label"), runs=runs)
    assert day.labels["start"][0] == MORNING
    assert day.budgets["day"].unique().to_list() == [datetime.date(2024, 5, 17)]
    assert day.summary["minutes"].sum() + day.summary["flagged_minutes"][0] == pytest.approx(2, abs=0.02)
    with pytest.raises(aar.AarError, match="already holds a run"):
        aar.train(herd, "goats", runs=runs)
