"""Sets a flight's photos against its plan, and plans the stations that are left."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from agricount.planning import publishing
from agricount.planning.flight_plan import FlightPlan
from agricount.planning.ground import Level
from agricount.planning.plan_file import StoredPlan
from agricount.planning.shooting import DRIFT_M, SHORTEST_LEG_M
from agricount.planning.stations import Station

NEAR_M = 2 * DRIFT_M  # a photo farther than this from every waypoint belongs to no station
SPARE_PHOTOS = 2  # a station may lack this many
FEWEST_PHOTOS = 3  # unless fewer were planned


@dataclass(frozen=True)
class Visits:
    """The `station` (an index, or -1) of each photo, and the planned `ground_m` under it."""

    station: np.ndarray
    ground_m: np.ndarray

    @classmethod
    def of(cls, plan: StoredPlan, xy: np.ndarray) -> "Visits":
        """Each of the (n, 2) photos goes with the planned photo that is nearest."""
        owners = np.repeat(np.arange(len(plan.stations)), [len(s.photos) for s in plan.stations])
        ground_m = np.concatenate([station.ground_m for station in plan.stations])
        away_m, nearest = KDTree(np.vstack([s.photos for s in plan.stations])).query(xy)
        return cls(np.where(away_m <= NEAR_M, owners[nearest], -1), ground_m[nearest])


def missing_stations(plan: StoredPlan, xy: np.ndarray) -> list[Station]:
    """The stations that have too few of the (n, 2) usable photos."""
    # A photo that was taken again from the same spot, as after a trial, adds nothing.
    repeats = KDTree(xy).query_pairs(SHORTEST_LEG_M / 2, output_type="ndarray")[:, 1]
    visited = Visits.of(plan, np.delete(xy, repeats, axis=0)).station
    taken = np.bincount(visited[visited >= 0], minlength=len(plan.stations))
    planned = np.array([len(station.photos) for station in plan.stations])
    needed = np.maximum(planned - SPARE_PHOTOS, np.minimum(planned, FEWEST_PHOTOS))
    return [plan.stations[number] for number in np.flatnonzero(taken < needed)]


def plan_remaining(plan: StoredPlan, missing: Sequence[Station]) -> list[Path]:
    """Writes the missions for these stations beside the plan, in place of any earlier ones."""
    folder = plan.folder / publishing.REMAINING
    if not missing:
        publishing.withdraw(folder)
        return []
    # The raster may not be at hand in the field, so every leg clears the farm's highest ground.
    missions = plan.setup.route(missing, Level(plan.setup.highest_ground_m))
    remaining = FlightPlan(folder, plan.setup, plan.blocks, missions, precision=None)
    publishing.publish(remaining)
    return remaining.files
