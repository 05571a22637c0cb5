"""One mission, as every format's writer takes it."""

from dataclasses import dataclass

import pandas as pd

from agricount.planning.drones import Drone

STRAIGHT_DOWN_DEG = -90


@dataclass(frozen=True)
class Route:
    """`waypoints` has a row for each stop. The first and last are over the take-off point.

    Its columns are `lon`, `lat`, `height_m` above the take-off point, `heading_deg` from true
    north (0 to 360), `speed_m_s` of the leg that leaves the waypoint, `hold_s` and `photo`.
    """

    waypoints: pd.DataFrame
    drone: Drone
    return_height_m: float
    take_off_elevation_m: float  # 0 where it is not known
    metres: float
    seconds: float

    @property
    def cruise_m_s(self) -> float:
        return float(self.waypoints["speed_m_s"].max())
