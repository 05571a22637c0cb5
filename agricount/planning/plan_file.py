"""plan.gpkg: the stations and waypoints for a GIS, and all that `inspect` needs of the plan."""

from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from agricount.planning.flight_plan import LAYERS, FlightPlan, Setup
from agricount.planning.stations import Station
from agricount.runtime.errors import AgricountError
from agricount.survey.geopackage import write_layer

FORMAT_VERSION = 1
WAYPOINT_FIELDS = "mission", "index", "height_m", "photo", "block", "station", "heading_deg"


def write_plan(path: Path, plan: FlightPlan) -> None:
    """Writes the layers `stations`, `waypoints` and `blocks`, and the table `plan`."""
    stations = pd.DataFrame(
        [
            (s.block, s.number, number, len(s.photos), s.heading_deg, s.is_stretch, s.continues)
            for number, mission in enumerate(plan.missions, 1)
            for s in mission.stations
        ],
        columns=["block", "station", "mission", "photos", "grid_deg", "stretch", "continues"],
    )
    centres = shapely.points([station.xy for station in plan.stations])
    write_layer(path, "stations", gpd.GeoDataFrame(stations, geometry=centres, crs=plan.crs))
    waypoints = plan.waypoints[list(WAYPOINT_FIELDS)].astype({"station": "Int64"})
    stops = shapely.points(plan.waypoints[["x", "y"]])
    write_layer(path, "waypoints", gpd.GeoDataFrame(waypoints, geometry=stops, crs=plan.crs))
    write_layer(path, "blocks", plan.blocks, "MultiPolygon")
    row = {"format_version": FORMAT_VERSION, "setup": plan.setup.model_dump_json()}
    write_layer(path, "plan", pd.DataFrame([row]))


@dataclass(frozen=True)
class StoredPlan:
    """A plan as its plan.gpkg has it."""

    folder: Path
    setup: Setup
    blocks: gpd.GeoDataFrame
    stations: list[Station]

    @classmethod
    def read(cls, path: Path) -> "StoredPlan":
        """`path` is a plan's folder, or its plan.gpkg."""
        path = path if path.suffix.lower() == ".gpkg" else path / LAYERS
        if not path.is_file():
            raise AgricountError(f"{path} does not exist. Give the folder that `plan` wrote.")
        try:
            row = pyogrio.read_dataframe(path, layer="plan").iloc[0]
            if row["format_version"] > FORMAT_VERSION:
                raise AgricountError(f"{path} is from a newer agricount. Upgrade to read it.")
            setup = Setup.parse(row["setup"], path)
            blocks, stations, waypoints = (
                pyogrio.read_dataframe(path, layer=name)
                for name in ("blocks", "stations", "waypoints")
            )
            return cls(path.parent, setup, blocks, _stations(stations, waypoints, setup))
        except (DataSourceError, DataLayerError, LookupError, AttributeError) as error:
            raise AgricountError(
                f"{path} is damaged, or was not made by `agricount plan`."
            ) from error


def _stations(
    stations: gpd.GeoDataFrame, waypoints: gpd.GeoDataFrame, setup: Setup
) -> list[Station]:
    photos = waypoints[waypoints["photo"]].sort_values(["mission", "index"])
    xy = shapely.get_coordinates(photos.geometry.array)
    ground_m = photos["height_m"].to_numpy() - setup.shooting.height_m
    rows_of = photos.groupby(["block", "station"]).indices
    return [
        Station(
            s.block,
            s.station,
            np.array([s.geometry.x, s.geometry.y]),
            xy[rows_of[s.block, s.station]],
            s.grid_deg,
            s.stretch,
            s.continues,
            ground_m[rows_of[s.block, s.station]],
        )
        for s in stations.itertuples()
    ]
