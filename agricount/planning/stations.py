"""Where to photograph a block: a random sample of stations, and a burst of photos at each."""

from dataclasses import dataclass, field, replace

import numpy as np
import shapely

from agricount.planning.shooting import SHORTEST_LEG_M, Shooting

BURST_PHOTOS = 5  # a longer burst gives GPS a longer base from which to find the scale
CANDIDATES_EACH = 64
MARGIN = 0.45  # of the photo's short side
FARTHEST_SHIFT = 1.5  # in margins, from a station to its burst: enough for a square corner
HAIR_M = 0.001
# From the rows' heading. A frame at a slant to the rows holds nearly the same length of row
# wherever it falls, so stations differ less.
BURST_TURNS_DEG = 45, 135, 0, 90, 22.5, 67.5, 112.5, 157.5


@dataclass(frozen=True, eq=False)
class Station:
    """Photos that are taken low, one after another. Positions are metres on the plan's map."""

    block: str
    number: int  # from 1 in its block
    xy: np.ndarray
    photos: np.ndarray  # (n, 2), in the order flown
    heading_deg: float  # clockwise from the map's north
    is_stretch: bool = False  # of a line that covers the block, and not a burst
    continues: bool = False  # a stretch that the drone may reach low from the one before
    ground_m: np.ndarray = field(default_factory=lambda: np.zeros(1))  # above the take-off point

    def reversed(self) -> "Station":
        """The same photos, flown backwards."""
        return replace(self, photos=self.photos[::-1], ground_m=self.ground_m[::-1])

    def footprint(self, shooting: Shooting) -> shapely.Polygon:
        """The ground that its photos show."""
        return footprint_of(self.photos, self.heading_deg, shooting)


def footprint_of(photos: np.ndarray, heading_deg: float, shooting: Shooting) -> shapely.Polygon:
    """The ground that is shown from the first of (n, 2) photos in a line to the last."""
    ahead, right = direction(heading_deg), direction(heading_deg + 90)
    axes = np.array([ahead * shooting.along_m, right * shooting.across_m]) / 2
    corners = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]) @ axes
    return shapely.multipoints((photos[[0, -1], None] + corners).reshape(-1, 2)).convex_hull


def burst_m2(shooting: Shooting) -> float:
    """The ground that a whole burst shows."""
    return shooting.across_m * (shooting.along_m + (BURST_PHOTOS - 1) * shooting.step_m)


def direction(heading_deg: float | np.ndarray) -> np.ndarray:
    """East and north of one metre along a heading, in the last axis."""
    radians = np.radians(heading_deg)
    return np.stack([np.sin(radians), np.cos(radians)], axis=-1)


def long_side_heading(block: shapely.Geometry) -> float:
    """The heading of the long side of the smallest rectangle round a block, from 0 to 180."""
    sides = np.diff(shapely.get_coordinates(block.oriented_envelope)[:3], axis=0)
    east, north = sides[np.linalg.norm(sides, axis=1).argmax()]
    return float(np.degrees(np.arctan2(east, north)) % 180)


def sample_block(
    name: str,
    block: shapely.Geometry,
    count: int,
    shooting: Shooting,
    rng: np.random.Generator,
    rows_deg: float | None = None,
) -> list[Station]:
    """`count` stations that are spread over the block, each with its burst.

    Without their heading, the rows are taken to run along the block's long side.
    """
    rows_deg = long_side_heading(block) if rows_deg is None else rows_deg
    headings = rows_deg + np.array(BURST_TURNS_DEG)
    rooms = _rooms(block, shooting.margin_m(MARGIN))
    return [
        Station(name, number, xy, *_place_burst(rooms, xy, headings, shooting.step_m))
        for number, xy in enumerate(spread_points(block, count, rng), 1)
    ]


def spread_points(block: shapely.Geometry, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, 2) random points, one from each of `count` compact parts of about equal area.

    Every candidate is uniform over the block, and has the same chance of being the one drawn from
    its part. So every spot in the block has exactly the same chance, whatever the block's shape.
    """
    parts = _equal_parts(_uniform_points(block, count * CANDIDATES_EACH, rng))
    return np.array([part[rng.integers(CANDIDATES_EACH)] for part in parts])


def _uniform_points(block: shapely.Geometry, count: int, rng: np.random.Generator) -> np.ndarray:
    """Drawn from the block's triangles, which wastes no draw on a thin or scattered block."""
    triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(block))
    areas = shapely.area(triangles)
    corners = shapely.get_coordinates(triangles).reshape(-1, 4, 2)[:, :3]
    chosen = corners[rng.choice(len(areas), count, p=areas / areas.sum())]
    return np.einsum("nc,ncx->nx", rng.dirichlet(np.ones(3), count), chosen)


def _equal_parts(points: np.ndarray) -> list[np.ndarray]:
    """Cuts the points across their longest extent, until each part has CANDIDATES_EACH."""
    parts = len(points) // CANDIDATES_EACH
    if parts == 1:
        return [points]
    centred = points - points.mean(axis=0)
    longest_axis = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -1]
    ordered, cut = points[np.argsort(centred @ longest_axis)], parts // 2 * CANDIDATES_EACH
    return _equal_parts(ordered[:cut]) + _equal_parts(ordered[cut:])


def _rooms(block: shapely.Geometry, margin_m: float) -> list[tuple[shapely.Geometry, float]]:
    """Where the drone may fly low, and the margin that each place keeps, safest first.

    Hedges, poles and sheds stand along a block's outline and in its holes. The smaller margins
    are for the parts of a block that are too narrow for the whole one.
    """
    rooms = [(block.buffer(-m, quad_segs=4), m) for m in (margin_m, margin_m / 2, margin_m / 4)]
    rooms = [(room, m) for room, m in [*rooms, (block, 0.0)] if not room.is_empty]
    shapely.prepare([room for room, _ in rooms])
    return rooms


def _place_burst(
    rooms: list[tuple[shapely.Geometry, float]], xy: np.ndarray, headings: np.ndarray, step_m: float
) -> tuple[np.ndarray, float]:
    """The photos and heading of a station's burst. One at the edge is shot from just inside."""
    for room, margin_m in rooms:
        if shapely.intersects_xy(room, *xy):
            break
        way_in = shapely.shortest_line(shapely.Point(xy), room)
        if way_in.length <= FARTHEST_SHIFT * margin_m:
            nearest = shapely.get_coordinates(way_in)[1]
            xy = nearest + (nearest - xy) / way_in.length * HAIR_M
            break
    return _fit_burst(room, xy, headings, step_m)


def _fit_burst(
    room: shapely.Geometry, xy: np.ndarray, headings: np.ndarray, step_m: float
) -> tuple[np.ndarray, float]:
    """The photos and heading of a burst through `xy` that stays in the room.

    To fit, the burst first turns, then slides along itself, and only then shrinks.
    """
    ahead = direction(headings)
    sizes = [(BURST_PHOTOS, step_m), *((n, SHORTEST_LEG_M) for n in range(BURST_PHOTOS, 1, -1))]
    for photos, spacing_m in sizes:
        for at_station in sorted(range(photos), key=lambda photo: abs(photo - (photos - 1) / 2)):
            offsets_m = (np.arange(photos) - at_station) * spacing_m
            bursts = xy + ahead[:, None] * offsets_m[:, None]
            fits = shapely.covers(room, shapely.linestrings(bursts))
            if fits.any():
                return bursts[fits.argmax()], float(headings[fits.argmax()] % 360)
    return xy[None], float(headings[0] % 360)
