import pytest

from agricount.flight import odm
from agricount.runtime.errors import AgricountError

UTM = "+proj=utm +zone=32 +datum=WGS84 +units=m +no_defs"
NAME = "north field, 2/DJI 0001.JPG"
CELLS = ["500000.5", "5100000.5", "100.5", "10", "1.5", "0", "0.02", "0.03"]
GCP_CELLS = ["500000.5", "5100000.5", "0", "100.5", "200"]


def saved(tmp_path, *lines):
    (tmp_path / "a.txt").write_text("\n".join(lines))
    return tmp_path / "a.txt"


@pytest.fixture
def clean(tmp_path):
    return odm.read_geo(saved(tmp_path, "EPSG:32632", " ".join(["a.jpg", *CELLS])))["a.jpg"]


@pytest.mark.parametrize(
    "heading",
    [
        f'"{UTM}"',
        f"'{UTM}'\t\t\t",
        "\ufeffepsg:32632,,,\n,,,\nimage,x,y,z",
        "WGS 84 / UTM zone 32N",
        "Flight of 4 July\n\nwgs84 utm 32n\n# RTK",
    ],
)
def test_headings(tmp_path, clean, heading):
    assert odm.read_geo(saved(tmp_path, heading, " ".join(["a.jpg", *CELLS]))) == {"a.jpg": clean}
    assert (clean.altitude_m, clean.angles, clean.sigma_m) == (100.5, (10, 1.5, 0), 0.02)


@pytest.mark.parametrize("name", [NAME, f'"{NAME}"'])
@pytest.mark.parametrize(
    ("separator", "point"),
    [(" ", "."), ("\t", "."), ("\t\t", "."), (",", "."), (", ", "."), (";", ","), ("\t", ",")],
)
def test_separators_names_with_spaces_and_extra_columns(tmp_path, clean, name, separator, point):
    cells = [cell.replace(".", point) for cell in CELLS]
    line = separator.join([name, *cells, "fixed", "7"])
    assert odm.read_geo(saved(tmp_path, UTM, line)) == {NAME: clean}
    cells = [cell.replace(".", point) for cell in GCP_CELLS]
    sightings = odm.read_gcps(saved(tmp_path, UTM, separator.join([*cells, name, "peg 1"])))
    assert sightings == [odm.ControlSighting("peg 1", clean.lonlat, NAME, (100.5, 200))]


@pytest.mark.parametrize("rest", ["", "RTK 3 4 5", "2026-07-04 10:30:00", "# low", "NaN NaN NaN"])
def test_a_note_is_no_angle(tmp_path, clean, rest):
    fixes = odm.read_geo(saved(tmp_path, UTM, " ".join(["a.jpg", *CELLS[:3], rest])))
    assert fixes == {"a.jpg": odm.GeoFix(clean.lonlat, 100.5, None, None)}


def test_an_empty_cell_keeps_its_column(tmp_path, clean):
    line = "\t".join(["a.jpg", *CELLS[:2], "", *CELLS[3:]])
    assert odm.read_geo(saved(tmp_path, UTM, line))["a.jpg"].angles == clean.angles


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["a.jpg 1 2", "b.jpg 1 2"], "must be a CRS"),
        (["a.jpg 1 2", "EPSG:4326", "b.jpg 1 2"], "before the points"),
        (["EPSG:4326", "a.jpg 11.3"], "line 2: expected"),
        (["EPSG:4326", "a.jpg 11.3 46.5 1O5"], "'1O5' is not a number"),
        (["EPSG:4326", "a.jpg 500000 5100000"], "no place in this CRS"),
        (["EPSG:4326", "a.jpg 1 2", "a.jpg 1 3"], "another position"),
    ],
)
def test_faults_are_named(tmp_path, lines, cause):
    with pytest.raises(AgricountError, match=cause):
        odm.read_geo(saved(tmp_path, *lines))
