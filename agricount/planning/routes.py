"""Short routes through points."""

import numpy as np

from agricount.geometry.camera import as_complex

LEAST_GAIN_M = 0.01


def short_route(points: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The order in which to visit (n, 2) points on the way from `start` to `end`."""
    places = as_complex(np.vstack([start, points, end]))
    route = _nearest_first(places)
    while _uncross(route, places) | _move_stops(route, places):
        pass
    return route[1:-1] - 1


def _nearest_first(places: np.ndarray) -> np.ndarray:
    route, left = [0], np.arange(1, len(places) - 1)
    while len(left):
        nearest = abs(places[left] - places[route[-1]]).argmin()
        route.append(left[nearest])
        left = np.delete(left, nearest)
    return np.array([*route, len(places) - 1])


def _uncross(route: np.ndarray, places: np.ndarray) -> bool:
    """Reverses each run of stops whose reversal shortens the route (2-opt). True if any did."""
    shortened = False
    for first in range(1, len(route) - 2):
        at = places[route[first - 1 :]]
        before, head, tails, afters = at[0], at[1], at[2:-1], at[3:]
        gains = abs(before - head) + abs(tails - afters) - abs(before - tails) - abs(head - afters)
        if gains.max() > LEAST_GAIN_M:
            run = slice(first, first + gains.argmax() + 2)
            route[run], shortened = route[run][::-1], True
    return shortened


def _move_stops(route: np.ndarray, places: np.ndarray) -> bool:
    """Moves each stop to the leg where it is the least detour. True if any moved."""
    shortened = False
    for stop in range(1, len(route) - 1):
        others = np.delete(route, stop)
        to_stop = abs(places[others] - places[route[stop]])
        detours = to_stop[:-1] + to_stop[1:] - abs(np.diff(places[others]))
        if detours.min() < detours[stop - 1] - LEAST_GAIN_M:
            route[:], shortened = np.insert(others, detours.argmin() + 1, route[stop]), True
    return shortened
