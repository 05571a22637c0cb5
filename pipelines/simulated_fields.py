"""Made-up blocks of fruit, and the ways in which people fly them. Rows run north, in metres."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import shapely
from scipy.ndimage import gaussian_filter
from shapely.affinity import rotate

BAND_M = 1.2  # the width of a row's fruit
BUSH_M = 1.2  # of row
BURST_M = 6.2, 6.5  # the ground seen at one station
STATIONS = 15
GPS_SIGMA_M, RTK_SIGMA_M = 1.5, 0.03


@dataclass(frozen=True)
class Field:
    """Each point is a bunch of fruit, which `shows` from above or is hidden."""

    width_m: float
    length_m: float
    rows_x: np.ndarray
    xy: np.ndarray
    shows: np.ndarray

    @property
    def outline(self) -> shapely.Geometry:
        return shapely.box(0, 0, self.width_m, self.length_m)


def grow(
    rng: np.random.Generator,
    rows: int = 20,
    length_m: float = 100,
    gradient: float | None = None,
    per_m2: float = 8,
    shown_share: float = 0.5,
    row_m: float | None = None,
    band_m: float = BAND_M,
) -> Field:
    """A block in which patches, rows and bushes differ in their crop, and bushes in what they hide.

    Its north end bears `gradient` times the mean more than its south end: by default, up to 1.
    """
    row_m = row_m or rng.uniform(2.7, 3.6)
    gradient = rng.uniform(-1, 1) if gradient is None else gradient
    shape = rows, round(length_m / BUSH_M)
    patches = gaussian_filter(rng.normal(size=shape), (6 / row_m, 6 / BUSH_M), mode="wrap")
    vigour = np.exp(
        0.15 * patches / patches.std() + rng.normal(0, 0.05, (rows, 1)) + rng.normal(0, 0.25, shape)
    )
    vigour *= 1 + gradient * np.linspace(-0.5, 0.5, shape[1])
    counts = rng.poisson(vigour / vigour.mean() * per_m2 * row_m * BUSH_M)
    bush = np.repeat(np.arange(counts.size), counts.ravel())
    row, along = np.divmod(bush, shape[1])
    rows_x = (np.arange(rows) + 0.5) * row_m
    # Fruit lies evenly across a row, or thins out towards an alley.
    roundness = rng.choice([1, 3]) if band_m < row_m else 1
    x = rows_x[row] + band_m * (rng.beta(roundness, roundness, len(bush)) - 0.5)
    y = (along + rng.random(len(bush))) * length_m / shape[1]
    shows = rng.random(len(bush)) < shown_share * rng.lognormal(0, 0.2, counts.size)[bush]
    return Field(rows * row_m, length_m, rows_x, np.column_stack([x, y]), shows)


@dataclass(frozen=True)
class Flown:
    """A field, and the ground photographed. The map is off by `shift`, and says by `sigma_m`."""

    field: Field
    frames: np.ndarray
    shift: tuple[float, float] = (0, 0)
    sigma_m: float = RTK_SIGMA_M

    def with_gps(self, rng: np.random.Generator, shift_m: float | None = None) -> "Flown":
        east, north = rng.normal(0, GPS_SIGMA_M, 2)
        scale = shift_m / np.hypot(east, north) if shift_m else 1
        return replace(self, shift=(east * scale, north * scale), sigma_m=GPS_SIGMA_M)


def bursts(field: Field, centres: np.ndarray, heading_deg: float = 0) -> Flown:
    half = np.array(BURST_M) / 2
    frames = shapely.box(*(centres - half).T, *(centres + half).T)
    return Flown(field, np.array([rotate(frame, heading_deg) for frame in frames]))


def spread_places(field: Field, rng: np.random.Generator, share: float = 1) -> np.ndarray:
    """A random place in each cell of a grid of 3 by 5, over the southern `share` of the field."""
    cells = np.indices((3, 5)).reshape(2, -1).T + rng.random((STATIONS, 2))
    return cells * (field.width_m / 3, share * field.length_m / 5)


def random_stations(rng: np.random.Generator, field: Field | None = None) -> Flown:
    field = field or grow(rng)
    places = rng.random((STATIONS, 2)) * (field.width_m, field.length_m)
    return bursts(field, places, rng.choice([0, rng.uniform(0, 90)]))


def spread_stations(rng: np.random.Generator) -> Flown:
    field = grow(rng)
    return bursts(field, spread_places(field, rng))


def stations_on_rows(rng: np.random.Generator, row_m: float | None = None) -> Flown:
    field = grow(rng, row_m=row_m)
    places = spread_places(field, rng)
    places[:, 0] = field.rows_x[np.abs(places[:, :1] - field.rows_x).argmin(axis=1)]
    return bursts(field, places + rng.normal(0, 0.1, places.shape))


def line_down_a_row(rng: np.random.Generator) -> Flown:
    field = grow(rng, rows=7)
    x, half_m = field.rows_x[3], BURST_M[0] / 2
    return Flown(field, np.array([shapely.box(x - half_m, 0, x + half_m, field.length_m)]))


def stations_in_two_thirds(rng: np.random.Generator) -> Flown:
    field = grow(rng, gradient=rng.choice([-1.5, 1.5]))
    return bursts(field, spread_places(field, rng, share=2 / 3))


def whole(field: Field, margin_m: float = 2, share: float = 1) -> Flown:
    ground = shapely.box(0, 0, field.width_m, share * field.length_m)
    return Flown(field, np.array([ground.buffer(margin_m, join_style="mitre")]))


def most_of_a_slope(rng: np.random.Generator) -> Flown:
    return whole(grow(rng, 8, 60, gradient=rng.choice([-1.5, 1.5])), margin_m=0, share=0.86)


def narrow(rng: np.random.Generator) -> Field:
    return grow(rng, rows=5, length_m=50, row_m=3)


Way = Callable[[np.random.Generator], Flown]
# Those that must always get a tonnage, and those that may be refused one.
SOUND_WAYS: dict[str, Way] = {
    "Random stations": random_stations,
    "Spread stations": spread_stations,
    "Random stations, consumer GPS": lambda rng: random_stations(rng).with_gps(rng),
    "Random stations, no rows": lambda rng: random_stations(rng, grow(rng, row_m=3, band_m=3)),
    "Whole flight": lambda rng: whole(grow(rng, 8, 60)),
    "Whole flight, thin crop": lambda rng: whole(grow(rng, 8, 60, per_m2=2, shown_share=0.15)),
    "15 m block, 2.7 m shift, wide margin": lambda rng: whole(narrow(rng), 8).with_gps(rng, 2.7),
    "15 m block, 2.7 m shift, no margin": lambda rng: whole(narrow(rng), 0).with_gps(rng, 2.7),
}
DOUBTFUL_WAYS: dict[str, Way] = {
    "Stations centred on rows": stations_on_rows,
    "Stations centred on rows 4 m apart": lambda rng: stations_on_rows(rng, 4),
    "One line down a row": line_down_a_row,
    "Stations in two thirds of a slope": stations_in_two_thirds,
    "86% of a slope": most_of_a_slope,
}
WAYS = SOUND_WAYS | DOUBTFUL_WAYS
