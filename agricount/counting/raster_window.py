"""The work on one window of an orthomosaic."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import rasterio.features
import shapely

from agricount.detection.engines import DetectorSpec
from agricount.geometry.boxes import Boxes, Window
from agricount.imagery.quality import detail
from agricount.imagery.raster import Raster
from agricount.runtime.errors import ChangedFileError
from agricount.runtime.store import Arrays
from agricount.survey.pictures import OVERVIEW_PX, close_up
from agricount.survey.sightings import Sightings

THUMBNAIL_DETAIL = 1.5  # over the overview's, which may lie at an angle to the raster


def write_times(raster: Raster) -> dict[Path, int]:
    """When each of a raster's files was last written."""
    return {path.absolute(): path.stat().st_mtime_ns for path in raster.files}


@dataclass(frozen=True)
class WindowTask:
    """Counts the fruit centred in `core`, and reads a margin so that it sees each one whole.

    `scale` brings the raster to the network's scale, along a row and down a column.
    """

    raster: Raster
    written: dict[Path, int]
    spec: DetectorSpec
    core: Window
    scale: np.ndarray

    def __call__(self) -> Arrays:
        """The packed Sightings, the `ground` shown as WKB, its `detail`, and a `thumbnail` of the
        `extent` read.

        Empty if the window shows no ground.
        """
        margin = np.rint(self.spec.model.card.overlap_px / self.scale).astype(int)
        low = (self.core[:2] - margin).clip(0)
        high = (self.core[2:] + margin).clip(0, self.raster.size)
        size = np.rint((high - low) * self.scale).astype(int).clip(1)
        found = self.raster.read((*low.tolist(), *high.tolist()), tuple(size.tolist()))
        for path, written in self.written.items():
            if path.stat().st_mtime_ns != written:
                raise ChangedFileError.of(path)
        if found is None:
            return {}
        rgb, mask = found

        boxes = self._find(rgb, mask)
        in_file = boxes.scaled((high - low) / size).moved(low)
        owned = in_file.are_centred_in(self.core)
        xyz = np.insert(self.raster.to_map(in_file.centres[owned]), 2, np.nan, axis=1)
        picture = close_up(rgb, boxes, owned) if owned.any() else None
        return Sightings(in_file[owned], xyz, picture).pack() | {
            "ground": np.frombuffer(self._ground(mask, low, high).wkb, np.uint8),
            "thumbnail": self._thumbnail(rgb, mask, high - low),
            "detail": np.array(detail(rgb, shown=mask)),
            "extent": np.append(low, high),
        }

    def _find(self, rgb: np.ndarray, mask: np.ndarray) -> Boxes:
        """The boxes that are centred on the ground shown."""
        cells = np.array(mask.shape[::-1])
        cell_px = rgb.shape[1::-1] / cells
        x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
        shown = np.array([x, y, x + width, y + height]) * np.tile(cell_px, 2)
        boxes = self.spec.open().find(rgb, wanted=shown[None])
        column, row = (boxes.centres / cell_px).astype(int).clip(0, cells - 1).T
        return boxes[mask[row, column]]

    def _ground(self, mask: np.ndarray, low: np.ndarray, high: np.ndarray) -> shapely.Geometry:
        """The part of the core that shows ground, in the file's pixels."""
        cell_x, cell_y = (high - low) / mask.shape[::-1]
        to_file = rasterio.Affine(cell_x, 0, low[0], 0, cell_y, low[1])
        shapes = rasterio.features.shapes(mask.astype(np.uint8), mask, transform=to_file)
        ground = shapely.union_all([shapely.geometry.shape(outline) for outline, _ in shapes])
        return shapely.intersection(ground, shapely.box(*self.core), grid_size=1)

    def _thumbnail(self, rgb: np.ndarray, mask: np.ndarray, size_in_file: np.ndarray) -> np.ndarray:
        """RGBA, for the overview."""
        wanted = np.ceil(size_in_file * THUMBNAIL_DETAIL * OVERVIEW_PX / max(self.raster.size))
        size = np.minimum(wanted, rgb.shape[1::-1]).astype(int).tolist()
        alpha = cv2.resize(mask.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST)
        return np.dstack([cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), alpha])
