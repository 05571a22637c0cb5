"""How much of each block to photograph: so many stations, enough for a precision, or all of it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from agricount.flight.intake import MAX_PHOTOS
from agricount.planning.lines import photos_to_cover
from agricount.planning.precision import MOST_STATIONS, BlockSampling, Variation, stations_for
from agricount.planning.shooting import Shooting
from agricount.planning.stations import BURST_PHOTOS, burst_m2
from agricount.runtime.errors import AgricountError

DEFAULT_STATIONS = 15
TOO_FEW_STATIONS = 4


@dataclass(frozen=True)
class Effort:
    """At most one of these is given. `percent` is the precision that each block should reach."""

    stations: int | None = None
    percent: float | None = None
    full: bool = False

    def __post_init__(self) -> None:
        require_within("stations", self.stations, 1, MOST_STATIONS)
        if self.percent is not None and not 1 <= self.percent <= 100:
            raise AgricountError("--precision is a percentage from 1 to 100, such as 10.")
        if sum(map(bool, (self.stations, self.percent, self.full))) > 1:
            raise AgricountError(
                "Give one of --stations, --precision and --full: each replaces the others."
            )

    def size(
        self, areas_m2: Mapping[str, float], variations: Mapping[str, Variation], shooting: Shooting
    ) -> dict[str, BlockSampling]:
        """Each block's sample. Refuses more photos than one survey can hold."""
        samples = {
            name: self._size(BlockSampling(area_m2, burst_m2(shooting), variations[name]), shooting)
            for name, area_m2 in areas_m2.items()
        }
        if (photos := sum(_photos(sample, shooting) for sample in samples.values())) > MAX_PHOTOS:
            raise AgricountError(
                f"This plan would take about {photos:,.0f} photos, and the limit is "
                f"{MAX_PHOTOS:,}. Plan fewer blocks at a time, or fewer stations in each."
            )
        return samples

    def shortfalls(self, samples: Mapping[str, BlockSampling]) -> list[str]:
        """Where the samples fall short of what was asked, or rest on a guess."""
        if self.stations and self.stations < TOO_FEW_STATIONS:
            return [f"With under {TOO_FEW_STATIONS} stations, a block may get no tonnage."]
        if not self.percent:
            return []
        notes, wanted = [], self.percent / 100
        if unknown := [name for name, s in samples.items() if s.count and not s.variation.measured]:
            notes.append(
                f"The last survey says too little of {', '.join(unknown)}, so a typical variation "
                "between stations was assumed there."
            )
        if short := [name for name, s in samples.items() if (s.half_width or 0) > wanted]:
            notes.append(
                f"{', '.join(short)} would need more than the limit of {MOST_STATIONS} stations "
                f"to reach {self.percent:g}%."
            )
        return notes

    def _size(self, whole: BlockSampling, shooting: Shooting) -> BlockSampling:
        """Unless the stations were given, a block is flown whole if that takes no more photos."""
        if self.full:
            return whole
        if self.stations:
            return replace(whole, count=self.stations)
        count = stations_for(self.percent / 100, whole) if self.percent else DEFAULT_STATIONS
        return min(whole, replace(whole, count=count), key=lambda sample: _photos(sample, shooting))


def require_within(option: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not low <= value <= high:
        raise AgricountError(f"--{option} must lie from {low:,} to {high:,}, not {value}.")


def _photos(sample: BlockSampling, shooting: Shooting) -> float:
    if sample.count is None:
        return photos_to_cover(sample.area_m2, shooting)
    return sample.count * BURST_PHOTOS
