import string
from pathlib import Path

import pytest
from babel.messages import extract, pofile

import agricount
from agricount.crops import load_crop, shipped_crops
from agricount.runtime.language import CATALOGUES, NAME_CONTEXT, _, ngettext, speaking

SOURCES = [("**.py", "python"), ("reports/templates/*.html", "jinja2.ext:babel_extract")]
KEYWORDS = {"_": (1,), "N_": (1,), "ngettext": (1, 2)}


def forms(text):
    return (text,) if isinstance(text, str) else tuple(text)


def fields(text):
    return {(name, spec) for _, name, spec, _ in string.Formatter().parse(text) if name}


def messages_in_use():
    options = {pattern: {"silent": "false"} for pattern, _ in SOURCES}
    found = extract.extract_from_dir(Path(agricount.__file__).parent, SOURCES, options, KEYWORDS)
    return {forms(message) for _, _, message, _, _ in found}


@pytest.mark.parametrize("path", sorted(CATALOGUES.glob("*.po")), ids=lambda path: path.stem)
def test_a_catalogue_has_every_message_and_keeps_its_fields(path):
    with path.open("rb") as stream:
        entries = [entry for entry in pofile.read_po(stream) if entry.id]
    assert {forms(entry.id) for entry in entries if not entry.context} == messages_in_use()
    for entry in entries:
        for english, translated in zip(forms(entry.id), forms(entry.string), strict=True):
            assert translated and fields(translated) == fields(english), english
    crops = [load_crop(name)[0] for name in shipped_crops()]
    names = {name for crop in crops for name in (crop.name, *crop.classes)}
    assert names <= {entry.id for entry in entries if entry.context == NAME_CONTEXT}


@pytest.mark.parametrize(
    ("language", "expected"),
    [("en", "2,007 rows seen"), ("es", "2.007 hileras vistas"), ("es-MX", "2,007 hileras vistas")],
)
def test_words_and_numbers_follow_the_language(language, expected):
    with speaking(language):
        assert ngettext("{count:,} row seen", "{count:,} rows seen", 2007) == expected
    assert _("Block") == "Block"


def test_an_unknown_language_is_refused():
    with pytest.raises(agricount.AgricountError, match="en or es"), speaking("fr"):
        pass
