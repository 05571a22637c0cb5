"""The ground of a survey that was made from an orthomosaic."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyproj
import shapely
from affine import Affine

from agricount.fields import site
from agricount.geometry.boxes import Window
from agricount.review.ground import Dots, Sheets, split_evenly
from agricount.review.notes import RasterFrame
from agricount.review.survey_ground import BOX_FIELDS, SurveyGround
from agricount.runtime.errors import AgricountError
from agricount.survey.reading import SurveyFile

if TYPE_CHECKING:
    from agricount.imagery.raster import Raster

SHEET_PX = 4096
SAME_PLACE_M = 0.01
DETECTIONS_TO_STEER = 20_000  # about so many are read, to see where the fruit is


class RasterGround(SurveyGround):
    """`frames` are those of earlier draws, by the key of the raster or else of its survey."""

    def __init__(
        self, survey: SurveyFile, input: Path | None, frames: Mapping[str, RasterFrame]
    ) -> None:
        super().__init__(survey, input)
        (self.photo,) = self.photo_keys
        if survey.info.photos_hash:  # which, unlike the file's own hash, covers a VRT's tiles
            self.photo_keys = {self.photo: f"p{survey.info.photos_hash}"}
        self._known_frame = frames.get(self.photo_key(self.photo) or self.key)

    @cached_property
    def raster(self) -> "Raster":
        from agricount.imagery.raster import Raster  # the estimate alone never needs rasterio

        raster = Raster.open(self.path_of(self.photo))
        corners = raster.to_map(shapely.get_coordinates(shapely.box(0, 0, *raster.size)))
        gaps = shapely.distance(shapely.points(corners), self.used.geometry.iloc[0].boundary)
        if not gaps.max() < SAME_PLACE_M:
            raise AgricountError(f"{raster.path} is not the raster of {self.survey.path}.")
        return raster

    @cached_property
    def frame(self) -> RasterFrame:
        return self._known_frame or RasterFrame(
            size=self.raster.size,
            transform=self.raster.transform[:6],
            crs=self.raster.source_crs.to_wkt(),
        )

    def frames(self) -> dict[str, RasterFrame]:
        return {self.photo_key(self.photo) or self.key: self.frame}

    def sheets(self) -> Sheets:
        windows = split_evenly((0, 0, *self.frame.size), SHEET_PX)
        step = int(self.used["count"].sum()) // DETECTIONS_TO_STEER + 1
        some = self.survey.layer("detections", columns=[], where=f"fid % {step} = 0")
        xy = self._to_pixels(shapely.get_coordinates(some.geometry.to_numpy()))
        edges = np.unique(windows[:, 1::2]), np.unique(windows[:, ::2])
        detections = np.histogram2d(xy[:, 1], xy[:, 0], edges)[0].ravel()
        shown = self.owned_areas(self.photo, windows) > 0
        windows = windows[shown]
        centres = self.to_map(self.photo, (windows[:, :2] + windows[:, 2:]) / 2)
        return Sheets(
            photos=[self.photo] * len(windows),
            windows=windows,
            areas=shapely.area(shapely.intersection(shapely.box(*windows.T), self._shown)) + 1,
            detections=detections[shown],
            blocks=self.blocks.locate(centres),
        )

    def size(self, photo: str) -> tuple[int, int]:
        return self.frame.size

    def to_map(self, photo: str, xy: np.ndarray) -> np.ndarray:
        x, y = Affine(*self.frame.transform) @ tuple(xy.T)
        to_survey = site.transformer(self._source_crs, self.survey.crs)
        return np.column_stack(to_survey.transform(x.tolist(), y.tolist()))

    def dots(self, photo: str, window: Window) -> Dots:
        corners = shapely.get_coordinates(shapely.box(*window).buffer(1, join_style="mitre"))
        found = self.detections_over(self.to_map(photo, corners))
        xyxy = found[BOX_FIELDS].to_numpy(float)
        dots = Dots(
            self._to_pixels(found[["x", "y"]].to_numpy(float)),
            found["class"].to_numpy(object),
            np.ones(len(found), bool),
            (xyxy[:, 2:] - xyxy[:, :2]).max(axis=1),
            np.full(len(found), np.nan),
        )
        return dots.within(window)

    def owned_areas(self, photo: str, cells: np.ndarray) -> np.ndarray:
        return shapely.intersects(self._shown, shapely.box(*cells.T)).astype(float)

    def cut(self, photo: str, windows: Sequence[Window]) -> Iterator[np.ndarray]:
        for x0, y0, x1, y1 in windows:
            found = self.raster.read((x0, y0, x1, y1), (x1 - x0, y1 - y0))
            yield found[0] if found else np.zeros((y1 - y0, x1 - x0, 3), np.uint8)

    @cached_property
    def _source_crs(self) -> pyproj.CRS:
        return pyproj.CRS(self.frame.crs)

    @cached_property
    def _shown(self) -> shapely.Geometry:
        """The ground that the raster shows, in its pixels."""
        shown = shapely.make_valid(shapely.transform(self.survey.coverage, self._to_pixels))
        shapely.prepare(shown)
        return shown

    def _to_pixels(self, xy: np.ndarray) -> np.ndarray:
        to_source = site.transformer(self.survey.crs, self._source_crs)
        x, y = map(np.array, to_source.transform(*xy.T.tolist()))
        return np.column_stack(~Affine(*self.frame.transform) @ (x, y))
