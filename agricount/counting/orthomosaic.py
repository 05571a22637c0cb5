"""Surveys an orthomosaic."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import cv2
import geopandas as gpd
import numpy as np
import rasterio.features
import shapely

from agricount.counting.job import OVERVIEW_PX, Job, overview_canvas
from agricount.detection.detector import snapped
from agricount.detection.engines import DetectorSpec
from agricount.detection.model_file import ModelCard
from agricount.flight.screening import COARSEST, too_coarse
from agricount.geometry.boxes import Window
from agricount.geometry.orthophoto import Canvas
from agricount.imagery.raster import Raster
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import fingerprint
from agricount.runtime.progress import progress
from agricount.runtime.store import Arrays, Store
from agricount.runtime.workers import Workers
from agricount.survey.sightings import Sightings, close_up
from agricount.survey.writing import SurveyWriter

WINDOW_PX, STRIP_PX = (3840, 3840), (15360, 768)  # at the network's scale
SCALE_SIGMA = 0.01  # assumed: a raster does not say how well it was georeferenced


@dataclass(frozen=True)
class WindowTask:
    """Counts the fruit centred in `core`, and reads a margin so that it sees each one whole."""

    raster: Raster
    spec: DetectorSpec
    core: Window
    scale: np.ndarray

    def __call__(self) -> Arrays:
        card = self.spec.model.card
        margin = np.rint(card.overlap_px / self.scale).astype(int)
        low = (self.core[:2] - margin).clip(0)
        high = (self.core[2:] + margin).clip(0, self.raster.size)
        size = np.rint((high - low) * self.scale).astype(int).clip(1)
        found = self.raster.read((*low.tolist(), *high.tolist()), tuple(size.tolist()))
        if found is None:
            return {}
        rgb, mask = found
        cell_px, zoom = (high - low) / mask.shape[::-1], (high - low) / size

        x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
        shown = np.array([x, y, x + width, y + height]) * np.tile(cell_px / zoom, 2)
        boxes = self.spec.open().find(rgb, wanted=shown[None])
        column, row = (
            (boxes.centres * zoom / cell_px).astype(int).clip(0, np.subtract(mask.shape[::-1], 1)).T
        )
        boxes = boxes[mask[row, column]]
        in_file = boxes.scaled(zoom).moved(low)
        owned = in_file.are_centred_in(self.core)
        xyz = np.insert(self.raster.to_map(in_file.centres), 2, np.nan, axis=1)
        picture = close_up(rgb, boxes, owned) if owned.any() else None

        to_file = rasterio.Affine(cell_px[0], 0, low[0], 0, cell_px[1], low[1])
        shapes = rasterio.features.shapes(mask.astype(np.uint8), mask, transform=to_file)
        ground = shapely.union_all([shapely.geometry.shape(outline) for outline, _ in shapes])
        ground = shapely.intersection(ground, shapely.box(*self.core), grid_size=1)
        thumbnail_size = np.ceil((high - low) * 1.5 * OVERVIEW_PX / max(self.raster.size)).astype(
            int
        )
        thumbnail = cv2.resize(
            rgb, np.minimum(thumbnail_size, size).tolist(), interpolation=cv2.INTER_AREA
        )
        alpha = cv2.resize(
            mask.astype(np.uint8), thumbnail.shape[1::-1], interpolation=cv2.INTER_NEAREST
        )
        return Sightings(in_file, xyz, owned, np.zeros(len(boxes), bool), picture).pack() | {
            "ground": np.frombuffer(ground.wkb, np.uint8),
            "thumbnail": np.dstack([thumbnail, alpha]),
            "extent": np.append(low, high),
        }


def require_fine_enough(raster: Raster, card: ModelCard) -> None:
    if card.gsd_mm and too_coarse(max(raster.gsd_mm), card):
        raise AgricountError(
            f"{raster.path} is too coarse to show the fruit: {max(raster.gsd_mm):.1f} mm "
            "per pixel, "
            f"where the model needs {COARSEST * card.gsd_mm:.1f} or finer. Export it "
            "finer, or fly lower."
        )


def survey_orthomosaic(job: Job, path: Path, workers: Workers, store: Store) -> None:
    raster, spec = Raster.open(job.input), job.source
    if not isinstance(spec, DetectorSpec) or job.geo or job.gcps or job.height_m:
        raise AgricountError(
            "--boxes, --height, --geo and --gcps are for photos, not an orthomosaic."
        )
    require_fine_enough(raster, spec.model.card)
    outline = _to_map(raster, shapely.box(0, 0, *raster.size))
    writer = SurveyWriter(
        path, raster.crs, job.crop, job.classes, job.read_blocks(raster.crs, outline)
    )

    scale = np.array([spec.model.card.scale_for(gsd_mm) for gsd_mm in raster.gsd_mm])
    scale = np.ones(2) if all(snapped(factor) == 1 for factor in scale) else scale
    pitch = np.rint(np.divide(STRIP_PX if raster.striped else WINDOW_PX, scale.clip(0.5))).astype(
        int
    )
    (width, height), (dx, dy) = raster.size, pitch.tolist()
    cores = [
        (x, y, min(x + dx, width), min(y + dy, height))
        for y, x in itertools.product(range(0, height, dy), range(0, width, dx))
    ]
    run_key = fingerprint(job.inputs_hash)
    keys = [f"{run_key} {core}" for core in cores]
    results = store.run(workers, keys, lambda n: WindowTask(raster, spec, cores[n], scale))

    canvas, pieces, count = overview_canvas(outline), [], 0
    overview = np.zeros((*canvas.size[::-1], 4), np.uint8)
    for result in filter(None, progress(results, "Counting", len(cores))):
        sightings = Sightings.unpack(result)
        writer.add(job.input.name, sightings)
        count += int(sightings.owned.sum())
        pieces.append(shapely.from_wkb(result["ground"].tobytes()))
        _paste(overview, canvas, raster, result["thumbnail"], result["extent"])
    parts = shapely.get_parts(shapely.get_parts(pieces))
    coverage = _to_map(raster, shapely.union_all(parts[shapely.area(parts) > 0]))
    if coverage.is_empty:
        raise AgricountError(f"{job.input} shows no ground: all of it is masked or blank.")
    row = {"photo": job.input.name, "status": "matched", "reason": "", "count": count}
    row |= {"gsd_mm": float(np.mean(raster.gsd_mm)), "pose": None}
    photos = gpd.GeoDataFrame([row], geometry=[outline], crs=raster.crs).astype({"pose": "str"})
    dates = {raster.taken} if raster.taken else set()
    quality = {"scale_sigma": SCALE_SIGMA, "residual_px": 0, "unverified_share": 0}
    job.finish(writer, photos, coverage, (canvas, overview), dates, **quality)


def _to_map(raster: Raster, outline: shapely.Geometry) -> shapely.Geometry:
    return shapely.make_valid(
        shapely.transform(outline.segmentize(WINDOW_PX[0]), raster.to_map), method="structure"
    )


def _paste(
    overview: np.ndarray, canvas: Canvas, raster: Raster, thumbnail: np.ndarray, extent: np.ndarray
) -> None:
    corners = raster.to_map(extent[[[0, 1], [2, 1], [0, 3]]].astype(float))
    own = np.array([[0, 0], [1, 0], [0, 1]]) * thumbnail.shape[1::-1]
    matrix = cv2.getAffineTransform(
        (own - 0.5).astype("f4"), (canvas.pixels(corners) - 0.5).astype("f4")
    )
    placed = cv2.warpAffine(thumbnail, matrix, canvas.size)
    cv2.copyTo(placed, np.ascontiguousarray(placed[..., 3]), overview)
