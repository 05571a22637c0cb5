"""A rendered flight, and the truth about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pyproj
from scipy.spatial.transform import Rotation

from .draw import Scene, View, photograph
from .tagging import write_photo
from .training_set import write_labels

FULL_SIZE, FULL_FOCAL_PX = (5472, 3078), 3666.67
FIRST_PHOTO = datetime(2026, 7, 4, 10, 30)


@dataclass(frozen=True)
class Frame:
    """A picture, with the ids and xyxy boxes of the fruit that show in it."""

    view: View
    heading_deg: float
    rgb: np.ndarray
    ids: np.ndarray
    xyxy: np.ndarray


def take_photos(
    scene: Scene, stations: np.ndarray, rng: np.random.Generator, shrink: int = 1, k1: float = 0.0
) -> list[Frame]:
    """`stations` has rows of east, north, up and heading in degrees."""
    size = FULL_SIZE[0] // shrink, FULL_SIZE[1] // shrink
    frames = []
    for *position, heading in stations:
        wobble = rng.normal(0, 0.4, 2)
        looking = Rotation.from_euler("xyz", [180 + wobble[0], wobble[1], -heading], degrees=True)
        view = View(np.array(position), looking.as_matrix(), FULL_FOCAL_PX / shrink, size, k1)
        rgb, ids, xyxy = photograph(scene, view)
        frames.append(Frame(view, heading, cv2.GaussianBlur(rgb, (0, 0), 0.8), ids, xyxy))
    return frames


def framed_fruit(scene: Scene, frames: Sequence[Frame]) -> pd.DataFrame:
    """A fruit is `seen` if it shows in the photo most nearly above it, of those that frame it."""
    xyz = scene.fruit_xyz
    gaps, shows = np.full((2, len(frames), len(xyz)), np.inf)
    for number, frame in enumerate(frames):
        pixels = frame.view.project(xyz)
        framed = ((pixels >= 0) & (pixels < frame.view.size)).all(axis=1)
        gaps[number, framed] = np.hypot(*(xyz - frame.view.position)[framed, :2].T)
        shows[number] = np.isin(np.arange(len(xyz)), frame.ids) & framed
    seen = shows[gaps.argmin(axis=0), np.arange(len(xyz))] > 0
    classes = np.array(scene.planting.classes)[scene.planting.fruit_label]
    fruit = pd.DataFrame({"east": xyz[:, 0], "north": xyz[:, 1], "class": classes, "seen": seen})
    return fruit[np.isfinite(gaps).any(axis=0)]


def to_lonlat(site: tuple[float, float], east_north: np.ndarray) -> np.ndarray:
    """The scene's origin is at `site`, and its north is true north."""
    plane = pyproj.Proj(proj="aeqd", lon_0=site[0], lat_0=site[1], ellps="WGS84")
    return np.column_stack(plane(*np.reshape(east_north, (-1, 2)).T.tolist(), inverse=True))


def rtk_tags(frame: Frame) -> dict[str, object]:
    up = frame.view.position[2]
    return {
        "AbsoluteAltitude": f"{up + 40:+.3f}",
        "RelativeAltitude": f"{up:+.1f}",
        "GimbalYawDegree": f"{(frame.heading_deg + 180) % 360 - 180:+.1f}",
        "GimbalPitchDegree": "-90.0",
        "GimbalRollDegree": "+0.0",
        "RtkFlag": 50,
    }


def write_rtk_photos(
    folder: Path, frames: Sequence[Frame], site: tuple[float, float], quality: int
) -> None:
    for number, frame in enumerate(frames):
        lon, lat = to_lonlat(site, frame.view.position[:2])[0]
        taken = FIRST_PHOTO + timedelta(seconds=2 * number)
        write_photo(
            folder / f"DJI_{number + 1:04d}.JPG",
            frame.rgb,
            (lon, lat),
            taken,
            rtk_tags(frame),
            quality,
        )


def write_true_boxes(path: Path, scene: Scene, frame: Frame) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_labels(path, scene.planting.fruit_label[frame.ids], frame.xyxy, frame.view.size)
