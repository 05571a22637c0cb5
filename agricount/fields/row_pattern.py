"""Tells whether points lie in rows, and if so which way the rows run and how far apart they are.

Rows show in the points' spectrum as waves that are far stronger in one direction than in the
others. Random plants, clumps and patchy ground are alike in every direction. No size is assumed:
the spectrum is taken in windows that halve, from the whole field down to a few points.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely
from scipy import fft, ndimage, special

WINDOWS = 12  # at most, of each size
WINDOW_CELLS = 64
FEWEST_POINTS = 12  # in a window
CYCLES = 6 * 2 ** (np.arange(8) / 8)  # waves across a window: one octave, so that sizes join up
ANGLES = np.radians(np.arange(0, 180, 2))  # of a wave, anticlockwise from east
MAX_OCTAVES = 12
FALSE_ALARM = 2e-7  # the chance that one wave in a rowless field stands out enough
LEAST_STRENGTH = 0.2  # the edges of a rowless planting make waves nearly this strong
STRONG_SHARE = 0.6  # of the strongest wave: weaker ones are not the rows' own
MOST_HARMONICS = 5.5  # the longest wave over the shortest, which also bounds the work of tracing


@dataclass(frozen=True)
class RowPattern:
    """How a planting repeats. In beds, `period_m` may be the bed's spacing or the rows'."""

    heading: float  # of the rows, in radians anticlockwise from east
    period_m: float  # the longest strong wave across the rows
    finest_m: float  # the shortest, which is about six times a row's standard deviation
    is_exact: bool = False  # whether `heading` is known better than one patch could show it


def find_pattern(
    xy: np.ndarray, patch: np.ndarray, patches: np.ndarray, other_than: RowPattern | None = None
) -> RowPattern | None:
    """The pattern of (n, 2) points, or None if they are not in rows.

    `patches` are the separate polygons of ground seen, and `patch` is each point's index in them.
    With `other_than`, rows that run roughly as that pattern's do are passed over.
    """
    octaves = list(_octaves(xy, patch, patches)) if len(xy) >= FEWEST_POINTS else []
    if not octaves:
        return None
    periods, power, needed = (np.concatenate(part) for part in zip(*octaves, strict=True))
    usual = ndimage.uniform_filter1d(np.median(power, axis=1), 3, mode="nearest")[:, None]
    strength = np.sqrt((power - usual).clip(0))
    is_peak = power == ndimage.maximum_filter(power, (5, 9), mode=("nearest", "wrap"))
    is_peak &= strength > LEAST_STRENGTH
    if other_than:
        is_peak &= np.abs(np.cos(ANGLES - other_than.heading)) > 0.5
    stands_out = is_peak & (power > needed[:, None] * usual)
    if not stands_out.any():
        return None
    # Far smaller windows hold one cluster of fruit, whose waves are strong by chance.
    clearest_m = periods[np.where(stands_out, strength, 0).max(axis=1).argmax()]
    is_peak &= (np.abs(np.log(periods / clearest_m)) < np.log(MOST_HARMONICS))[:, None]

    # Evenly set plants line up in several directions. Along the rows they stand closest, so
    # the waves across the rows, harmonics included, have the most power.
    peak_power = np.where(is_peak, strength**2, 0)
    nearby = ndimage.maximum_filter1d(peak_power, 7, axis=1, mode="wrap")
    preference = (periods[:, None] / periods[0]) ** 0.1  # settles a tie for the wider spacing
    angle = np.where(stands_out.any(axis=0), (nearby * preference).sum(axis=0), 0).argmax()
    strong = periods[nearby[:, angle] >= STRONG_SHARE**2 * nearby[:, angle].max()]
    finest_m = max(strong.min(), strong.max() / MOST_HARMONICS)
    return RowPattern(float(ANGLES[angle] + np.pi / 2), float(strong.max()), float(finest_m))


def _octaves(
    xy: np.ndarray, patch: np.ndarray, patches: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each size of window: the periods, the (periods, angles) power, and how many times the
    usual power a wave needs to stand out."""
    shapely.prepare(patches)
    anchors = np.random.default_rng(0).integers(len(xy), size=2 * WINDOWS)
    inside = [xy[patch == patch[anchor]] for anchor in anchors]
    # The first window is so large that its longest wave crosses the points twice.
    side = CYCLES[0] / 2 * max(np.ptp(points, axis=0).max() for points in inside)
    for _ in range(MAX_OCTAVES if side > 0 else 0):
        chosen: list[int] = []
        powers = []
        for number, anchor in enumerate(anchors):
            if len(chosen) == WINDOWS or _overlaps(anchor, chosen, xy, patch, side):
                continue
            inside[number] = _within(inside[number], xy[anchor], side)
            if len(inside[number]) >= FEWEST_POINTS:
                chosen.append(anchor)
                powers.append(_power(inside[number], xy[anchor], side, patches[patch[anchor]]))
        if len(powers) == 0:
            return
        spectra, weights = zip(*powers, strict=True)
        count = sum(weights) ** 2 / np.square(weights).sum()
        # By chance, a mean of `count` spectra follows a gamma distribution.
        needed = special.gammainccinv(count, FALSE_ALARM) / special.gammainccinv(count, 0.5)
        mean = np.average(spectra, axis=0, weights=weights)
        yield side / CYCLES, _in_polar(mean), np.full(len(CYCLES), needed)
        side /= 2


def _overlaps(
    anchor: int, chosen: list[int], xy: np.ndarray, patch: np.ndarray, side: float
) -> bool:
    """Whether a window would mostly repeat one of those chosen."""
    near = np.abs(xy[chosen] - xy[anchor]).max(axis=1) < side / 2
    return bool((near & (patch[chosen] == patch[anchor])).any())


def _within(points: np.ndarray, centre: np.ndarray, side: float) -> np.ndarray:
    east, north = np.abs(points - centre).T
    return points[(east < side / 2) & (north < side / 2)]


def _power(
    points: np.ndarray, centre: np.ndarray, side: float, ground: shapely.Geometry
) -> tuple[np.ndarray, float]:
    """One window's power spectrum, which is 1 for points on perfect lines, and its weight."""
    column, row = (((points - centre) / side + 0.5) * WINDOW_CELLS).astype(int).T
    counts = np.bincount(row * WINDOW_CELLS + column, minlength=WINDOW_CELLS**2)
    counts = counts.reshape(WINDOW_CELLS, WINDOW_CELLS)
    steps = ((np.arange(WINDOW_CELLS) + 0.5) / WINDOW_CELLS - 0.5) * side
    seen = shapely.intersects_xy(ground, centre[0] + steps, centre[1] + steps[:, None])
    taper = np.outer(*[np.cos(np.pi * steps / side)] * 2)
    found, even = counts * taper, (seen | (counts > 0)) * taper
    # Taking away an even spread leaves out the waves that the shape of the ground makes.
    uneven = (found / found.sum() - even / even.sum()).astype("f4")
    spectrum = fft.fft2(uneven, (2 * WINDOW_CELLS, 2 * WINDOW_CELLS))
    return np.abs(spectrum) ** 2, float(found.sum())


def _in_polar(spectrum: np.ndarray) -> np.ndarray:
    places = 2 * CYCLES[:, None] * np.array([np.sin(ANGLES), np.cos(ANGLES)])[:, None]
    return ndimage.map_coordinates(spectrum, places, order=1, mode="grid-wrap")
