"""Whole coverage of a block: parallel lines, cut into stretches that missions can share."""

import math
from collections.abc import Iterator

import numpy as np
import shapely

from agricount.planning.shooting import SHORTEST_LEG_M, Shooting
from agricount.planning.stations import HAIR_M, Station, direction, footprint_of

SIDE_OVERLAP = 0.5
STRETCH_PHOTOS = 12  # a mission may end after any stretch
MARGIN = 0.3  # of the photo's short side: with more, lines would miss slanting edges
LONGEST_TURN = 2.0  # in line spacings: the drone climbs to reach a line that is farther off
LEAST_GAP = 0.02  # of a photo's area: a smaller gap in the coverage gets no line of its own


def line_spacing_m(shooting: Shooting) -> float:
    """The most that neighbouring lines lie apart."""
    return (1 - SIDE_OVERLAP) * shooting.across_m


def longest_turn_m(shooting: Shooting) -> float:
    """The longest way from one line to the next that is flown low."""
    return LONGEST_TURN * line_spacing_m(shooting)


def photos_to_cover(area_m2: float, shooting: Shooting) -> float:
    """About how many photos whole coverage takes."""
    return area_m2 / (shooting.step_m * line_spacing_m(shooting))


def cover_block(
    name: str, block: shapely.Geometry, shooting: Shooting, heading_deg: float, start: np.ndarray
) -> list[Station]:
    """Stretches of line along a heading, in the order flown from `start`."""
    rooms = [_room(part, shooting.margin_m(MARGIN)) for part in shapely.get_parts(block)]
    lines = np.concatenate(
        [
            _lines(part, room, heading_deg, shooting)
            for part, room in zip(shapely.get_parts(block), rooms, strict=True)
        ]
    )
    # A turn may cut a little into the margin, as it must round the inside of a corner.
    turning_room = shapely.union_all(rooms).buffer(shooting.margin_m(MARGIN) / 4) & block
    shapely.prepare(turning_room)
    stretches: list[Station] = []
    for first, last in _back_and_forth(lines, start):
        length_m = math.dist(first, last)
        steps = min(math.ceil(length_m / shooting.step_m), int(length_m / SHORTEST_LEG_M))
        photos = np.linspace(first, last, steps + 1)
        continues = bool(stretches) and _turns_low(turning_room, stretches[-1], first, shooting)
        for part in np.array_split(photos, math.ceil(len(photos) / STRETCH_PHOTOS)):
            number, middle = len(stretches) + 1, part[len(part) // 2]
            stretches.append(Station(name, number, middle, part, heading_deg, True, continues))
            continues = True
    return stretches


def _room(part: shapely.Polygon, margin_m: float) -> shapely.Geometry:
    """Where the drone may fly low. A strip that is too narrow for the margin gets a smaller one."""
    while (room := part.buffer(-margin_m, quad_segs=4)).is_empty and margin_m > HAIR_M:
        margin_m /= 2
    return part if room.is_empty else room


def _lines(
    part: shapely.Polygon, room: shapely.Geometry, heading_deg: float, shooting: Shooting
) -> np.ndarray:
    """The (n, 2, 2) ends of the pieces of line, within `room`, whose photos cover `part`."""
    ahead, right = direction(heading_deg), direction(heading_deg + 90)
    corners, spacing_m = shapely.get_coordinates(room), line_spacing_m(shooting)
    along, across = corners @ ahead, corners @ right
    ends = np.outer([along.min() - 1, along.max() + 1], ahead)

    def pieces(offsets: np.ndarray, within: shapely.Geometry) -> np.ndarray:
        lines = shapely.linestrings(offsets[:, None, None] * right + ends)
        parts = shapely.get_parts(shapely.intersection(lines, within))
        parts = parts[shapely.length(parts) > 0]
        tips = np.column_stack([shapely.get_point(parts, end) for end in (0, -1)])
        return shapely.get_coordinates(tips.ravel()).reshape(-1, 2, 2)

    # The outer lines lie a little inside the room, where they meet no edge at a glancing angle.
    inset_m = min(spacing_m / 4, np.ptp(across) / 2)
    low, high = across.min() + inset_m, across.max() - inset_m
    offsets = np.linspace(low, high, math.ceil(round((high - low) / spacing_m, 6)) + 1)
    lines = pieces(offsets, room)
    # Short lines between and beside these fill the gaps at corners and along slanting edges.
    swaths = [footprint_of(line, heading_deg, shooting) for line in lines]
    gaps = shapely.get_parts(part.difference(shapely.union_all(swaths)))
    gaps = gaps[shapely.area(gaps) > LEAST_GAP * shooting.photo_m2]
    near_gaps = room & shapely.multipolygons(gaps).buffer(spacing_m, quad_segs=2)
    outermost = across.min() + inset_m / 8, across.max() - inset_m / 8
    between = np.append((offsets[1:] + offsets[:-1]) / 2, outermost)
    return np.concatenate([lines, pieces(between, near_gaps)])


def _back_and_forth(lines: np.ndarray, start: np.ndarray) -> Iterator[np.ndarray]:
    """The lines' ends in flying order: from an outer line, always on to the nearest end."""
    left = np.ones(len(lines), bool)
    choices = np.isin(np.arange(len(lines)), [0, len(lines) - 1])
    while left.any():
        gaps = np.where(choices[:, None], np.linalg.norm(lines - start, axis=2), np.inf)
        line, end = np.unravel_index(gaps.argmin(), gaps.shape)
        left[line], start = False, lines[line, 1 - end]
        choices = left
        yield lines[line, [end, 1 - end]]


def _turns_low(room: shapely.Geometry, before: Station, to: np.ndarray, shooting: Shooting) -> bool:
    """Whether the way to the next line is short, and clear of the block's edges."""
    turn = shapely.LineString([before.photos[-1], to])
    is_short = SHORTEST_LEG_M <= turn.length <= longest_turn_m(shooting)
    return bool(is_short and room.covers(turn))
