"""The report: one HTML file with no script, which loads nothing."""

from pathlib import Path

import jinja2

from aar.hardware.boards import find_board
from aar.io.files import atomic_file
from aar_deploy import selection
from aar_deploy.chart import accuracy_against_life
from aar_deploy.results import Deployment
from aar_deploy.trial import MEASURING_BOARD
from aar_train.recipes import RECIPES

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(str(__package__)),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_templates.filters.update(
    count=lambda number: "n/a" if number is None else f"{number:,.0f}",
    score=lambda number: "n/a" if number is None else f"{number:.3f}",
    share=lambda number: "n/a" if number is None else f"{number:.1%}",
    plain="{:g}".format,
)


def write_report(deployment: Deployment, path: Path) -> None:
    page = _templates.get_template("report.html.j2").render(
        **dict(deployment),
        board=find_board(deployment.bench.board),
        chart=accuracy_against_life(deployment.candidates),
        summary=RECIPES[deployment.choice.model].summary,
        measuring_board=MEASURING_BOARD,
        rule=selection,
    )
    with atomic_file(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
