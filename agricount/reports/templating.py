"""Fills the templates, in the current language. Everything put into them is escaped."""

from functools import cache
from typing import Any

import jinja2

from agricount.runtime import language


@cache
def _environment() -> jinja2.Environment:
    loader = jinja2.PackageLoader("agricount.reports")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals.update(
        _=language._, ngettext=language.ngettext, current_locale=language.current_locale
    )
    environment.filters.update(local_name=language.local_name, local_number=language.local_number)
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)
