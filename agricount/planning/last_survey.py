"""What an earlier survey says of each block: how much its stations differ, and where rows run."""

from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely

from agricount.fields import site
from agricount.fields.blocks import Blocks
from agricount.fields.rows import Rows
from agricount.planning.precision import Variation
from agricount.planning.shooting import Shooting
from agricount.planning.stations import burst_m2, direction, sample_block
from agricount.runtime.errors import AgricountError
from agricount.survey.reading import SurveyFile
from agricount.survey.tables import seen_parts
from agricount.yields.extrapolation import BlockCount, scale_up
from agricount.yields.fruit import Fruit
from agricount.yields.rows import survey_rows
from agricount.yields.spread import NEARLY_ALL

TRIAL_STATIONS = 60  # laid over a block that was seen whole, to find how stations would differ
FEWEST_STATIONS = 5  # of the survey: fewer say too little of their own scatter


@dataclass(frozen=True)
class LastSurvey:
    """Each block's variation, and the heading on the plan's map of those that have rows."""

    variations: dict[str, Variation]
    row_headings_deg: dict[str, float]

    @classmethod
    def read(cls, path: Path, blocks: gpd.GeoDataFrame, shooting: Shooting) -> "LastSurvey":
        """A block of which the survey says too little gets the others' typical variation."""
        survey = SurveyFile.open(path)
        there = Blocks(blocks.to_crs(survey.crs), drawn=True)
        if not shapely.intersects(there.polygons, survey.coverage).any():
            raise AgricountError(f"{path} touches none of the blocks. Give this farm's survey.")
        fruit, seen = Fruit.of(survey), seen_parts(there, survey.coverage)
        rows, held = survey_rows(survey, there, seen, fruit), fruit.within(there.polygons)
        variations, headings = {}, {}
        for n, (name, block) in enumerate(zip(there.names, there.polygons, strict=True)):
            if own_rows := rows[n]:
                headings[name] = _on_map_of(blocks, survey, block, own_rows.heading_deg)
            if variation := _variation(block, seen[n], held[n].xy, own_rows, shooting):
                variations[name] = variation
        known = [(variation.share, variation.per_m2) for variation in variations.values()]
        typical = Variation(*np.median(known, axis=0).tolist()) if known else Variation()
        return cls({name: variations.get(name, typical) for name in blocks["name"]}, headings)


def _variation(
    block: shapely.Geometry,
    seen: shapely.Geometry,
    xy: np.ndarray,
    rows: Rows | None,
    shooting: Shooting,
) -> Variation | None:
    """The variation between stations that `yield` would find, or None if it could not tell."""
    if seen.area >= NEARLY_ALL * block.area:
        count = int(min(TRIAL_STATIONS, block.area / burst_m2(shooting) / 4))
        if count < FEWEST_STATIONS:
            return None
        trials = sample_block("", block, count, shooting, np.random.default_rng(0))
        seen = seen & shapely.union_all([station.footprint(shooting) for station in trials])
        xy = xy[shapely.intersects_xy(seen, *xy.T)]
    found = scale_up(block, seen, xy, rows, photo_m2=shooting.photo_m2)
    if not isinstance(found, BlockCount) or found.densities is None or not found.total:
        return None
    if (stations := len(found.densities)) < FEWEST_STATIONS:
        return None
    # Larger stations differ less than a burst would. Smaller ones are not taken to differ more,
    # since most of the difference between stations comes from patches that are larger than both.
    worth = max(stations, seen.area / burst_m2(shooting))
    variance = found.sampling().variance * worth / (1 - seen.area / block.area)
    return Variation(float(np.sqrt(variance)), found.total / block.area, measured=True)


def _on_map_of(
    blocks: gpd.GeoDataFrame, survey: SurveyFile, block: shapely.Geometry, heading_deg: float
) -> float:
    """A heading on the survey's map, as it is on the plan's."""
    centre = shapely.get_coordinates(block.centroid)[0]
    ends = np.array([centre, centre + direction(heading_deg)])
    east, north = np.diff(site.transformer(survey.crs, blocks.crs).transform(*ends.T)).ravel()
    return float(np.degrees(np.arctan2(east, north)) % 180)
