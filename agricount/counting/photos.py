"""Surveys a folder of photos."""

from itertools import compress
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely

from agricount.counting.count_photos import count_photos
from agricount.counting.given_boxes import NO_FILE, GivenBoxes
from agricount.counting.job import Job, overview_canvas
from agricount.counting.register import PREVIEW_SIDE_PX, preview_photos, register_photos
from agricount.detection.engines import DetectorSpec
from agricount.flight.intake import Intake, shots_of, site_crs, take_in
from agricount.flight.screening import screen
from agricount.geometry.camera import spin_of, tilt_of
from agricount.geometry.orthophoto import paint
from agricount.geometry.ownership import PosedFlight
from agricount.geometry.shots import Canopy
from agricount.imagery.pixels import decode_jpeg, shrink_for
from agricount.runtime.errors import AgricountError
from agricount.runtime.store import Store
from agricount.runtime.workers import Workers
from agricount.survey.writing import SurveyWriter

UNVERIFIED = "overlaps photos that it could not be matched to, so fruit may be repeated or missed"
FEWEST_DEPTHS = 25  # below this, a photo's fruit height comes from its tie points
WIDEST_VIEW_M = 200


def survey_flight(job: Job, path: Path, workers: Workers, store: Store) -> None:
    intake = take_in(job.input, job.files, job.geo)
    crs = site_crs(intake.photos)
    track = [shot.camera.position[:2] for shot in shots_of(intake.photos, crs, None)]
    blocks = job.read_blocks(crs, shapely.multipoints(track).envelope.buffer(WIDEST_VIEW_M))
    if isinstance(job.source, DetectorSpec):
        workers.executor.submit(job.source.warm_up)
    preview_photos(intake, workers, store)
    _enforce_strict(job, intake.skipped)
    placed = register_photos(
        intake,
        crs,
        Canopy.of(job.crop),
        job.height_m,
        job.gcps,
        job.geometry_key,
        workers,
        store,
    )
    if isinstance(job.source, GivenBoxes):
        files = job.source.files_for(intake.photos)
        placed = list(
            compress(
                placed, intake.skip(None if p.name in files else NO_FILE for p in intake.photos)
            )
        )
    flight = PosedFlight(screen(intake, placed, job.card))
    _enforce_strict(job, intake.skipped)

    writer = SurveyWriter(path, crs, job.crop, job.classes, blocks)
    counts, fruit_z = [], []
    found = count_photos(intake.photos, flight, job.source, job.count_key, workers, store)
    for pose, (name, sightings) in zip(flight.photos, found, strict=True):
        writer.add(name, sightings)
        counts.append(int(sightings.owned.sum()))
        depths = sightings.xyz[sightings.measured, 2]
        fruit_z.append(
            float(np.median(depths)) if len(depths) >= FEWEST_DEPTHS else pose.relief.fruit_z
        )

    photos = _photos_layer(intake, flight, counts, fruit_z, crs)
    used = photos[photos["status"] != "skipped"]
    doubtful = used[used["reason"] == UNVERIFIED]
    _enforce_strict(job, dict.fromkeys(doubtful["photo"], UNVERIFIED))
    coverage = used.union_all()
    canvas = overview_canvas(coverage)

    def preview(number: int) -> np.ndarray:
        frame_px = flight.photos[number].distance_m * 1.5 / canvas.pixel_m
        shrink = shrink_for(frame_px / PREVIEW_SIDE_PX)
        return decode_jpeg(store[intake.photos[number].key]["preview"], shrink)

    weights = used["count"].to_numpy(float) + 1e-9
    job.finish(
        writer,
        photos,
        coverage,
        (canvas, paint(flight, canvas, preview)),
        {photo.tags.taken.date() for photo in intake.photos if photo.tags.taken},
        scale_sigma=np.average(used["scale_sigma"], weights=weights),
        residual_px=np.nan_to_num(used["residual_px"].median()),
        unverified_share=doubtful["count"].sum() / weights.sum(),
    )


def _enforce_strict(job: Job, problems: dict[str, str]) -> None:
    if job.strict and problems:
        name, reason = next(iter(problems.items()))
        others = f" {len(problems) - 1} more photos have problems." * (len(problems) > 1)
        raise AgricountError(f"{name}: {reason}.{others} Mend or remove it, or drop --strict.")


def _photos_layer(
    intake: Intake, flight: PosedFlight, counts: list[int], fruit_z: list[float], crs: pyproj.CRS
) -> gpd.GeoDataFrame:
    footprints = np.array(
        [pose.camera.footprint(z) for pose, z in zip(flight.photos, fruit_z, strict=True)]
    )
    rows = []
    for n, unverified in enumerate(flight.unverified(footprints)):
        photo, pose = intake.photos[n], flight.photos[n]
        camera, alone = pose.camera, "" if pose.matched else "it matches no other photo"
        rows.append(
            {
                "photo": photo.name,
                "status": "matched" if pose.matched else "tags_only",
                "reason": UNVERIFIED if unverified and counts[n] else alone,
                "count": counts[n],
                "taken": photo.tags.taken.isoformat() if photo.tags.taken else "",
                **dict(zip(("x", "y", "z"), camera.position, strict=True)),
                "height_m": camera.position[2] - pose.relief.ground_z,
                "heading_deg": -np.degrees(spin_of(camera.rotation)) % 360,
                "tilt_deg": np.degrees(tilt_of(camera.rotation)),
                "gsd_mm": camera.gsd_m(fruit_z[n]) * 1000,
                "ties": pose.ties,
                "residual_px": pose.residual_mrad / 1000 * camera.lens.focal_px[0] or np.nan,
                "scale_sigma": pose.scale_sigma,
                "pose": pose.to_json(),
                "geometry": footprints[n],
            }
        )
    rows += [
        {"photo": name, "status": "skipped", "reason": why} for name, why in intake.skipped.items()
    ]
    frame = pd.DataFrame(rows).astype({"count": "Int64", "ties": "Int64"})
    return gpd.GeoDataFrame(frame, crs=crs).sort_values("photo", ignore_index=True)
