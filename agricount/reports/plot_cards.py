"""What a picker takes into the field: a card for each plot, a map, and places for a phone."""

import base64
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pyogrio
import shapely

from agricount.fields import site
from agricount.fields.blocks import Blocks
from agricount.geometry.orthophoto import Canvas
from agricount.imagery.geotag import geotag
from agricount.imagery.pixels import encode_jpeg
from agricount.imagery.raster import Raster
from agricount.reports.map_frame import MapFrame
from agricount.reports.mosaic import Painter
from agricount.reports.templating import render
from agricount.runtime.errors import AgricountError
from agricount.runtime.language import N_, _, local_number
from agricount.survey.pictures import UNSEEN_GREY
from agricount.survey.reading import SurveyFile
from agricount.survey.schema import SurveyInfo

log = logging.getLogger(__name__)

WIDE_VIEW_M = 16  # wider than a phone's GPS error
CLOSE_VIEW_MARGIN = 1.25
VIEW_PX = 640
FEET_PER_M = 1 / 0.3048
FROM_END = {
    "north": N_("{start} to {stop} from its north end"),
    "east": N_("{start} to {stop} from its east end"),
    "south": N_("{start} to {stop} from its south end"),
    "west": N_("{start} to {stop} from its west end"),
}


@dataclass(frozen=True)
class FieldWork:
    """The classes that are picked and weighed in a plot, and those counted on the plant."""

    weighed: tuple[str, ...]
    counted: tuple[str, ...]
    imperial: bool

    @classmethod
    def of(cls, info: SurveyInfo, imperial: bool) -> "FieldWork":
        crop, usual = info.crop_profile, info.crop_profile.usual_classes(info.classes)
        sampled = [n for n in info.classes if n in usual or crop.details(n).needs_samples]
        weighed = tuple(
            name
            for name in sampled
            if crop.at_harvest_mass(name) is not False and not crop.details(name).count_on_plant
        )
        return cls(weighed, tuple(name for name in sampled if name not in weighed), imperial)

    @property
    def weight_unit(self) -> str:
        return "lb" if self.imperial else "kg"

    @property
    def columns(self) -> list[str]:
        """Those of the sheet that are to be filled in."""
        ends = self.weight_unit, "counted"
        weighed = [f"{name}_{end}" for name in self.weighed for end in ends]
        return weighed + [f"{name}_counted" for name in self.counted]

    def length(self, metres: float) -> str:
        value, unit = (metres * FEET_PER_M, "ft") if self.imperial else (metres, "m")
        return (
            f"{local_number(round(value, 1 if self.imperial else 2), 'g')}\N{NO-BREAK SPACE}{unit}"
        )

    def directions(self, plot: Any) -> str:
        """Where a row of the plots' table is to be found."""
        if not plot.row:
            side = self.length(plot.length_m)
            return _("Block {block}, a square of {side} a side", block=plot.block, side=side)
        row = plot.row if plot.row_is_exact else _("{row} or near it", row=plot.row)
        along = _(FROM_END[plot.end], start=self.length(plot.from_m), stop=self.length(plot.to_m))
        return _("Block {block}, row {row}, {along}", block=plot.block, row=row, along=along)


def render_cards(
    survey: SurveyFile, blocks: Blocks, plots: gpd.GeoDataFrame, work: FieldWork, farm: str
) -> str:
    painter = _painter(survey)
    cards = [
        {"plot": plot, "views": _views(painter, plot) if painter else []}
        for plot in plots.itertuples()
    ]
    overview = _overview(blocks, plots)
    return render("plots.html", info=survey.info, farm=farm, work=work, cards=cards, map=overview)


def write_places(kml: Path, gpx: Path, plots: gpd.GeoDataFrame, work: FieldWork) -> None:
    """A pin on each plot, in walking order, for a phone's map and for a handheld GPS."""
    fields = {"name": plots["plot"], "desc": list(map(work.directions, plots.itertuples()))}
    pins = gpd.GeoDataFrame(fields, geometry=plots.centroid.to_crs(site.WGS84))
    pyogrio.write_dataframe(pins, gpx, "waypoints", "GPX")
    pyogrio.write_dataframe(pins.rename(columns={"desc": "description"}), kml, "plots", "KML")


def _painter(survey: SurveyFile) -> Painter | Raster | None:
    try:
        return Painter(survey) if survey.poses() else Raster.open(Path(survey.info.input))
    except AgricountError as error:
        log.warning("The plot cards have no pictures, since the photos cannot be read. %s", error)
        return None


def _views(painter: Painter | Raster, plot: Any) -> list[dict[str, Any]]:
    """A wide picture and a close one, north up, each with the plot's outline in its pixels."""
    corners = shapely.get_coordinates(plot.geometry.exterior)
    east, north = (corners.min(axis=0) + corners.max(axis=0)) / 2
    close_m = float(np.ceil(2 * CLOSE_VIEW_MARGIN * np.ptp(corners, axis=0).max()) / 2)
    views = []
    for side_m in max(WIDE_VIEW_M, 2 * close_m), close_m:
        canvas = Canvas(east - side_m / 2, north + side_m / 2, side_m / VIEW_PX, (VIEW_PX, VIEW_PX))
        rgba = painter.paint(canvas)
        rgb = np.where(rgba[..., 3:] > 0, rgba[..., :3], np.uint8(UNSEEN_GREY))
        jpeg = base64.b64encode(geotag(encode_jpeg(rgb, 82).tobytes(), plot.lon, plot.lat)).decode()
        outline = " ".join(f"{x:.1f},{y:.1f}" for x, y in canvas.pixels(corners))
        views.append({"jpeg": jpeg, "side_m": side_m, "side_px": VIEW_PX, "outline": outline})
    return views


def _overview(blocks: Blocks, plots: gpd.GeoDataFrame) -> dict[str, Any]:
    """The blocks that have plots, and the walk between the plots, in SVG units."""
    shown = blocks.frame[blocks.frame["name"].isin(plots["block"])]
    frame, centres = MapFrame.around(list(shown.geometry)), shapely.get_coordinates(plots.centroid)
    labels = frame.place(shapely.get_coordinates(shown.representative_point()))
    return {
        "size": frame.size,
        "outlines": frame.outline(shown.geometry.to_numpy()),
        "blocks": list(zip(shown["name"], *labels.T, strict=True)) if blocks.drawn else [],
        "walk": frame.line(centres),
        "plots": list(zip(plots["plot"], *frame.place(centres).T, strict=True)),
    }
