"""Puts text and numbers into the reader's language.

    with speaking("es"):
        _("{count:,} fruit in block {block}", count=2007, block=name)

Each language has a gettext catalogue in translations/. Errors and column names stay in English.
"""

import gettext
import io
import numbers
import string
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from babel import Locale, UnknownLocaleError
from babel.messages import mofile, pofile
from babel.numbers import get_decimal_symbol, get_group_symbol

from agricount.runtime.errors import AgricountError

CATALOGUES = Path(__file__).with_name("translations")
ENGLISH = Locale("en")
NAME_CONTEXT = "name"  # in a catalogue, marks the names of crops and classes

_locale = ContextVar("locale", default=ENGLISH)


def parse_language(language: str) -> Locale:
    """A language such as `es`, or `es-MX` for that country's way of writing numbers."""
    known = ["en", *sorted(path.stem for path in CATALOGUES.glob("*.po"))]
    problem = f"--language takes {' or '.join(known)}, with a country if you like, as in es-MX."
    try:
        locale = Locale.parse(language.strip().replace("-", "_"))
    except (ValueError, UnknownLocaleError) as error:
        raise AgricountError(problem) from error
    if locale.language not in known:
        raise AgricountError(problem)
    return locale


@contextmanager
def speaking(language: str) -> Iterator[None]:
    """Whatever is worded or rendered inside this block is in `language`."""
    token = _locale.set(parse_language(language))
    try:
        yield
    finally:
        _locale.reset(token)


def current_locale() -> Locale:
    return _locale.get()


def catalogue() -> gettext.NullTranslations:
    """The translations into the current language."""
    return _compiled(current_locale().language)


def _(message: str, /, **values: Any) -> str:
    """The message translated, with its `{fields}` filled as `str.format` fills them."""
    return _LocalFormatter().format(catalogue().gettext(message), **values)


def ngettext(singular: str, plural: str, count: int, /, **values: Any) -> str:
    """As `_`, in the form that suits `count`, which fills the field `{count}`."""
    message = catalogue().ngettext(singular, plural, count)
    return _LocalFormatter().format(message, count=count, **values)


def N_(message: str) -> str:
    """Marks a constant for the catalogue. Pass it through `_` where it is shown."""
    return message


def local_name(name: str) -> str:
    """A crop's or a class's name. One that the catalogue lacks stays as the user wrote it."""
    return catalogue().pgettext(NAME_CONTEXT, name)


def local_number(value: float, spec: str = ",") -> str:
    """`format(value, spec)`, with the language's marks for thousands and decimals."""
    return format(value, spec).translate(_number_marks(current_locale()))


class _LocalFormatter(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, numbers.Real):
            return local_number(value, format_spec)  # type: ignore[arg-type]
        return format(value, format_spec)


@cache
def _number_marks(locale: Locale) -> dict[int, str]:
    return {ord(","): get_group_symbol(locale), ord("."): get_decimal_symbol(locale)}


@cache
def _compiled(language: str) -> gettext.NullTranslations:
    if language == ENGLISH.language:
        return gettext.NullTranslations()
    compiled = io.BytesIO()
    with (CATALOGUES / f"{language}.po").open("rb") as source:
        mofile.write_mo(compiled, pofile.read_po(source))
    compiled.seek(0)
    return gettext.GNUTranslations(compiled)
