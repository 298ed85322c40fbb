"""The text of the generated files."""

from typing import Any

import jinja2

from aar_export.c.source import c_type, literal, string

_environment = jinja2.Environment(
    loader=jinja2.PackageLoader(str(__package__), "."),
    trim_blocks=True,
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
)
_environment.filters.update(literal=literal, c_type=c_type, c_string=string)


def render(name: str, /, **facts: Any) -> str:
    return _environment.get_template(f"{name}.j2").render(facts)
