from pathlib import Path

import pytest

from agricount.flight.photo import Photo, Skips
from agricount.flight.photo_names import match_names
from agricount.runtime.errors import AgricountError


def match(names, usable, skipped=(), folder="/farm/flight", **originals):
    skips = Skips(Path(folder), dict.fromkeys([*skipped, *originals], "skipped"), originals)
    return match_names(names, [Photo(Path(name), name, None) for name in usable], skips, "geo.txt")


@pytest.mark.parametrize(
    "name",
    [
        "piña 1.JPG",
        "PIN\u0303A_1.jpg",
        "pi%C3%B1a%201",
        "D:\\x\\card\\piña 1.JPG",
        "images/piña 1.JPG",
    ],
)
def test_spellings_of_one_name(name):
    assert match([name], ["card/b.JPG", "card/piña 1.JPG"]) == {name: 1}


def test_a_skipped_or_missing_photo_is_not_its_namesake():
    names = ["100MEDIA/a.JPG", "101MEDIA/b.JPG"]
    usable = ["101MEDIA/a.JPG", "101MEDIA/b.JPG"]
    assert match(names, usable, skipped=names[:1]) == {names[0]: None, names[1]: 1}
    assert match(names, usable) == {names[1]: 1}
    assert match(names, ["a.JPG", "b.JPG"], folder="/DCIM/101MEDIA") == {names[1]: 1}
    assert match(["north/a.JPG", "south/b.JPG"], ["south/a.JPG", "south/b.JPG"]) == {
        "south/b.JPG": 1
    }


def test_a_bare_name_that_two_cards_share_is_refused_even_if_one_is_skipped():
    with pytest.raises(AgricountError, match=r"could be 101MEDIA/a\.JPG or 100MEDIA"):
        match(["a.JPG"], ["101MEDIA/a.JPG"], skipped=["100MEDIA/a.JPG"])


def test_a_copy_and_a_thermal_twin_cause_no_doubt():
    copies = {"backup/a.JPG": "1/a.JPG"}
    assert match(["a", "backup/a.JPG"], ["1/a.JPG"], ["1/a.tif"], **copies) == {
        "a": 0,
        "backup/a.JPG": 0,
    }
