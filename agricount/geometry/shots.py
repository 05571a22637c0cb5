"""What is believed of a photo before registration, and what is known after."""

import json
from dataclasses import asdict, dataclass
from functools import lru_cache

import numpy as np

from agricount.geometry.camera import Camera, Lens

SURVEY_GRADE_M = 0.15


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
class Relief:
    """Heights under a photo. All fruit is taken to lie from `low_z` to `high_z`."""

    ground_z: float
    fruit_z: float
    low_z: float
    high_z: float

    @classmethod
    def assumed(cls, ground_z: float, fruit_height_m: float) -> "Relief":
        return cls(ground_z, ground_z + fruit_height_m, ground_z, ground_z + 2 * fruit_height_m)

    @classmethod
    def measured(cls, ties: np.ndarray, camera: Camera, fruit_height_m: float) -> "Relief":
        """From the (n, 3) tie points that a camera sees."""
        distance = camera.position[2] - np.median(ties[:, 2])
        low, high = np.percentile(ties[:, 2], [2, 98])
        offsets = (ties[:, :2] - camera.position[:2]) / distance
        levelled = ties[:, 2] - offsets @ _floor_slope(offsets, ties[:, 2] / distance) * distance
        bottom, top = np.percentile(levelled, [4, 97])
        fruit = float(np.median(levelled[levelled >= (bottom + top) / 2]))
        closed_canopy = fruit - bottom < 0.5 * fruit_height_m
        ground = fruit - fruit_height_m if closed_canopy else bottom
        margin = 0.03 * distance
        ceiling = camera.position[2] - 0.4 * distance
        high = min(max(high + margin, bottom + 1.6 * fruit_height_m), max(ceiling, fruit))
        return cls(float(ground), fruit, float(low - margin), float(high))


def _floor_slope(xy: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The slope of the plane under most of the points: a quantile regression."""
    terms, plane = np.insert(xy, 2, 1, axis=1), np.array([0, 0, np.percentile(z, 15)])
    for _ in range(10):
        above = z - terms @ plane
        weighted = terms.T * np.where(above > 0, 0.15, 0.85) / (abs(above) + 0.005)
        plane = np.linalg.solve(weighted @ terms + np.diag([1, 1, 0]) * len(z) * 0.02, weighted @ z)
    return plane[:2]


@dataclass(frozen=True, eq=False)
class Placed:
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

    def to_json(self) -> str:
        return json.dumps(asdict(self), default=np.ndarray.tolist)

    @classmethod
    def from_json(cls, text: str) -> "Placed":
        values = json.loads(text)
        stored = values["camera"]
        lens = {k: tuple(v) if isinstance(v, list) else v for k, v in stored["lens"].items()}
        camera = Camera(
            _shared(Lens(**lens)), np.array(stored["position"]), np.array(stored["rotation"])
        )
        return cls(**values | {"camera": camera, "relief": Relief(**values["relief"])})


@lru_cache(64)
def _shared(lens: Lens) -> Lens:
    """One object for equal lenses, so that its rim is worked out once."""
    return lens
