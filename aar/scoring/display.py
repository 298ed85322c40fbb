"""Scores in a terminal."""

from collections.abc import Collection, Iterator

from rich.console import RenderableType

from aar.io.command import new_table
from aar.scoring import sections
from aar.scoring.scores import Scores

_MAX_CONFUSION_CLASSES = 7  # that fit across a terminal
_DOUBTFUL_BOUTS = 5


def score_tables(scores: Scores, detailed: bool = False, curves: Collection[str] = ()) -> Iterator[RenderableType]:
    """The summary comes last, where it stays in view. `curves` names behaviours whose operating points to show."""
    parts = [sections.animals(scores), sections.behaviours(scores), sections.budget(scores)]
    if detailed:
        parts += [sections.confusion(scores)] * (scores.multi_label or len(scores.f1) <= _MAX_CONFUSION_CLASSES)
        parts += [sections.events(scores), sections.doubts(scores, _DOUBTFUL_BOUTS)]
    parts += [sections.curve(name, found) for name, found in scores.events.items() if name in curves]
    for section in [*parts, sections.summary(scores), sections.offsets(scores)]:
        yield from shown(section)


def shown(section: sections.Section) -> Iterator[RenderableType]:
    """Nothing, if the section is empty."""
    if section.rows or section.to_paste:
        yield f"{section.title}. {section.remark}".strip()
        table = new_table(*section.headings, text_columns=section.text_columns)
        for row in section.rows:
            table.add_row(*row)
        yield section.to_paste + "\n" if section.to_paste else table
