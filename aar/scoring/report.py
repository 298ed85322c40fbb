"""Scores in HTML. A report is one file with no script, which loads nothing."""

from collections.abc import Sequence
from pathlib import Path

import jinja2
from markupsafe import Markup

from aar.io.files import atomic_file
from aar.scoring import sections
from aar.scoring.scores import Scores


def templates(*packages: str) -> jinja2.Environment:
    """Finds templates in these packages, and then the style sheet and macros that all reports share."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in (*packages, str(__package__))]),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(
        count=lambda number: sections.NONE if number is None else f"{number:,.0f}",
        score=lambda number: sections.NONE if number is None else f"{number:.3f}",
        share=lambda number: sections.NONE if number is None else f"{number:.1%}",
        plain="{:g}".format,
    )
    return environment


def scores_html(scores: Scores) -> Markup:
    """Every measure, in sections with <h2> titles."""
    return Markup(templates().get_template("scores.html.j2").render(scores=scores, sections=sections))


def write_report(title: str, scores: Scores, path: Path, notes: Sequence[str] = (), seen: Scores | None = None) -> None:
    """A whole page. `seen` are the scores of animals that training saw, if there are others too."""
    template = templates().get_template("page.html.j2")
    page = template.render(title=title, notes=notes, body=scores_html(scores), seen=seen, sections=sections)
    with atomic_file(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
