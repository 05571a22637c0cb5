"""The mission files that flying apps load: a module for each format, and their limits."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from agricount.planning.drones import Drone
from agricount.planning.formats import dji, litchi, qgroundcontrol
from agricount.planning.formats.route import Route
from agricount.runtime.errors import AgricountError


@dataclass(frozen=True)
class Format:
    app: str
    suffix: str
    encode: Callable[[Route], bytes]
    max_waypoints: int
    max_route_m: float = math.inf


# Above the take-off point. These are Litchi's limits, and the narrowest.
LOWEST_WAYPOINT_M, HIGHEST_WAYPOINT_M = -200, 500
FORMATS = {
    "dji-pilot": Format("DJI Pilot 2", ".kmz", dji.encode_for_pilot, 65_535),
    "dji-fly": Format("DJI Fly", ".kmz", dji.encode_for_fly, 200),
    "litchi": Format("Litchi", ".csv", litchi.encode, 99, 30_000),
    # Assumed: small flight controllers hold about 500 items, and a photo's waypoint takes two.
    "qgc": Format("QGroundControl", ".plan", qgroundcontrol.encode, 200),
}


def require_format(name: str, drone: Drone) -> None:
    """Refuses a format that is unknown, or that cannot name this drone."""
    if name not in FORMATS:
        raise AgricountError(f"The format must be one of {', '.join(FORMATS)}, not {name}.")
    if name == "dji-pilot" and not drone.dji:
        raise AgricountError(
            f"A DJI Pilot 2 mission names its aircraft, and no codes are known for {drone.name}. "
            "Choose another --format, or give the codes as `dji` in the drone's TOML file."
        )
