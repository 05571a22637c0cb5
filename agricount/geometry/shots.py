"""What is believed of a photo before registration, and what is known after."""

import math
from collections.abc import Iterable
from dataclasses import astuple, dataclass

import numpy as np
import shapely

from agricount.crops import Crop
from agricount.geometry.camera import Camera

SURVEY_GRADE_M = 0.15
BAROMETER_SIGMA_M = 0.4
MIN_HEIGHT_M = 1.0
TALLEST = 2.2  # the highest fruit, over the typical height
FLOOR_PERCENTILE, TOP_PERCENTILE = 4, 95  # of the ties' heights, which have some strays
FLOOR_QUANTILE = 0.15  # the share of the ties that the plane of the ground leaves below it
FEWEST_ON_PLANTS, LEAST_SHARE_ON_PLANTS = 5, 0.05
HEADROOM = 0.2  # of the fruit's typical height, above the highest ties
MARGIN, NEAREST = 0.03, 0.4  # of the distance from the camera


@dataclass(frozen=True, eq=False)
class Shot:
    """The camera as its tags have it. Its z is measured from any level that the flight shares."""

    camera: Camera
    sigma_xy_m: float
    sigma_z_m: float
    tilt_sigma: float  # radians
    has_attitude: bool
    has_heading: bool
    stated_height_m: float | None  # by the user; or above the take-off point, and then of any sign
    height_sigma_m: float
    sortie: int = 0  # photos from one take-off share it

    @property
    def height_m(self) -> float | None:
        """The stated height, if it can be a height above the ground."""
        stated_m = self.stated_height_m
        return stated_m if stated_m is not None and stated_m > MIN_HEIGHT_M else None

    @property
    def has_steady_z(self) -> bool:
        """Whether its z is from RTK or a barometer, and so shows a climb of a metre."""
        return self.sigma_z_m <= BAROMETER_SIGMA_M

    @property
    def survey_grade(self) -> bool:
        return self.sigma_xy_m <= SURVEY_GRADE_M


def widest_view_share(shots: Iterable[Shot]) -> float:
    """The `Lens.view_share` by which angular tolerances between these shots shrink."""
    return max(shot.camera.lens.view_share for shot in shots)


@dataclass(frozen=True)
class ControlPoint:
    """A surveyed point on the ground, and its pixel in each shot that shows it."""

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
        """The relief of plants as the crop's profile has them, on level ground."""
        height_m = canopy.fruit_height_m
        return cls(ground_z, ground_z + height_m, ground_z, ground_z + TALLEST * height_m)

    @classmethod
    def measured(cls, ties: np.ndarray, camera: Camera, canopy: Canopy) -> "Relief":
        """The relief of the (n, 3) tie points that a camera sees."""
        camera_z = camera.position[2]
        distance_m = camera_z - np.median(ties[:, 2])
        offsets = (ties[:, :2] - camera.position[:2]) / distance_m
        rise = offsets @ floor_slope(offsets, ties[:, 2] / distance_m) * distance_m
        levelled = ties[:, 2] - rise
        floor_z = np.percentile(levelled, FLOOR_PERCENTILE)
        ground_z, fruit_z, top_z = _levels(levelled, floor_z, canopy)
        margin_m = MARGIN * distance_m * camera.lens.view_share
        ceiling_z = max(camera_z - NEAREST * distance_m, fruit_z)
        low_z, high_z = floor_z + rise.min() - margin_m, top_z + rise.max() + margin_m
        return cls(float(ground_z), float(fruit_z), float(low_z), float(min(high_z, ceiling_z)))

    def rescaled(self, factor: float, shift_m: float, canopy: Canopy) -> "Relief":
        """Each height times `factor`, plus `shift_m`. A fruit's height that was assumed stays."""
        ground_z, fruit_z, low_z, high_z = (float(z * factor + shift_m) for z in astuple(self))
        if math.isclose(self.fruit_z - self.ground_z, canopy.fruit_height_m):
            if canopy.closed:
                ground_z = fruit_z - canopy.fruit_height_m
            else:
                fruit_z = ground_z + canopy.fruit_height_m
        return Relief(ground_z, fruit_z, low_z, max(high_z, fruit_z))


def _levels(z: np.ndarray, floor_z: float, canopy: Canopy) -> tuple[float, float, float]:
    """The heights of the ground, the typical fruit and the highest, from ties on level ground."""
    height_m = canopy.fruit_height_m
    on_plants = z[z > floor_z + height_m / 2]
    if len(on_plants) >= max(FEWEST_ON_PLANTS, LEAST_SHARE_ON_PLANTS * len(z)):
        top_z = np.percentile(on_plants, TOP_PERCENTILE) + HEADROOM * height_m
        return floor_z, np.median(on_plants), top_z
    if canopy.closed:
        fruit_z = np.median(z)
        return fruit_z - height_m, fruit_z, fruit_z + height_m
    # Leaves often fail to match where the ground between the rows does.
    return floor_z, floor_z + height_m, floor_z + TALLEST * height_m


def floor_slope(xy: np.ndarray, z: np.ndarray, stiffness: float = 0.02) -> np.ndarray:
    """The slope east and north of the plane under most of the points: a quantile regression.

    Coordinates are shares of the distance from the camera. `stiffness` pulls the slope to zero.
    """
    terms = np.insert(xy, 2, 1, axis=1)
    plane = np.array([0, 0, np.quantile(z, FLOOR_QUANTILE)])
    ridge = np.diag([1, 1, 0]) * len(z) * stiffness
    for _ in range(10):
        above = z - terms @ plane
        weights = np.where(above > 0, FLOOR_QUANTILE, 1 - FLOOR_QUANTILE) / (abs(above) + 0.005)
        plane = np.linalg.solve(terms.T * weights @ terms + ridge, terms.T * weights @ z)
    return plane[:2]


@dataclass(frozen=True, eq=False)
class Pose:
    """A registered photo. Photos of one `group` are tied to each other by matches."""

    camera: Camera
    relief: Relief
    scale_sigma: float  # of lengths on the map, as a share
    ties: int = 0
    residual_mrad: float = 0.0  # the median residual of its tie points
    sway_mrad: float = 0.0  # how far from its ray a moving plant may be found
    group: int = 0
    group_size: int = 1
    own_scale_sigma: float = 0.0  # the part of scale_sigma that other groups do not share
    position_sigma_m: float | None = None  # of its ground, east or north; format 1 lacks it

    @property
    def matched(self) -> bool:
        return self.group_size > 1

    @property
    def height_m(self) -> float:
        """From the camera down to the ground."""
        return float(self.camera.position[2] - self.relief.ground_z)

    @property
    def distance_m(self) -> float:
        """From the camera down to the fruit."""
        return float(self.camera.position[2] - self.relief.fruit_z)

    @property
    def gsd_mm(self) -> float:
        """Millimetres per pixel at the fruit, in the middle of the frame."""
        return self.camera.gsd_m(self.relief.fruit_z) * 1000

    @property
    def footprint(self) -> shapely.Polygon:
        """The ground that the photo frames, at the typical height of the fruit."""
        return self.camera.footprint(self.relief.fruit_z)
