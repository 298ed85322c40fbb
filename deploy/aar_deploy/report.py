"""The report: one HTML file with no script, which loads nothing."""

from pathlib import Path

from aar.hardware.boards import find_board
from aar.io.files import atomic_file
from aar.scoring.report import scores_html, templates
from aar_deploy import selection
from aar_deploy.chart import accuracy_against_current
from aar_deploy.results import Deployment
from aar_deploy.trial import MEASURING_BOARD
from aar_train.recipes import RECIPES


def write_report(deployment: Deployment, path: Path) -> None:
    page = (
        templates(str(__package__))
        .get_template("report.html.j2")
        .render(
            **dict(deployment),
            board=find_board(deployment.bench.board),
            measures=scores_html(deployment.scores),
            chart=accuracy_against_current(deployment.candidates),
            summary=RECIPES[deployment.choice.model].summary,
            measuring_board=MEASURING_BOARD,
            rule=selection,
        )
    )
    with atomic_file(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
