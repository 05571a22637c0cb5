"""What is believed of a photo before registration, and what is known after."""

from dataclasses import dataclass

import numpy as np
import shapely

from agricount.crops import Crop
from agricount.geometry.camera import Camera

SURVEY_GRADE_M = 0.15
TALLEST = 2.2  # the highest fruit, over the typical height


@dataclass(frozen=True, eq=False)
class Shot:
    """The camera as its tags have it. Its z is measured from any level that the flight shares."""

    camera: Camera
    sigma_xy_m: float
    sigma_z_m: float
    tilt_sigma: float  # radians
    has_attitude: bool
    has_heading: bool
    height_m: float | None  # above the ground
    height_sigma_m: float

    @property
    def survey_grade(self) -> bool:
        return self.sigma_xy_m <= SURVEY_GRADE_M


@dataclass(frozen=True)
class ControlPoint:
    """A surveyed mark, and its pixel in each shot that shows it."""

    name: str
    xy: tuple[float, float]
    pixels: dict[int, tuple[float, float]]


@dataclass(frozen=True)
class Canopy:
    """What a crop's profile says of its plants. A `closed` canopy hides the ground."""

    fruit_height_m: float
    closed: bool = False

    @classmethod
    def of(cls, crop: Crop) -> "Canopy":
        return cls(crop.fruit_height_m, crop.closed_canopy)


@dataclass(frozen=True)
class Relief:
    """Heights under a photo. All fruit is taken to lie from `low_z` to `high_z`."""

    ground_z: float
    fruit_z: float
    low_z: float
    high_z: float

    @classmethod
    def assumed(cls, ground_z: float, canopy: Canopy) -> "Relief":
        height_m = canopy.fruit_height_m
        return cls(ground_z, ground_z + height_m, ground_z, ground_z + TALLEST * height_m)

    @classmethod
    def measured(cls, ties: np.ndarray, camera: Camera, canopy: Canopy) -> "Relief":
        """From the (n, 3) tie points that a camera sees."""
        height_m, distance = canopy.fruit_height_m, camera.position[2] - np.median(ties[:, 2])
        offsets = (ties[:, :2] - camera.position[:2]) / distance
        rise = offsets @ _floor_slope(offsets, ties[:, 2] / distance) * distance
        levelled, margin = ties[:, 2] - rise, 0.03 * distance
        floor = np.percentile(levelled, 4)
        raised = levelled[levelled > floor + 0.5 * height_m]
        if len(raised) >= max(5, 0.05 * len(ties)):
            ground, fruit, top = (
                floor,
                np.median(raised),
                np.percentile(raised, 95) + 0.2 * height_m,
            )
        elif canopy.closed:
            fruit = np.median(levelled)
            ground, top = fruit - height_m, fruit + height_m
        else:  # leaves often fail to match where the ground between the rows does
            ground, fruit, top = floor, floor + height_m, floor + TALLEST * height_m
        high = min(top + rise.max() + margin, max(camera.position[2] - 0.4 * distance, fruit))
        return cls(*map(float, (ground, fruit, floor + rise.min() - margin, high)))


def _floor_slope(xy: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The slope of the plane under most of the points: a quantile regression."""
    terms, plane = np.insert(xy, 2, 1, axis=1), np.array([0, 0, np.percentile(z, 15)])
    for _ in range(10):
        above = z - terms @ plane
        weighted = terms.T * np.where(above > 0, 0.15, 0.85) / (abs(above) + 0.005)
        plane = np.linalg.solve(weighted @ terms + np.diag([1, 1, 0]) * len(z) * 0.02, weighted @ z)
    return plane[:2]


@dataclass(frozen=True, eq=False)
class Pose:
    """A registered photo. Photos of one `group` are tied to each other by matches."""

    camera: Camera
    relief: Relief
    scale_sigma: float  # of lengths on the map, as a share
    ties: int = 0
    residual_mrad: float = 0.0  # the median miss of its tie points
    sway_mrad: float = 0.0  # how far from its ray a moving plant may be found
    group: int = 0
    group_size: int = 1

    @property
    def matched(self) -> bool:
        return self.group_size > 1

    @property
    def distance_m(self) -> float:
        return float(self.camera.position[2] - self.relief.fruit_z)

    @property
    def gsd_mm(self) -> float:
        """Millimetres per pixel at the fruit, in the middle of the frame."""
        return self.camera.gsd_m(self.relief.fruit_z) * 1000

    @property
    def footprint(self) -> shapely.Polygon:
        """The ground that the photo frames, at the typical height of the fruit."""
        return self.camera.footprint(self.relief.fruit_z)
