"""A finished plan: how it was set up, its missions, and the precision to expect."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj

from agricount.fields import site
from agricount.planning.drones import Drone
from agricount.planning.formats import FORMATS, Format
from agricount.planning.formats.route import Route
from agricount.planning.ground import GroundHeights
from agricount.planning.missions import DESCENT_M_S, Mission, Router, battery_numbers
from agricount.planning.precision import Precision
from agricount.planning.shooting import Shooting
from agricount.planning.stations import Station
from agricount.runtime.validation import Checked

PAGE, LAYERS = "plan.html", "plan.gpkg"
LEAST_RETURN_M = 20  # DJI's apps take no lower setting
IN_SIGHT_M = 500  # about as far as a small drone can be seen
USUAL_CEILING_M = 120


class Setup(Checked):
    """What a plan was made with. plan.gpkg stores it, so that `inspect` can plan what is left."""

    crop: str
    drone: Drone
    format: str
    shooting: Shooting
    take_off_xy: tuple[float, float]  # on the plan's map
    take_off_given: bool
    take_off_elevation_m: float  # 0 on level ground, where it is not known
    terrain: str | None  # the raster's name
    highest_ground_m: float  # above the take-off point
    transit_m: float  # above the ground
    seed: int

    @property
    def app(self) -> Format:
        return FORMATS[self.format]

    def route(self, stations: Sequence[Station], ground: GroundHeights) -> list[Mission]:
        """The missions that fly these stations."""
        limits = self.drone.battery_s, self.app.max_waypoints, self.app.max_route_m
        router = Router(ground, np.array(self.take_off_xy), self.transit_m, self.shooting, *limits)
        return router.missions(stations)


@dataclass(frozen=True)
class FlightPlan:
    """What `plan` wrote to `folder`. Print it for a summary. `blocks` has `name` and polygons."""

    folder: Path
    setup: Setup
    blocks: gpd.GeoDataFrame
    missions: Sequence[Mission]
    precision: Precision | None  # None in a plan of what another has left
    notes: Sequence[str] = field(default_factory=list)

    @property
    def crs(self) -> pyproj.CRS:
        return self.blocks.crs

    @cached_property
    def stations(self) -> list[Station]:
        return [station for mission in self.missions for station in mission.stations]

    @cached_property
    def files(self) -> list[Path]:
        """The mission files, in the order to fly them."""
        digits, suffix = max(len(str(len(self.missions))), 2), self.setup.app.suffix
        numbers = range(1, len(self.missions) + 1)
        return [self.folder / f"mission-{number:0{digits}}{suffix}" for number in numbers]

    @cached_property
    def batteries(self) -> list[int]:
        """The battery that flies each mission, from 1."""
        seconds = (mission.seconds for mission in self.missions)
        return battery_numbers(seconds, self.setup.drone.battery_s)

    @property
    def photos(self) -> int:
        return sum(mission.photos for mission in self.missions)

    @property
    def minutes(self) -> float:
        return sum(mission.seconds for mission in self.missions) / 60

    @property
    def take_off(self) -> tuple[float, float]:
        """Its longitude and latitude."""
        lon, lat = site.transformer(self.crs, site.WGS84).transform(*self.setup.take_off_xy)
        return round(lon, 7), round(lat, 7)

    @cached_property
    def return_height_m(self) -> int:
        """Above the take-off point: high enough to fly straight home from anywhere in the plan."""
        over_ground_m = self.setup.highest_ground_m + self.setup.transit_m
        return math.ceil(max(over_ground_m, self.waypoints["height_m"].max(), LEAST_RETURN_M))

    @cached_property
    def waypoints(self) -> pd.DataFrame:
        """Each stop's `mission` (from 1), `index` (from 0), `lon`, `lat` and Waypoint fields.

        `heading_deg` is from true north here.
        """
        table = pd.DataFrame([point for mission in self.missions for point in mission.waypoints])
        sizes = [len(mission.waypoints) for mission in self.missions]
        table.insert(0, "mission", np.repeat(np.arange(len(sizes)) + 1, sizes))
        table.insert(1, "index", table.groupby("mission").cumcount())
        to_lonlat = site.transformer(self.crs, site.WGS84).transform
        lon, lat = np.round(to_lonlat(table["x"].to_numpy(), table["y"].to_numpy()), 8)
        true_north_deg = np.degrees(site.to_map(self.crs, lon[:1], lat[:1])[1][0])
        heading_deg = (table["heading_deg"] + true_north_deg).round(1) % 360
        return table.assign(lon=lon, lat=lat, heading_deg=heading_deg.round(1))

    def routes(self) -> list[Route]:
        """Each mission as the formats take it."""
        setup, routes = self.setup, []
        for mission, (_, own) in zip(self.missions, self.waypoints.groupby("mission"), strict=True):
            waypoints = own[["lon", "lat", "height_m", "heading_deg", "photo"]].assign(
                speed_m_s=own["speed_m_s"].shift(-1, fill_value=DESCENT_M_S),
                hold_s=own["photo"] * setup.shooting.hold_s,
            )
            heights = self.return_height_m, setup.take_off_elevation_m
            lengths = mission.metres, mission.seconds
            routes.append(Route(waypoints.reset_index(drop=True), setup.drone, *heights, *lengths))
        return routes

    def warnings(self) -> list[str]:
        """What the pilot must know of this plan, beyond what holds for every plan."""
        setup, (lon, lat), found = self.setup, self.take_off, []
        ground_m = np.concatenate([station.ground_m for station in self.stations])
        if setup.terrain:
            chosen = "" if setup.take_off_given else ", the lowest point on the blocks' outlines"
            found.append(
                f"Take off from the ground at latitude {lat:.6f}, longitude {lon:.6f}{chosen}. "
                "Every height is measured from there: from a lower spot the drone would hit the "
                "crop. For another spot, plan again with --take-off."
            )
            found.append(
                f"{setup.terrain} puts that spot at an elevation of "
                f"{setup.take_off_elevation_m:,.0f} m, and the stations from {ground_m.min():+.1f} "
                f"to {ground_m.max():+.1f} m above it. If that is not so, as where the raster's "
                "heights are in feet, do not fly."
            )
        offsets = self.waypoints[["x", "y"]].to_numpy() - setup.take_off_xy
        if (farthest_m := np.hypot(*offsets.T).max()) > IN_SIGHT_M:
            found.append(
                f"The drone goes {farthest_m:,.0f} m from the take-off point, where it is hard to "
                "see and, when low, may lose its link. Consider planning far blocks by themselves."
            )
        if (highest_m := self.return_height_m - ground_m.min(initial=0)) > USUAL_CEILING_M:
            found.append(
                f"On its way home the drone may be {highest_m:.0f} m above the lowest ground. Most "
                f"countries allow {USUAL_CEILING_M} m, and the drone's own limit may stop it there."
            )
        return [*found, *self.notes]

    def mission_rows(self) -> list[dict[str, Any]]:
        return [
            {
                "file": str(path),
                "battery": battery,
                "minutes": round(mission.seconds / 60, 1),
                "stations": len(mission.stations),
                "photos": mission.photos,
                "waypoints": len(mission.waypoints),
                "blocks": mission.blocks,
            }
            for mission, path, battery in zip(
                self.missions, self.files, self.batteries, strict=True
            )
        ]

    def block_rows(self) -> list[dict[str, Any]]:
        """`precision` is the half-width of the 95% interval from sampling, as a share."""
        rows = {
            name: {"block": name, "area_ha": round(area_m2 / 1e4, 4), "stations": 0, "photos": 0}
            for name, area_m2 in zip(self.blocks["name"], self.blocks.area, strict=True)
        }
        for station in self.stations:
            row = rows[station.block]
            row["stations"] += 1
            row["photos"] += len(station.photos)
            row["whole"] = station.is_stretch
            row["precision"] = self.precision and self.precision.blocks[station.block]
        return [row for row in rows.values() if row["stations"]]

    def to_dict(self) -> dict[str, Any]:
        """What `plan --json` prints."""
        setup = self.setup
        return {
            "drone": setup.drone.name,
            "format": setup.format,
            **setup.shooting.model_dump(),
            "transit_height_m": setup.transit_m,
            "return_height_m": self.return_height_m,
            "take_off": list(self.take_off),
            "seed": setup.seed,
            "batteries": self.batteries[-1],
            "minutes": round(self.minutes, 1),
            "stations": len(self.stations),
            "photos": self.photos,
            "precision": self.precision and self.precision.total,
            "blocks": self.block_rows(),
            "missions": self.mission_rows(),
            "warnings": self.warnings(),
            "outputs": [str(self.folder / PAGE), str(self.folder / LAYERS), *map(str, self.files)],
        }

    def __str__(self) -> str:
        setup, shooting = self.setup, self.setup.shooting
        facts = {
            "Photos": f"{self.photos:,}, from {shooting.height_m:g} m above the ground, at "
            f"{shooting.gsd_mm:.2f} mm per pixel",
            "Stations": f"{len(self.stations):,}",
            "Missions": f"{len(self.missions)}, for {setup.app.app}",
            "Batteries": f"{self.batteries[-1]}, and {self.minutes:,.0f} minutes in the air",
        }
        if self.precision and self.precision.total:
            facts["Sampling error"] = f"about {self.precision.total:.0%} of the farm's count"
        lines = [f"{name}: {fact}" for name, fact in facts.items()]
        caution = f"No mission from agricount has been flown. Read {self.folder / PAGE} first."
        return "\n".join([*lines, caution])
