"""QGroundControl's .plan: JSON that lists MAVLink commands, as PX4 flies them."""

import json
from collections.abc import Iterator
from typing import Any

from agricount.planning.formats.route import STRAIGHT_DOWN_DEG, Route

# MAVLink's numbers for its commands, frames and settings.
WAYPOINT, RETURN_TO_LAUNCH, TAKE_OFF, CHANGE_SPEED, POINT_GIMBAL, PHOTO = 16, 20, 22, 178, 205, 2000
NO_POSITION, ABOVE_HOME = 2, 3
GROUND_SPEED, SAME_THROTTLE, GIMBAL_BY_ANGLES = 1, -1, 2
PX4, QUADROTOR = 12, 2
RELATIVE_ALTITUDE = 1  # QGroundControl's own number for ABOVE_HOME
REACHED_WITHIN_M = 0.5  # the autopilot's own radius would take in a whole burst
LEAST_HOLD_S = 1  # with no hold the autopilot cuts the corner, and a descent becomes a slope


def encode(route: Route) -> bytes:
    home = route.waypoints.iloc[0]
    items = [item | {"doJumpId": number} for number, item in enumerate(_items(route), 1)]
    plan = {
        "fileType": "Plan",
        "version": 1,
        "groundStation": "QGroundControl",
        "geoFence": {"circles": [], "polygons": [], "version": 2},
        "rallyPoints": {"points": [], "version": 2},
        "mission": {
            "version": 2,
            "firmwareType": PX4,
            "vehicleType": QUADROTOR,
            "globalPlanAltitudeMode": RELATIVE_ALTITUDE,
            "cruiseSpeed": route.cruise_m_s,
            "hoverSpeed": route.cruise_m_s,
            "plannedHomePosition": [home["lat"], home["lon"], route.take_off_elevation_m],
            "items": items,
        },
    }
    return json.dumps(plan, indent=2, sort_keys=True, allow_nan=False).encode()


def _items(route: Route) -> Iterator[dict[str, Any]]:
    speed_m_s = None
    for at in route.waypoints.itertuples():
        if at.Index == 0:
            yield _fly(TAKE_OFF, 0, 0, at)
            yield _command(POINT_GIMBAL, STRAIGHT_DOWN_DEG, 0, 0, 0, 0, 0, GIMBAL_BY_ANGLES)
        else:
            yield _fly(WAYPOINT, max(at.hold_s, LEAST_HOLD_S), REACHED_WITHIN_M, at)
        if at.photo:
            yield _command(PHOTO, 0, 0, 1, 0, 0, 0, 0)  # one photo, with every camera
        if at.speed_m_s != speed_m_s:
            speed_m_s = at.speed_m_s
            yield _command(CHANGE_SPEED, GROUND_SPEED, speed_m_s, SAME_THROTTLE, 0, 0, 0, 0)
    yield _command(RETURN_TO_LAUNCH, 0, 0, 0, 0, 0, 0, 0)


def _command(command: int, *params: float) -> dict[str, Any]:
    return {
        "type": "SimpleItem",
        "command": command,
        "frame": NO_POSITION,
        "autoContinue": True,
        "params": params,
    }


def _fly(command: int, hold_s: float, radius_m: float, at: Any) -> dict[str, Any]:
    place = at.heading_deg, at.lat, at.lon, at.height_m
    return _command(command, hold_s, radius_m, 0, *place) | {
        "frame": ABOVE_HOME,
        "Altitude": at.height_m,
        "AltitudeMode": RELATIVE_ALTITUDE,
        "AMSLAltAboveTerrain": None,
    }
