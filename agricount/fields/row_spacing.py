"""How far apart rows lie, and which rows at separate stations are the same row."""

import numpy as np
import shapely

from agricount.fields.row_tracing import Trace, turned_axes

FEW_ROWS = 5  # at a station, where the edges then cut most pairs of them
MOST_STATIONS_FITTED = 40
STRAY_DENSITY = 0.02  # between the rows, as a share of that on them
COMB_REACH = 0.04  # how far the first heading may be off in radians, and the spacing as a share
LEAST_MARGIN = 0.25  # in spacings: an unseen row is not assumed nearer than this to the edge
LEAST_AGREEMENT = 0.9  # of the stations with a comb, where 1 is exact
SURE_OF_COMB = 9.5  # Rayleigh's statistic, which chance passes once in 13,000 tries


def leftmost(ground: shapely.Geometry, axis: np.ndarray) -> float:
    """Where the ground begins, in metres along a unit vector."""
    return float((shapely.get_coordinates(ground) @ axis).min())


def mean_spacing_m(traces: list[Trace], patches: np.ndarray, width_m: float) -> float | None:
    """The mean distance between neighbouring rows, or None if no patch has two."""
    inner, outer = [], []
    for trace, patch in zip(traces, patches, strict=True):
        middles = (trace.paths[:, 1:] + trace.paths[:, :-1]) / 2
        ahead = np.diff(trace.paths, axis=1)
        right = ahead[..., ::-1] * (1, -1) / np.linalg.norm(ahead, axis=2, keepdims=True)
        apart_m = (np.diff(middles, axis=0) * right[1:]).sum(axis=2)
        # A row that the patch's edge cuts lengthwise seems to lie further in than it does.
        shapely.prepare(patch)
        left_in, right_in = (
            shapely.contains_xy(patch, *(middles + side * width_m * right).T).T
            for side in (-0.55, 0.55)
        )
        whole = left_in & right_in
        inner.extend(apart_m[whole[1:] & whole[:-1]])
        outer.extend(apart_m.ravel())
    if not outer:
        return None
    if len(traces) > 1 and np.median([len(trace.counts) for trace in traces]) <= FEW_ROWS:
        return _likeliest_spacing_m(traces, patches, float(np.median(outer)), width_m)
    return float(np.mean(inner or outer))


def _likeliest_spacing_m(
    traces: list[Trace], patches: np.ndarray, rough_m: float, width_m: float
) -> float:
    """The even spacing that best explains the fruit at stations, given the ground each one saw."""
    spacings = rough_m * np.arange(0.9, 1.25, 0.01)
    phases = np.arange(24)[:, None] / 24
    scores = np.zeros(len(spacings))
    for trace, patch in list(zip(traces, patches, strict=True))[:MOST_STATIONS_FITTED]:
        axes = turned_axes(trace.heading)
        corners = shapely.get_coordinates(patch) @ axes.T
        (back, left), (front, right) = corners.min(axis=0), corners.max(axis=0)
        fruit, edges = np.histogram(trace.xy @ axes[1], 96, (left, right))
        across = (edges[1:] + edges[:-1]) / 2
        probes = np.stack(np.meshgrid(np.linspace(back, front, 40), across), axis=-1) @ axes
        ground = shapely.contains_xy(patch, probes[..., 0], probes[..., 1]).mean(axis=1)
        apart = spacings[:, None, None]
        off_m = (((across - left) / apart - phases) % 1 - 0.5) * apart
        density = np.exp(-0.5 * (4 * off_m / width_m) ** 2) + STRAY_DENSITY
        fits = np.log(density) @ fruit - fruit.sum() * np.log(density @ ground + 1e-9)
        scores += fits.max(axis=1)
    return float(spacings[scores.argmax()])


def on_one_comb(
    traces: list[Trace], block: shapely.Geometry, heading: float, spacing_m: float
) -> tuple[float, float, np.ndarray, bool]:
    """Fits evenly spaced straight lines to the rows of all the stations.

    Returns their heading and spacing, the line of each station's first row, counted from the
    block's edge, and whether the stations agree on the lines. They do under RTK.
    """
    fullest = [int(trace.counts.argmax()) for trace in traces]
    marks = np.array([t.paths[n].mean(axis=0) for t, n in zip(traces, fullest, strict=True)])
    centre = marks.mean(axis=0)
    extent_m = np.hypot(*np.ptp(marks, axis=0)) + spacing_m
    step = max(spacing_m / extent_m / 8, 2e-4)  # moves the furthest mark by 1/16 of a spacing
    headings = heading + np.arange(-COMB_REACH, COMB_REACH, step)
    spacings = spacing_m * (1 + np.arange(-COMB_REACH, COMB_REACH, step))
    across = np.array([(marks - centre) @ turned_axes(angle)[1] for angle in headings])
    waves = np.array([np.exp(2j * np.pi * across / apart).mean(axis=1) for apart in spacings])
    best = np.unravel_index(np.abs(waves).argmax(), waves.shape)
    agreement = abs(waves[best])
    fits = agreement > LEAST_AGREEMENT
    is_sure = bool(fits and len(marks) * agreement**2 > SURE_OF_COMB)
    # A comb that a few stations fit may be chance, but it is still the best guess at their rows.
    comb_m = float(spacings[best[0]]) if fits else spacing_m
    heading = float(headings[best[1]]) if fits else heading
    axis, phase = turned_axes(heading)[1], np.angle(waves[best]) / (2 * np.pi)
    edge = (leftmost(block, axis) - centre @ axis) / comb_m
    first_line = np.ceil(edge + LEAST_MARGIN - phase) + phase if fits else edge + 0.5
    slots = np.round((marks - centre) @ axis / comb_m - first_line).astype(int)
    spacing_m = comb_m if is_sure else spacing_m
    before = [places_on_comb(t, spacing_m)[n] for t, n in zip(traces, fullest, strict=True)]
    return heading, spacing_m, slots - before, is_sure


def places_on_comb(trace: Trace, spacing_m: float) -> np.ndarray:
    """Each of a station's rows counted from its first, allowing for rows that showed no fruit."""
    across = trace.paths.mean(axis=1) @ turned_axes(trace.heading)[1]
    return np.append(0, np.floor(np.diff(across) / spacing_m + 0.25).clip(1).cumsum()).astype(int)
