"""Traces the rows through one unbroken patch of ground.

Neighbouring rows bend together. So the patch is cut into strips across the rows, and each strip is
slid sideways until it matches those before it. That straightens the rows, whatever their spacing,
and carries each over its gaps. The rows are then the peaks of the points' profile.

Here `along` and `across` are metres in a frame that is turned to the rows.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, signal

from agricount.fields.row_pattern import RowPattern

BINS_PER_WAVE = 16  # of the finest wave
BLUR_BINS = 2.2
STRIP_PERIODS = 1.5
POINTS_PER_STRIP = 3  # in each row; where fruit is thinner, strips are longer
FEWEST_STRIPS = 4  # shorter rows are taken to be straight
POOLED_PERIODS = 9  # the rows in this width slide together
STEERING = 0.6  # the share of a strip's slide that goes into the rows' direction
MAX_TURN_DEG = 30  # of a patch's rows from the block's
WEAK_SHARE = 0.3  # of a usual row's fruit; a weaker peak must prove that it is a row


@dataclass(frozen=True)
class Trace:
    """A patch's rows, from left to right as one looks along `heading`."""

    xy: np.ndarray  # the points that were traced
    heading: float
    paths: np.ndarray  # (rows, vertices, 2), reaching past the points at both ends
    counts: np.ndarray
    width_m: float  # of the band that holds a row's fruit


def turned_axes(heading: float) -> np.ndarray:
    """Unit vectors along `heading` and to its right, as the rows of a matrix."""
    cos, sin = np.cos(heading), np.sin(heading)
    return np.array([[cos, sin], [sin, -cos]])


def trace_rows(xy: np.ndarray, area_m2: float, pattern: RowPattern) -> Trace:
    """The rows among (n, 2) points that cover `area_m2`."""
    origin = xy[np.square(xy - np.median(xy, axis=0)).sum(axis=1).argmin()]
    per_m = len(xy) / area_m2 * pattern.period_m
    strip_m = max(STRIP_PERIODS * pattern.period_m, POINTS_PER_STRIP / per_m)
    heading = pattern.heading
    if not pattern.is_exact:
        heading = _local_heading(xy - origin, pattern, FEWEST_STRIPS * strip_m / 2)
    axes = turned_axes(heading)
    along, across = axes @ (xy - origin).T

    bin_m = pattern.finest_m / BINS_PER_WAVE
    margin_m = 2 * pattern.period_m + 0.3 * np.ptp(along)  # room for the rows to bend into
    grid = np.arange(across.min() - margin_m, across.max() + margin_m, bin_m)
    strip = np.round(along / strip_m).astype(int)
    centres = np.arange(strip.min() - 1, strip.max() + 2) * strip_m
    if np.ptp(along) < (FEWEST_STRIPS + 1) * strip_m:
        bent, straightened = np.tile(grid, (len(centres), 1)), across
    else:
        bent, straightened = _straighten(along, across, centres, grid, pattern.period_m)

    peaks = _row_peaks(straightened, along, grid, pattern)
    row = np.searchsorted((peaks[1:] + peaks[:-1]) / 2, straightened)
    offsets = np.array([np.interp(peaks, grid, places) for places in bent]).T
    offsets, residuals = _centred(offsets, centres, row, along, across)
    paths = np.stack(np.broadcast_arrays(centres, offsets), axis=-1) @ axes + origin
    # A round bush's fruit spreads over four standard deviations, or five median deviations.
    width_m = max(5 * float(np.median(np.abs(residuals))), pattern.finest_m / 4)
    return Trace(xy, heading, paths, np.bincount(row, minlength=len(peaks)), width_m)


def _profile(across: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """The blurred count of points at each place of an even grid."""
    bins = np.round((across - grid[0]) / (grid[1] - grid[0])).astype(int).clip(0, len(grid) - 1)
    return ndimage.gaussian_filter1d(np.bincount(bins, minlength=len(grid)) * 1.0, BLUR_BINS)


def _local_heading(xy: np.ndarray, pattern: RowPattern, radius_m: float) -> float:
    """The heading, near the pattern's, along which the points about the origin line up best."""
    near = xy[np.hypot(*xy.T) < 1.5 * radius_m]
    near = near[:: len(near) // 2000 + 1]
    grid = np.arange(-2 * radius_m, 2 * radius_m, pattern.finest_m / BINS_PER_WAVE)

    def sharpness(heading: float) -> float:
        profile = _profile(near @ turned_axes(heading)[1], grid)
        # The outline of the points adds a broad hump, which says nothing of the rows.
        period_bins = round(BINS_PER_WAVE * pattern.period_m / pattern.finest_m)
        return float(np.square(profile - ndimage.uniform_filter1d(profile, period_bins)).sum())

    rough = max(
        pattern.heading + np.radians(np.arange(-MAX_TURN_DEG, MAX_TURN_DEG + 1, 2)), key=sharpness
    )
    return float(max(rough + np.radians(np.linspace(-1.5, 1.5, 11)), key=sharpness))


def _straighten(
    along: np.ndarray, across: np.ndarray, centres: np.ndarray, grid: np.ndarray, period_m: float
) -> tuple[np.ndarray, np.ndarray]:
    """Follows the rows both ways from the strip at 0.

    Returns where each place of `grid` has moved to in each strip, as (strips, places), and the
    place in `grid` that each point comes from.
    """
    strip_m, start = centres[1] - centres[0], int(np.abs(centres).argmin())
    order = np.argsort(along)
    members = np.split(order, np.searchsorted(along[order], centres[1:] - strip_m / 2))
    bent, straightened = np.tile(grid, (len(centres), 1)), across.copy()
    pooled = round(POOLED_PERIODS * period_m / (grid[1] - grid[0]))
    template = _profile(across[np.abs(along) < 1.5 * strip_m], grid)
    usual = ndimage.uniform_filter1d(_profile(across[members[start]], grid), pooled).max()
    for step in 1, -1:
        slope = np.zeros(len(grid))
        for strip in range(start + step, len(centres) if step > 0 else -1, step):
            points = members[strip]
            expected = np.maximum.accumulate(bent[strip - step] + step * strip_m * slope)
            ahead = along[points] - centres[strip]
            level = across[points] - ahead * np.interp(across[points], expected, slope)
            profile = _profile(np.interp(level, expected, grid), grid)
            slide = _slide(profile, template, pooled, usual) * (grid[1] - grid[0])
            bent[strip] = np.maximum.accumulate(expected + slide)
            slope += step * STEERING * slide / strip_m
            straightened[points] = np.interp(level, bent[strip], grid)
            template += _profile(straightened[points], grid)
    return bent, straightened


def _slide(profile: np.ndarray, template: np.ndarray, pooled: int, usual: float) -> np.ndarray:
    """How many bins the profile lies to the right of the template, at each place.

    Where either has little fruit, the answer comes from the rows further off, or else is 0.
    """
    reach = round(0.45 * pooled / POOLED_PERIODS)
    shifts = np.arange(-reach, reach + 1)
    level = ndimage.uniform_filter1d(template, pooled)
    shape = template / (level + 0.05 * level.max())
    moved = np.lib.stride_tricks.sliding_window_view(np.pad(profile, reach), len(profile))
    match = ndimage.uniform_filter1d(moved * shape, pooled, axis=1)
    match += 0.3 * ndimage.uniform_filter1d(match, 4 * pooled, axis=1)
    best = (match * (1 - 0.25 * (shifts[:, None] / reach) ** 2)).argmax(axis=0)
    evidence = np.ptp(match, axis=0) ** 2
    doubt = (0.1 * usual) ** 2 + 1e-12
    slide = np.zeros(len(profile))
    for width in 16 * pooled, 4 * pooled, pooled:  # each refines the wider one
        moment, weight = (
            ndimage.uniform_filter1d(values, width, mode="constant")
            for values in (evidence * (shifts[best] - slide), evidence)
        )
        slide += moment / (weight + doubt * pooled / width)
    return slide


def _row_peaks(
    across: np.ndarray, along: np.ndarray, grid: np.ndarray, pattern: RowPattern
) -> np.ndarray:
    """Where the straightened rows lie. Peaks that stray boxes or weeds could make are left out."""
    profile = _profile(across, grid)
    apart = max(0.6 * BINS_PER_WAVE, 0.2 * BINS_PER_WAVE * pattern.period_m / pattern.finest_m)
    found, shape = signal.find_peaks(profile, distance=apart, prominence=0)
    found = found[shape["prominences"] > 0.35 * profile[found]]
    heights, peaks = profile[found], grid[found]
    strong = heights >= WEAK_SHARE * np.average(heights, weights=heights)
    if strong.all():
        return peaks

    spacing = np.quantile(np.diff(peaks[strong]), 0.25) if strong.sum() > 1 else pattern.period_m
    order = np.argsort(across)
    starts, stops = np.searchsorted(across[order], peaks + np.array([[-0.3], [0.3]]) * spacing)
    runs = [np.sort(along[order[start:stop]]) for start, stop in zip(starts, stops, strict=True)]
    full_runs = [runs[number] for number in np.flatnonzero(strong) if len(runs[number])]
    per_m = np.median([len(run) / max(np.ptp(run), spacing) for run in full_runs] or [0])
    alleys = profile[(found[1:] + found[:-1]) // 2][strong[1:] & strong[:-1]]
    stray_height = float(np.median(alleys)) if len(alleys) else 0.0
    least_height = max(5 * stray_height, 0.1 * np.median(heights[strong]))
    # A weak peak is a row if it keeps the spacing, and is either a short row or a thin one.
    for weak in np.argsort(-heights)[strong.sum() :]:
        in_step = np.abs(peaks[strong] - peaks[weak]).min() > 0.7 * spacing
        is_short = _has_full_run(runs[weak], per_m, spacing)
        is_thin = len(runs[weak]) >= 8 and heights[weak] > least_height
        strong[weak] = in_step and (is_short or is_thin)
    return peaks[strong]


def _has_full_run(along: np.ndarray, per_m: float, spacing_m: float) -> bool:
    """Whether sorted points anywhere stand as close as in a row, as in a block's corner."""
    count = max(3, round(0.15 * per_m * spacing_m))
    spans = along[count - 1 :] - along[: max(len(along) - count + 1, 0)]
    return bool((spans * per_m < 1.5 * count).any())


def _centred(
    offsets: np.ndarray, centres: np.ndarray, row: np.ndarray, along: np.ndarray, across: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Smooths the (rows, strips) offsets, and moves each row to the middle of its own points.

    Also returns how far each point lies from its row.
    """
    if len(centres) > 6:
        offsets = signal.savgol_filter(offsets, 7, 2, axis=1)
    place = (along - centres[0]) / (centres[1] - centres[0])
    cell = row * len(centres) + np.round(place).astype(int)

    def misses() -> np.ndarray:
        return across - ndimage.map_coordinates(offsets, [row, place], order=1)

    def summed(values: np.ndarray, blur: tuple[float, float]) -> np.ndarray:
        sums = np.bincount(cell, values, offsets.size).reshape(offsets.shape)
        return ndimage.gaussian_filter(sums, blur, mode="constant")

    for blur in (0, 6), (2, 1.5), (0, 3):  # in rows and strips: each row alone, and together
        residuals = misses()
        near = (np.abs(residuals) <= 4 * np.median(np.abs(residuals))) * 1.0
        weights = summed(near, blur)
        offsets = offsets + summed(near * residuals, blur) / (weights + 0.1 * weights.mean())
    return offsets, misses()
