"""The `photos` layer of a flight: a row and a footprint for each photo."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj

from agricount.flight.photo import PosedPhoto, Skips
from agricount.geometry.camera import spin_of, tilt_of
from agricount.geometry.ownership import PosedFlight
from agricount.geometry.shots import Pose
from agricount.survey.stored_pose import pose_to_json

UNVERIFIED = "overlaps photos that it could not be matched to, so fruit may be repeated or missed"
ALONE = "it matches no other photo"


@dataclass(frozen=True)
class CountedPhoto:
    """A photo, the fruit that it owns, and the typical height at which that was found."""

    photo: PosedPhoto
    count: int
    fruit_z: float

    @cached_property
    def pose_at_fruit(self) -> Pose:
        pose = self.photo.pose
        return replace(pose, relief=replace(pose.relief, fruit_z=self.fruit_z))


def photos_layer(
    counted: Sequence[CountedPhoto], flight: PosedFlight, skips: Skips, crs: pyproj.CRS
) -> gpd.GeoDataFrame:
    footprints = np.array([each.pose_at_fruit.footprint for each in counted])
    rows = [
        _row(each, bool(overlaps and each.count)) | {"geometry": footprint}
        for each, overlaps, footprint in zip(
            counted, flight.unverified(footprints), footprints, strict=True
        )
    ]
    rows += [
        {"photo": name, "status": "skipped", "reason": reason, "unverified": False}
        for name, reason in skips.reasons.items()
    ]
    frame = pd.DataFrame(rows).astype({"count": "Int64", "ties": "Int64"})
    return gpd.GeoDataFrame(frame, crs=crs).sort_values("photo", ignore_index=True)


def _row(counted: CountedPhoto, unverified: bool) -> dict[str, Any]:
    photo, pose = counted.photo, counted.photo.pose
    camera, taken = pose.camera, photo.tags.taken
    remark = "" if pose.matched else ALONE
    return {
        "photo": photo.name,
        "status": "matched" if pose.matched else "tags_only",
        "reason": UNVERIFIED if unverified else remark,
        "unverified": unverified,
        "count": counted.count,
        "taken": taken.isoformat() if taken else "",
        **dict(zip(("x", "y", "z"), camera.position, strict=True)),
        "height_m": camera.position[2] - pose.relief.ground_z,
        "heading_deg": -np.degrees(spin_of(camera.rotation)) % 360,
        "tilt_deg": np.degrees(tilt_of(camera.rotation)),
        "gsd_mm": counted.pose_at_fruit.gsd_mm,
        "ties": pose.ties,
        "residual_px": pose.residual_mrad / 1000 * camera.lens.focal_px[0] or np.nan,
        "scale_sigma": pose.scale_sigma,
        "content_key": photo.digest,
        "pose": pose_to_json(pose),
    }
