"""plan.html: one page for the pilot, which needs no network."""

from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from agricount.planning.flight_plan import FlightPlan
from agricount.planning.precision import ASSUMED_VARIATION
from agricount.planning.stations import BURST_PHOTOS
from agricount.reports.map_frame import MapFrame
from agricount.reports.templating import render

# Okabe and Ito's colours, which colour-blind readers can tell apart.
MISSION_COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"
MOST_LABELS = 60


def render_page(plan: FlightPlan) -> str:
    rows = [
        row | {"name": Path(row["file"]).name, "colour": colour}
        for row, colour in zip(plan.mission_rows(), cycle(MISSION_COLOURS))
    ]
    first = plan.missions[0]
    return render(
        "plan.html",
        plan=plan,
        setup=plan.setup,
        shooting=plan.setup.shooting,
        missions=rows,
        blocks=plan.block_rows(),
        map=_map(plan),
        first_station=first.stations[0],
        first_photo=next((n, point) for n, point in enumerate(first.waypoints, 1) if point.photo),
        start_height_m=max(mission.waypoints[0].height_m for mission in plan.missions),
        has_bursts=not all(station.is_stretch for station in plan.stations),
        burst_photos=BURST_PHOTOS,
        assumed_variation=ASSUMED_VARIATION,
    )


def _map(plan: FlightPlan) -> dict[str, Any]:
    take_off, polygons = np.array([plan.setup.take_off_xy]), plan.blocks.geometry.to_numpy()
    frame = MapFrame.around([*polygons, shapely.Point(take_off)])
    routes = []
    for mission, colour in zip(plan.missions, cycle(MISSION_COLOURS)):
        xy = np.array([point[:2] for point in mission.waypoints])
        low = np.flatnonzero([point.photo for point in mission.waypoints])
        bursts = [station.xy for station in mission.stations if not station.is_stretch]
        routes.append(
            {
                "colour": colour,
                "work": frame.line(xy[low[0] : low[-1] + 1]),
                "ferry": frame.line(xy[: low[0] + 1]) + frame.line(xy[low[-1] :]),
                "bursts": frame.place(np.reshape(bursts, (-1, 2))).tolist(),
            }
        )
    middles = frame.place(shapely.get_coordinates(shapely.point_on_surface(polygons))).tolist()
    labels = list(zip(plan.blocks["name"], middles, strict=True))
    return {
        "size": frame.size,
        "outlines": [frame.outline(polygon) for polygon in polygons],
        "labels": labels if len(labels) <= MOST_LABELS else [],
        "routes": routes,
        "dot": float(np.clip(90 / np.sqrt(len(plan.stations)), 2, 9).round(1)),
        "take_off": frame.place(take_off)[0].tolist(),
        "bar": frame.scale_bar(),
    }
