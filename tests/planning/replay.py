"""Flies a mission file as its app would, sharing no code with the writers.

Each reader asserts what its format's specification requires, and returns the stops.
"""

import csv
import json
import zipfile
from xml.etree import ElementTree

import pandas as pd

KML = "{http://www.opengis.net/kml/2.2}"
STOP_AT_POINT = "toPointAndStopWithDiscontinuityCurvature"
LITCHI_HEADER = [
    *("latitude", "longitude", "altitude(m)", "heading(deg)", "curvesize(m)", "rotationdir"),
    *("gimbalmode", "gimbalpitchangle"),
    *(f"action{part}{slot}" for slot in range(1, 16) for part in ("type", "param")),
    *("altitudemode", "speed(m/s)", "poi_latitude", "poi_longitude", "poi_altitude(m)"),
    *("poi_altitudemode", "photo_timeinterval", "photo_distinterval"),
]
ACTION_PARAMETERS = {
    "hover": {"hoverTime"},
    "takePhoto": {"payloadPositionIndex", "useGlobalPayloadLensIndex"},
    "orientedShoot": {"gimbalPitchRotateAngle", "focalLength", "aircraftHeading", "actionUUID"},
    "gimbalRotate": {
        *("payloadPositionIndex", "gimbalHeadingYawBase", "gimbalRotateMode"),
        *(f"gimbal{a}Rotate{b}" for a in ("Pitch", "Roll", "Yaw") for b in ("Enable", "Angle")),
        *("gimbalRotateTimeEnable", "gimbalRotateTime"),
    },
}


def replay(path):
    """A row for each stop: lon, lat, height_m, heading_deg, speed_m_s onward, wait_s and photos."""
    fly = {".kmz": fly_wpml, ".csv": fly_litchi, ".plan": fly_qgroundcontrol}[path.suffix]
    columns = "lon", "lat", "height_m", "heading_deg", "speed_m_s", "wait_s", "photos"
    return pd.DataFrame(list(fly(path)), columns=columns)


def wpml_documents(path):
    """The Document elements of template.kml and waylines.wpml."""
    with zipfile.ZipFile(path) as archive:
        names = ["wpmz/template.kml", "wpmz/waylines.wpml"]
        assert sorted(archive.namelist()) == names
        roots = [ElementTree.fromstring(archive.read(name)) for name in names]
    assert [root.tag for root in roots] == [KML + "kml"] * 2
    return [root.find(KML + "Document") for root in roots]


def name_of(element):
    return element.tag.partition("}")[2]


def text(element, name):
    (found,) = element.findall(".//{*}" + name)
    return found.text.strip()


def number(element, name, low, high):
    value = float(text(element, name))
    assert low <= value <= high, name
    return value


def fly_wpml(path):
    template, waylines = wpml_documents(path)
    is_fly = "uav.com" in waylines[0].tag
    for document in template, waylines:
        _check_mission_config(document.find("{*}missionConfig"), is_fly)
    (folder,) = waylines.findall(KML + "Folder")
    assert text(folder, "executeHeightMode") == "relativeToStartPoint"
    assert text(folder, "templateId") == text(folder, "waylineId") == "0"
    number(folder, "autoFlightSpeed", 0.1, 15)
    placemarks = folder.findall(KML + "Placemark")
    assert 2 <= len(placemarks) <= (200 if is_fly else 65_535)
    groups = [int(group.text) for group in folder.findall(".//{*}actionGroupId")]
    assert groups == list(range(len(groups)))
    if not is_fly:
        _check_template(template, placemarks)
        highest_m = max(float(text(placemark, "executeHeight")) for placemark in placemarks)
        number(waylines, "globalRTHHeight", highest_m, 1500)

    pitch_deg = 0
    for index, placemark in enumerate(placemarks):
        assert text(placemark, "index") == str(index)
        assert text(placemark, "waypointTurnMode") == STOP_AT_POINT
        assert text(placemark, "useStraightLine") == "1"
        assert text(placemark, "waypointHeadingMode") == "smoothTransition"
        assert text(placemark, "waypointHeadingPathMode") == "followBadArc"
        wait_s = photos = 0
        for kind, parameters in _actions(placemark, index, is_fly):
            if kind == "hover":
                wait_s += number(parameters, "hoverTime", 0.1, 900)
            if kind in ("gimbalRotate", "orientedShoot"):
                pitch_deg = number(parameters, "gimbalPitchRotateAngle", -90, 35)
            if kind in ("takePhoto", "orientedShoot"):
                assert pitch_deg == -90
                photos += 1
        lon, lat = map(float, text(placemark, "coordinates").split(","))
        height_m = number(placemark, "executeHeight", -200, 500)
        heading_deg = number(placemark, "waypointHeadingAngle", -180, 180) % 360
        speed_m_s = number(placemark, "waypointSpeed", 0.1, 15)
        yield lon, lat, height_m, heading_deg, speed_m_s, wait_s, photos


def _check_mission_config(config, is_fly):
    assert text(config, "flyToWaylineMode") == "safely"
    assert text(config, "finishAction") == "goHome"
    assert text(config, "exitOnRCLost") == "executeLostAction"
    assert text(config, "executeRCLostAction") == "goBack"
    number(config, "globalTransitionalSpeed", 0.1, 15)
    if is_fly:
        assert (text(config, "droneEnumValue"), text(config, "droneSubEnumValue")) == ("68", "0")
        assert config.find("{*}takeOffSecurityHeight") is None
    else:
        number(config, "takeOffSecurityHeight", 1.2, 1500)
        codes = int(text(config, "droneEnumValue")), int(text(config, "payloadEnumValue"))
        assert codes in {(77, 66), (77, 68), (99, 88), (60, 50)}


def _check_template(template, flown):
    """Pilot 2 makes the waylines anew from the template, so both must be the same flight."""
    (folder,) = template.findall(KML + "Folder")
    assert text(folder, "templateType") == "waypoint"
    assert text(folder, "heightMode") == "relativeToStartPoint"
    assert text(folder, "globalWaypointTurnMode") == STOP_AT_POINT
    assert text(folder, "gimbalPitchMode") == "manual"
    assert text(folder, "imageFormat") in ("wide", "zoom", "visable")
    for edited, placemark in zip(folder.findall(KML + "Placemark"), flown, strict=True):
        for name in "coordinates", "index", "waypointSpeed", "waypointHeadingAngle":
            assert text(edited, name) == text(placemark, name)
        assert text(edited, "height") == text(placemark, "executeHeight")
        assert text(edited, "useGlobalHeight") == text(edited, "useGlobalSpeed") == "0"
        actions = (
            [kind.text for kind in each.findall(".//{*}actionActuatorFunc")]
            for each in (edited, placemark)
        )
        assert next(actions) == next(actions)


def _actions(placemark, index, is_fly):
    for group in placemark.findall("{*}actionGroup"):
        assert text(group, "actionGroupStartIndex") == text(group, "actionGroupEndIndex")
        assert text(group, "actionGroupStartIndex") == str(index)
        assert text(group, "actionGroupMode") == ("parallel" if is_fly else "sequence")
        assert text(group, "actionTriggerType") == "reachPoint"  # DJI Fly ignores intervals
        actions = group.findall("{*}action")
        assert len({text(action, "actionId") for action in actions}) == len(actions)
        for action in actions:
            kind, parameters = text(action, "actionActuatorFunc"), action[-1]
            assert ACTION_PARAMETERS[kind] <= set(map(name_of, parameters))
            yield kind, parameters


def fly_litchi(path):
    with path.open(newline="", encoding="ascii") as stream:
        header, *rows = csv.reader(stream)
    assert header == LITCHI_HEADER and 2 <= len(rows) <= 99
    for values in rows:
        row = dict(zip(header, map(float, values), strict=True))
        assert (row["altitudemode"], row["curvesize(m)"]) == (0, 0)
        assert row["photo_timeinterval"] == row["photo_distinterval"] == -1
        assert (row["gimbalmode"], row["gimbalpitchangle"]) == (2, -90)
        assert -200 <= row["altitude(m)"] <= 500 and 0 < row["speed(m/s)"] <= 15
        assert 0 <= row["heading(deg)"] < 360
        actions = [(row[f"actiontype{n}"], row[f"actionparam{n}"]) for n in range(1, 16)]
        assert {kind for kind, _ in actions} <= {-1, 0, 1, 5}
        wait_ms = sum(value for kind, value in actions if kind == 0)
        assert wait_ms <= 32_000
        place = (row[name] for name in ("longitude", "latitude", "altitude(m)", "heading(deg)"))
        yield *place, row["speed(m/s)"], wait_ms / 1000, sum(kind == 1 for kind, _ in actions)


def fly_qgroundcontrol(path):
    plan = json.loads(path.read_text())
    mission, items = plan["mission"], plan["mission"]["items"]
    assert (plan["fileType"], plan["version"], plan["groundStation"]) == (
        "Plan",
        1,
        "QGroundControl",
    )
    assert mission["version"] == plan["geoFence"]["version"] == plan["rallyPoints"]["version"] == 2
    assert len(mission["plannedHomePosition"]) == 3
    assert [item["doJumpId"] for item in items] == list(range(1, len(items) + 1))
    assert (items[0]["command"], items[-1]["command"]) == (22, 20)  # take off, and return
    stops, pitch_deg, speed_m_s = [], 0, mission["hoverSpeed"]
    for item in items[:-1]:
        command, params = item["command"], item["params"]
        assert item["type"] == "SimpleItem" and item["autoContinue"] and len(params) == 7
        assert item["frame"] == (3 if command in (16, 22) else 2)
        if command in (16, 22):
            wait_s, radius_m, _, heading_deg, lat, lon, height_m = params
            assert command == 22 or (wait_s > 0 and 0 < radius_m < 0.6)  # it stops at the point
            assert item["Altitude"] == height_m
            stops.append([lon, lat, height_m, heading_deg, speed_m_s, wait_s, 0])
        elif command == 178:
            speed_m_s = stops[-1][4] = params[1]
        elif command == 205:
            pitch_deg = params[0]
        else:
            assert (command, pitch_deg) == (2000, -90)
            stops[-1][6] += params[2]
    return stops
