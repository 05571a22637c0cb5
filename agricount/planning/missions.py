"""Turns stations into missions: straight up, across at a safe height, and straight down."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from agricount.planning.ground import GroundHeights
from agricount.planning.routes import short_route
from agricount.planning.shooting import SHORTEST_LEG_M, Shooting
from agricount.planning.stations import Station
from agricount.runtime.errors import AgricountError

TRANSIT_M_S, CLIMB_M_S, DESCENT_M_S = 8.0, 3.0, 2.0
LEAST_CLIMB_M = 2.0
LONGEST_LEG_M = 1500.0  # Litchi refuses legs of 2 km
# These are assumed. They only estimate the time.
ACCELERATION_M_S2 = 1.5
PHOTO_S = 0.7
TAKE_OFF_AND_LANDING_S = 40.0


class Waypoint(NamedTuple):
    """A place where the drone stops."""

    x: float
    y: float
    height_m: float  # above the take-off point
    heading_deg: float  # clockwise from the map's north
    speed_m_s: float  # of the leg that ends here
    photo: bool = False
    block: str | None = None  # of the photo
    station: int | None = None


@dataclass(frozen=True)
class Mission:
    """One flight, which starts and ends high over the take-off point."""

    stations: Sequence[Station]
    waypoints: Sequence[Waypoint]
    seconds: float  # from take-off to landing
    metres: float

    @property
    def photos(self) -> int:
        return sum(len(station.photos) for station in self.stations)

    @property
    def blocks(self) -> list[str]:
        return list(dict.fromkeys(station.block for station in self.stations))


@dataclass(frozen=True)
class Router:
    """Links stations into missions that fit a battery and a file."""

    ground: GroundHeights
    take_off: np.ndarray
    transit_m: float  # above the highest ground along each leg
    shooting: Shooting
    battery_s: float
    max_waypoints: int
    max_route_m: float

    def missions(self, stations: Sequence[Station]) -> list[Mission]:
        """Flies the stations block by block, with as many in each mission as fit."""
        stations, missions, first = _block_by_block(stations, self.take_off), [], 0
        while first < len(stations):
            missions.append(self._shortened(self._longest_mission(stations[first:])))
            first += len(missions[-1].stations)
        return missions

    def _shortened(self, mission: Mission) -> Mission:
        """The same bursts in a quicker order, if there is one. Lines keep their order."""
        if any(station.is_stretch for station in mission.stations):
            return mission
        centres = np.array([station.xy for station in mission.stations])
        stations, at = [], self.take_off
        for number in short_route(centres, self.take_off, self.take_off):
            station = mission.stations[number]
            if math.dist(at, station.photos[-1]) < math.dist(at, station.photos[0]):
                station = station.reversed()
            stations.append(station)
            at = station.photos[-1]
        other = self._longest_mission(stations)
        is_better = len(other.stations) == len(stations) and other.seconds < mission.seconds
        return other if is_better else mission

    def _longest_mission(self, stations: Sequence[Station]) -> Mission:
        """As many of the stations as leave enough battery and waypoints for the way home."""
        x, y = self.take_off.tolist()
        pad = Waypoint(x, y, 0, stations[0].heading_deg, DESCENT_M_S)
        flown, cost, taken = [pad], np.array([TAKE_OFF_AND_LANDING_S, 0, 0]), 0
        limits = self.battery_s, self.max_route_m, self.max_waypoints
        for station in stations:
            visit = self._visit(flown[-1], station)
            cost_after = cost + self._cost(flown[-1], visit)
            if (cost_after + self._way_home(visit[-1], pad)[1] > limits).any():
                break
            flown, cost, taken = flown + visit, cost_after, taken + 1
        if not taken:
            raise AgricountError(
                f"Block {stations[0].block} is {math.dist(stations[0].xy, self.take_off):,.0f} m "
                "from the take-off point, too far for one battery. Give a nearer --take-off, or "
                "plan that block by itself."
            )
        way_home, home_cost = self._way_home(flown[-1], pad)
        seconds, metres, _ = (cost + home_cost).tolist()
        return Mission(stations[:taken], flown[1:] + way_home, seconds, metres)

    def _visit(self, last: Waypoint, station: Station) -> list[Waypoint]:
        """The waypoints from `last` to the station's last photo."""
        heights = np.round(station.ground_m + self.shooting.height_m, 2).tolist()
        details = station.heading_deg, self.shooting.speed_m_s, True, station.block, station.number
        photos = [
            Waypoint(x, y, height_m, *details)
            for (x, y), height_m in zip(station.photos.tolist(), heights, strict=True)
        ]
        if station.continues and (last.block, last.station) == (station.block, station.number - 1):
            return photos
        photos[0] = photos[0]._replace(speed_m_s=DESCENT_M_S)
        return self._transit(last, photos[0]) + photos

    def _way_home(self, last: Waypoint, pad: Waypoint) -> tuple[list[Waypoint], np.ndarray]:
        """The waypoints to high over the pad, and their cost. The drone lands by itself."""
        waypoints = self._transit(last, pad._replace(heading_deg=last.heading_deg))
        landing_s = waypoints[-1].height_m / DESCENT_M_S
        return waypoints, self._cost(last, waypoints) + np.array([landing_s, 0, 0])

    def _transit(self, start: Waypoint, end: Waypoint) -> list[Waypoint]:
        """Straight up from `start`, and then level until straight over `end`."""
        here, there = np.array(start[:2]), np.array(end[:2])
        height_m = max(
            self.ground.highest_along(here, there) + self.transit_m,
            max(start.height_m, end.height_m) + LEAST_CLIMB_M,
        )
        height_m, length_m = math.ceil(height_m * 10) / 10, math.dist(here, there)
        top = Waypoint(start.x, start.y, height_m, start.heading_deg, CLIMB_M_S)
        if length_m < SHORTEST_LEG_M:  # too short a leg is refused, so this one climbs as well
            return [top, Waypoint(end.x, end.y, height_m + 1, end.heading_deg, CLIMB_M_S)]
        stops = np.linspace(here, there, math.ceil(length_m / LONGEST_LEG_M) + 1)[1:].tolist()
        return [top, *(Waypoint(x, y, height_m, end.heading_deg, TRANSIT_M_S) for x, y in stops)]

    def _cost(self, start: Waypoint, waypoints: Sequence[Waypoint]) -> np.ndarray:
        """The seconds, metres and number of waypoints that it takes to fly these."""
        seconds = metres = 0.0
        for before, waypoint in pairwise([start, *waypoints]):
            length_m = math.dist(before[:3], waypoint[:3])
            seconds += length_m / waypoint.speed_m_s + waypoint.speed_m_s / ACCELERATION_M_S2
            seconds += self.shooting.hold_s + PHOTO_S if waypoint.photo else 0
            metres += length_m
        return np.array([seconds, metres, len(waypoints)])


def _block_by_block(stations: Iterable[Station], take_off: np.ndarray) -> list[Station]:
    """The stations in an order that is short, and finishes each block before the next."""
    by_block: dict[str, list[Station]] = {}
    for station in stations:
        by_block.setdefault(station.block, []).append(station)
    groups = list(by_block.values())
    centres = np.array([np.mean([station.xy for station in group], axis=0) for group in groups])
    tour = short_route(centres, take_off, take_off)
    ordered: list[Station] = []
    for block, onward in zip(tour, [*centres[tour[1:]], take_off], strict=True):
        group, start = groups[block], ordered[-1].xy if ordered else take_off
        if group[0].is_stretch:
            ordered += sorted(group, key=lambda stretch: stretch.number)
        else:
            points = np.array([station.xy for station in group])
            ordered += [group[number] for number in short_route(points, start, onward)]
    return ordered


def battery_numbers(seconds: Iterable[float], battery_s: float) -> list[int]:
    """The battery that flies each mission, from 1. Short missions in a row share one."""
    numbers, battery, used_s = [], 1, 0.0
    for mission_s in seconds:
        if used_s + mission_s > battery_s:
            battery, used_s = battery + 1, 0.0
        used_s += mission_s
        numbers.append(battery)
    return numbers
