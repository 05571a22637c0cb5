"""`plan`: a farm's blocks in; missions, a page for the pilot and plan.gpkg out."""

import logging
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np

from agricount.crops import load_crop
from agricount.detection.model_file import load_model
from agricount.planning import farm, lines, publishing
from agricount.planning.drones import load_drone
from agricount.planning.effort import Effort, require_within
from agricount.planning.flight_plan import FlightPlan, Setup
from agricount.planning.formats import HIGHEST_WAYPOINT_M, LOWEST_WAYPOINT_M, require_format
from agricount.planning.missions import LEAST_CLIMB_M
from agricount.planning.precision import BlockSampling, Precision, Variation
from agricount.planning.shooting import SETTLE_S, Shooting, choose_shooting
from agricount.planning.stations import (
    Station,
    long_side_heading,
    sample_block,
)
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import PathName

log = logging.getLogger(__name__)

DEFAULT_TRANSIT_M = 30.0  # 10 m over a tall windbreak
TRANSIT_RANGE_M = 10, 120


def plan(
    blocks: PathName,
    crop: PathName | None = None,
    output: PathName = "missions",
    *,
    drone: PathName,
    level: bool = False,
    terrain: PathName | None = None,
    model: PathName | None = None,
    block_field: str | None = None,
    stations: int | None = None,
    precision: float | None = None,
    after: PathName | None = None,
    full: bool = False,
    row_heading: float | None = None,
    take_off: tuple[float, float] | None = None,
    transit_height: float = DEFAULT_TRANSIT_M,
    format: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> FlightPlan:
    """Does what `agricount plan` does; the arguments are its options. Raises AgricountError."""
    _require_one_ground(level, terrain)
    require_within("transit-height", transit_height, *TRANSIT_RANGE_M)
    require_within("row-heading", row_heading, -360, 360)
    require_within("seed", seed, 0, 2**63)
    effort = Effort(stations, precision, full)
    if precision and not after:
        raise AgricountError(
            "--precision needs --after, a survey of this farm that shows how much its stations "
            "differ. For a first flight, leave both out."
        )
    if not overwrite:
        publishing.require_free(Path(output))
    crop, model = (Path(name) if name else None for name in (crop, model))
    profile, card = load_crop(crop, model)[0], load_model(crop, model).card
    aircraft = load_drone(Path(drone))
    require_format(format := (format or aircraft.format).lower(), aircraft)
    # On a line the drone is already low and in focus, and a pause at each photo would take hours.
    shooting = choose_shooting(profile, card, aircraft, settle_s=0 if full else SETTLE_S)
    frame = farm.read_blocks(Path(blocks), block_field)

    variations, headings = _last_survey(after, frame, shooting)
    if row_heading is not None:
        headings = dict.fromkeys(frame["name"], farm.map_heading(frame, row_heading))
    samples = effort.size(dict(zip(frame["name"], frame.area, strict=True)), variations, shooting)

    has_lines = any(sample.count is None for sample in samples.values())
    low_leg_m = lines.longest_turn_m(shooting) if has_lines else shooting.step_m
    start = farm.choose_start(
        frame, take_off, Path(terrain) if terrain else None, shooting.height_m, low_leg_m
    )
    setup = Setup(
        crop=profile.name,
        drone=aircraft,
        format=format,
        shooting=shooting,
        take_off_xy=tuple(start.xy),
        take_off_given=take_off is not None,
        take_off_elevation_m=start.elevation_m,
        terrain=Path(terrain).name if terrain else None,
        highest_ground_m=start.ground.highest_m,
        transit_m=max(transit_height, shooting.height_m + LEAST_CLIMB_M),
        seed=seed,
    )
    placed = [
        replace(station, ground_m=start.ground.under(station.photos))
        for station in _lay_out(frame, samples, headings, setup)
    ]
    missions, expected = setup.route(placed, start.ground), Precision.of(samples)
    notes = effort.shortfalls(samples)
    if full and (guessed := [name for name in samples if name not in headings]):
        notes.append(
            f"The rows of {', '.join(guessed)} are taken to run along the block's long side. If "
            "they do not, give --row-heading or --after."
        )
    result = FlightPlan(Path(output), setup, frame, missions, expected, notes)
    _require_flyable_heights(result)
    publishing.publish(result)
    for warning in result.warnings():
        log.warning("%s", warning)
    return result


def _require_one_ground(level: bool, terrain: PathName | None) -> None:
    if level == bool(terrain):
        raise AgricountError(
            "Give one of --level and --terrain DEM.tif. --level promises that every block is "
            "within half a metre of the take-off point's height: on a slope, the drone would fly "
            "into the crop."
        )


def _last_survey(
    after: PathName | None, blocks: gpd.GeoDataFrame, shooting: Shooting
) -> tuple[dict[str, Variation], dict[str, float]]:
    """Each block's variation, and the heading of its rows where that is known."""
    if not after:
        return dict.fromkeys(blocks["name"], Variation()), {}
    from agricount.planning.last_survey import LastSurvey

    last = LastSurvey.read(Path(after), blocks, shooting)
    return last.variations, last.row_headings_deg


def _lay_out(
    blocks: gpd.GeoDataFrame,
    samples: Mapping[str, BlockSampling],
    headings: Mapping[str, float],
    setup: Setup,
) -> list[Station]:
    """The bursts, or the stretches of line, of every block."""
    stations, shooting, start = [], setup.shooting, np.array(setup.take_off_xy)
    for name, block in zip(blocks["name"], blocks.geometry, strict=True):
        if count := samples[name].count:
            # Each block has its own random numbers, so that adding a block moves no other's.
            rng = np.random.default_rng([setup.seed, zlib.crc32(name.encode())])
            stations += sample_block(name, block, count, shooting, rng, headings.get(name))
        else:
            heading_deg = headings.get(name, long_side_heading(block))
            stations += lines.cover_block(name, block, shooting, heading_deg, start)
    return stations


def _require_flyable_heights(result: FlightPlan) -> None:
    lowest_m, highest_m = result.waypoints["height_m"].min(), result.return_height_m
    if lowest_m < LOWEST_WAYPOINT_M or highest_m > HIGHEST_WAYPOINT_M:
        raise AgricountError(
            f"The drone would fly from {lowest_m:.0f} to {highest_m} m above the take-off point, "
            f"and the limits are {LOWEST_WAYPOINT_M} and {HIGHEST_WAYPOINT_M} m. Check the units "
            f"of {result.setup.terrain}, or plan fewer blocks at a time."
        )
