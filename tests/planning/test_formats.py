"""Sets the written files beside real ones. `replay` checks them against their specifications."""

import json
from xml.etree import ElementTree

import pytest

from tests.flights import SHARED
from tests.planning.replay import name_of, replay, text, wpml_documents

EXAMPLES = SHARED.parent / "reference" / "missions"
needs_examples = pytest.mark.skipif(not EXAMPLES.is_dir(), reason="no real mission files")
# The specification has these, and the two real missions have no use for them or leave them out.
ONLY_IN_THE_SPECIFICATION = {
    "missionConfig": {"globalRTHHeight"},
    "Placemark": {"waypointSpeed", "waypointHeadingParam"},
    "waypointHeadingParam": {"waypointHeadingPathMode"},
    "globalWaypointHeadingParam": {"waypointHeadingPathMode"},
    "payloadParam": {"imageFormat"},
}


def layouts(document):
    """For each kind of element, the orders in which its children come."""
    found = {}
    for element in document.iter():
        kind = name_of(element)
        if kind == "action":
            found[text(element, "actionActuatorFunc")] = {tuple(map(name_of, element[-1]))}
        if len(element) and kind != "actionActuatorFuncParam":
            found.setdefault(kind, set()).add(tuple(dict.fromkeys(map(name_of, element))))
    return found


@needs_examples
@pytest.mark.parametrize("part", [0, 1], ids=["template", "waylines"])
def test_pilot_files_have_the_elements_of_real_exports_in_their_order(plan, part):
    name = ["template.kml", "waylines.wpml"][part]
    tele = ElementTree.parse(EXAMPLES / "pilot2_m3e_tele" / "wpmz" / name).getroot()[0]
    real = [tele, wpml_documents(EXAMPLES / "pilot2_m3m_Seed.kmz")[part]]
    ours = wpml_documents(plan(drone="mavic-3e-tele", stations=2).files[0])[part]
    assert ours[0].tag == tele[0].tag  # and so the namespace
    theirs, written = [layouts(document) for document in real], layouts(ours)
    for kind in theirs[0]:
        orders = [order for each in theirs for order in each.get(kind, [])]
        known = set().union(*orders)
        always = known.intersection(*orders) if kind != "payloadParam" else set()  # it is lidar's
        for order in written[kind]:
            assert always <= set(order) <= known | ONLY_IN_THE_SPECIFICATION.get(kind, set()), kind
            for other in orders:
                assert [n for n in order if n in other] == [n for n in other if n in order], kind


@needs_examples
def test_litchi_files_have_the_columns_of_a_real_one(plan):
    real = (EXAMPLES / "litchi_waypoints.csv").read_text().splitlines()
    ours = plan(format="litchi", stations=2).files[0].read_text().splitlines()
    assert ours[0] == real[0] and {line.count(",") for line in ours} == {real[1].count(",")}


@needs_examples
def test_qgroundcontrol_files_have_the_keys_of_a_real_one(plan):
    real = json.loads((EXAMPLES / "qgroundcontrol_sample.plan").read_text())
    ours = json.loads(plan(format="qgc", stations=2).files[0].read_text())
    assert ours.keys() == real.keys() and ours["mission"].keys() == real["mission"].keys()
    assert (ours["geoFence"], ours["rallyPoints"]) == (real["geoFence"], real["rallyPoints"])
    items = [{item["command"]: item for item in each["mission"]["items"]} for each in (ours, real)]
    for command, item in items[1].items():
        assert items[0][command].keys() == item.keys()
        assert items[0][command]["frame"] == item["frame"]
    assert items[0][2000]["params"] == items[1][2000]["params"]


def test_the_fly_dialect(plan):
    template, waylines = wpml_documents(plan(drone="mini-4-pro", stations=2).files[0])
    assert template[0].tag == "{http://www.uav.com/wpmz/1.0.2}author"
    assert text(template, "author") == "fly" and template.find("{*}Folder") is None
    assert waylines.find(".//{*}payloadInfo") is None
    ids = [action.text for action in waylines.findall(".//{*}actionId")]
    assert len(set(ids)) == len(ids)


def test_a_tele_mission_chooses_the_tele_lens_for_every_photo(plan):
    path = plan(drone="mavic-3e-tele", stations=2).files[0]
    lenses = [lens.text for lens in wpml_documents(path)[1].findall(".//{*}focalLength")]
    assert lenses == ["168"] * 20 == ["168"] * replay(path)["photos"].sum()
