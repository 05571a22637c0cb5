import pytest

from agricount.crops import MOST_T_PER_HA, Crop, load_crop

MASS = {"mass_g": {"typical": 2, "low": 1, "high": 3}}


@pytest.mark.parametrize(
    ("classes", "ready"),
    [
        ({"ripe": MASS, "Unripe": MASS}, ("ripe",)),
        ({"plum": MASS, "flower": {}}, ("plum",)),
        ({"plum": MASS, "fruitlet": MASS | {"needs_samples": True}}, ("plum",)),
        ({"plum": {}}, ("plum",)),
        ({"green": MASS, "purple": MASS}, ()),
        ({"green": MASS, "purple": MASS | {"at_harvest_mass": True}}, ("purple",)),
        ({"unripe": MASS | {"at_harvest_mass": True}}, ("unripe",)),
        ({"bud": MASS}, ()),
    ],
)
def test_which_classes_are_ready_to_pick(classes, ready):
    assert Crop(name="own", classes=classes).ready_classes(list(classes)) == ready


def test_a_profile_with_no_limit_takes_its_namesakes():
    shipped = load_crop("blueberry")[0].most_t_per_ha
    assert Crop(name="Blueberry").yield_limit_t_per_ha() == shipped < MOST_T_PER_HA
    assert Crop(name="blueberry", most_t_per_ha=7).yield_limit_t_per_ha() == 7
    assert Crop(name="plum").yield_limit_t_per_ha() == MOST_T_PER_HA
