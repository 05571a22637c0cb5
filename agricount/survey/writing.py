"""Builds a survey's GeoPackage a photo at a time, so that memory does not grow with the fruit."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import geopandas as gpd
import numpy as np
import pyproj
import shapely

from agricount.fields.blocks import WHOLE_SURVEY, Blocks
from agricount.geometry.boxes import Boxes
from agricount.geometry.orthophoto import Canvas
from agricount.survey.geopackage import PointLayer, write_layer
from agricount.survey.pictures import CloseUps, pictures_table
from agricount.survey.sightings import Sightings


@dataclass(frozen=True)
class Surveyed:
    """What is known of the ground once every photo or window has been counted.

    The figures are those of SurveyInfo, and `overview` is RGBA on its canvas.
    """

    photos: gpd.GeoDataFrame
    coverage: shapely.Geometry
    blocks: Blocks
    overview: tuple[Canvas, np.ndarray]
    dates: set[date]
    scale_sigma: float
    position_sigma_m: float | None = None
    residual_px: float = 0.0
    unverified_share: float = 0.0


class SurveyWriter:
    """Writes what was detected. The layers that follow from it are added by `survey.derived`."""

    def __init__(
        self, path: Path, crs: pyproj.CRS, classes: Sequence[str], blocks: Blocks | None
    ) -> None:
        self.path, self.crs, self.blocks = path, crs, blocks
        self.classes = np.array(classes, object)
        self.detections = PointLayer(path, "detections", crs)
        self.close_ups = CloseUps()
        # An empty first batch gives the layer its fields, even if no fruit is ever found.
        self.add("", Sightings(Boxes(), np.empty((0, 3))))

    def add(self, photo: str, sightings: Sightings) -> None:
        boxes, xyz = sightings.boxes, sightings.xyz
        fields = {
            "class": self.classes[boxes.label],
            "confidence": boxes.confidence.round(4),
            "photo": np.full(len(boxes), photo, object),
            **dict(zip(("xmin", "ymin", "xmax", "ymax"), boxes.xyxy.round(2).T, strict=True)),
            "block": self._block_names(xyz[:, :2]),
            "z_m": xyz[:, 2].round(3),
        }
        self.detections.add(xyz[:, :2], fields)
        if sightings.close_up:
            self.close_ups.offer(photo, sightings.close_up)

    def finish(self, surveyed: Surveyed) -> None:
        self.detections.flush()
        coverage = surveyed.coverage
        ground = gpd.GeoDataFrame({"area_m2": [coverage.area]}, geometry=[coverage], crs=self.crs)
        write_layer(self.path, "photos", surveyed.photos, "MultiPolygon")
        write_layer(self.path, "coverage", ground, "MultiPolygon")
        write_layer(self.path, "pictures", pictures_table(*surveyed.overview, self.close_ups))

    def _block_names(self, xy: np.ndarray) -> np.ndarray:
        if self.blocks is None:
            return np.full(len(xy), WHOLE_SURVEY, object)
        return self.blocks.names_at(xy)
