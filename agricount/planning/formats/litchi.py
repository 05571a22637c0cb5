"""Litchi's CSV: a row for each waypoint. The settings of the whole mission have no place in it."""

import csv
import io

from agricount.planning.formats.route import STRAIGHT_DOWN_DEG, Route

ACTION_SLOTS = 15
NO_ACTION, WAIT, TAKE_PHOTO, TILT = -1, 0, 1, 5
INTERPOLATE_PITCH = 2
ABOVE_TAKE_OFF = 0
NO_INTERVAL = -1


def encode(route: Route) -> bytes:
    rows = [_row(**waypoint) for waypoint in route.waypoints.to_dict("records")]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


def _row(
    lon: float,
    lat: float,
    height_m: float,
    heading_deg: float,
    speed_m_s: float,
    hold_s: float,
    photo: bool,
) -> dict[str, object]:
    row: dict[str, object] = {
        "latitude": f"{lat:.8f}",
        "longitude": f"{lon:.8f}",
        "altitude(m)": height_m,
        "heading(deg)": heading_deg,
        "curvesize(m)": 0,
        "rotationdir": 0,
        "gimbalmode": INTERPOLATE_PITCH,
        "gimbalpitchangle": STRAIGHT_DOWN_DEG,
    }
    actions = [(WAIT, round(hold_s * 1000))] if hold_s else []
    actions.append((TAKE_PHOTO, 0) if photo else (TILT, STRAIGHT_DOWN_DEG))
    actions += [(NO_ACTION, 0)] * (ACTION_SLOTS - len(actions))
    for slot, (kind, value) in enumerate(actions, 1):
        row |= {f"actiontype{slot}": kind, f"actionparam{slot}": value}
    return row | {
        "altitudemode": ABOVE_TAKE_OFF,
        "speed(m/s)": speed_m_s,
        "poi_latitude": 0,
        "poi_longitude": 0,
        "poi_altitude(m)": 0,
        "poi_altitudemode": 0,
        "photo_timeinterval": NO_INTERVAL,
        "photo_distinterval": NO_INTERVAL,
    }
