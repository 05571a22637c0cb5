"""Surveys an orthomosaic."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import cv2
import geopandas as gpd
import numpy as np
import shapely

from agricount.counting.clarity import require_light_compression, require_sharp_raster
from agricount.counting.digests import digests_of
from agricount.counting.raster_window import WindowTask, write_times
from agricount.counting.request import Placing, Request
from agricount.detection.detector import snapped
from agricount.detection.model_file import ModelCard
from agricount.fields.polygons import polygons_of
from agricount.geometry.boxes import Window
from agricount.geometry.orthophoto import Canvas
from agricount.imagery.raster import Raster
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import fingerprint
from agricount.runtime.progress import progress
from agricount.runtime.store import Store
from agricount.survey.pictures import overview_canvas
from agricount.survey.sightings import Sightings
from agricount.survey.writing import Surveyed, SurveyWriter

WINDOW_PX, STRIP_PX = (3840, 3840), (15360, 768)  # at the network's scale
MOST_READ = 2  # of a window's side, in the pixels of a raster that is finer than the network needs
SCALE_SIGMA = 0.01  # assumed: a raster does not say how well it was georeferenced


@dataclass(frozen=True)
class Orthomosaic:
    """The Imagery of one raster. `digests` has the hashes of its files, the main one first."""

    path: Path
    placing: Placing
    raster: Raster
    written: dict[Path, int]
    digests: list[str]

    @classmethod
    def open(cls, path: Path, placing: Placing, store: Store) -> "Orthomosaic":
        if placing.geo or placing.gcps or placing.height_m:
            raise AgricountError("--height, --geo and --gcps are for photos, not an orthomosaic.")
        raster = Raster.open(path)
        written = write_times(raster)
        # Overviews, as QGIS adds them, change no pixel.
        files = [file for file in raster.files if file.suffix.lower() != ".ovr"]
        return cls(path, placing, raster, written, list(digests_of(files, store).values()))

    @property
    def pixels_hash(self) -> str:
        return fingerprint(self.digests)

    @property
    def key(self) -> str:
        raster = self.raster  # whose place may come from a file beside it
        return fingerprint(self.path.name, self.digests, raster.transform[:6], raster.source_crs)

    def survey(self, request: Request, draft: Path, store: Store) -> Surveyed:
        raster, spec = self.raster, request.source.raster_detector(store.workers)
        require_fine_enough(raster, spec.model.card)
        require_light_compression(self.path)
        request.source.warm_up(store.workers)
        outline = _to_map(raster, shapely.box(0, 0, *raster.size))
        blocks = request.blocks.read(raster.crs, outline)
        scale = _network_scale(raster, spec.model.card)
        cores = _cores(raster, scale)
        results = store.run(
            [f"{request.key} {core}" for core in cores],
            lambda n: WindowTask(raster, self.written, spec, cores[n], scale),
        )

        writer = SurveyWriter(draft, raster.crs, request.source.classes, blocks)
        canvas, pieces, details, count = overview_canvas(outline.bounds), [], [], 0
        overview = np.zeros((*canvas.size[::-1], 4), np.uint8)
        for result in filter(None, progress(results, "Counting", len(cores))):
            sightings = Sightings.unpack(result)
            writer.add(self.path.name, sightings)
            count += len(sightings.boxes)
            pieces.append(shapely.from_wkb(result["ground"].tobytes()))
            details.append(float(result["detail"]))
            _paste(overview, canvas, raster, result["thumbnail"], result["extent"])

        coverage = self._coverage(pieces)
        require_sharp_raster(self.path, details, shapely.area(pieces))
        surveyed = Surveyed(
            self._photos_layer(outline, count),
            coverage,
            request.blocks.or_whole(blocks, coverage, raster.crs),
            (canvas, overview),
            {raster.taken} if raster.taken else set(),
            SCALE_SIGMA,
        )
        writer.finish(surveyed)
        return surveyed

    def _coverage(self, pieces: list[shapely.Geometry]) -> shapely.Geometry:
        coverage = _to_map(self.raster, shapely.union_all(polygons_of(pieces)))
        if coverage.is_empty:
            raise AgricountError(f"{self.path} shows no ground: all of it is masked or blank.")
        return coverage

    def _photos_layer(self, outline: shapely.Geometry, count: int) -> gpd.GeoDataFrame:
        row = {
            "photo": self.path.name,
            "status": "matched",
            "reason": "",
            "unverified": False,
            "count": count,
            "gsd_mm": float(np.mean(self.raster.gsd_mm)),
            "content_key": self.digests[0],
            "pose": None,
        }
        layer = gpd.GeoDataFrame([row], geometry=[outline], crs=self.raster.crs)
        return layer.astype({"pose": "str"})


def require_fine_enough(raster: Raster, card: ModelCard) -> None:
    if fault := card.too_coarse(max(raster.gsd_mm)):
        raise AgricountError(f"{raster.path} is {fault}. Export it finer, or fly lower.")


def _network_scale(raster: Raster, card: ModelCard) -> np.ndarray:
    scale = np.array([card.scale_for(gsd_mm) for gsd_mm in raster.gsd_mm])
    return np.ones(2) if all(snapped(factor) == 1 for factor in scale) else scale


def _cores(raster: Raster, scale: np.ndarray) -> list[Window]:
    """Windows that partition the raster, in a shape that is quick to read from it."""
    shape_px = STRIP_PX if raster.striped else WINDOW_PX
    dx, dy = np.rint(np.divide(shape_px, scale.clip(1 / MOST_READ))).astype(int).tolist()
    width, height = raster.size
    return [
        (x, y, min(x + dx, width), min(y + dy, height))
        for y, x in itertools.product(range(0, height, dy), range(0, width, dx))
    ]


def _to_map(raster: Raster, outline: shapely.Geometry) -> shapely.Geometry:
    return shapely.make_valid(
        shapely.transform(outline.segmentize(WINDOW_PX[0]), raster.to_map), method="structure"
    )


def _paste(
    overview: np.ndarray, canvas: Canvas, raster: Raster, thumbnail: np.ndarray, extent: np.ndarray
) -> None:
    """Draws the RGBA thumbnail of a window where it lies on the canvas."""
    x0, y0, x1, y1 = extent
    corners = raster.to_map(np.array([[x0, y0], [x1, y0], [x0, y1]], float))
    own = np.array([[0, 0], [1, 0], [0, 1]]) * thumbnail.shape[1::-1]
    matrix = cv2.getAffineTransform(
        (own - 0.5).astype("f4"), (canvas.pixels(corners) - 0.5).astype("f4")
    )
    placed = cv2.warpAffine(thumbnail, matrix, canvas.size)
    cv2.copyTo(placed, np.ascontiguousarray(placed[..., 3]), overview)
