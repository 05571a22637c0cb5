"""Plans and hands out the work on each photo of a registered flight."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from agricount import __version__
from agricount.counting.photo_task import OnBareGround, PhotoResult, PhotoTask
from agricount.counting.previews import preview_jpeg
from agricount.counting.request import BoxSource
from agricount.flight.photo import PosedPhoto
from agricount.geometry.depth import choose_partners
from agricount.geometry.orthophoto import Canvas
from agricount.geometry.ownership import Neighbourhood, PosedFlight
from agricount.geometry.shots import Canopy
from agricount.runtime.files import fingerprint
from agricount.runtime.progress import progress
from agricount.runtime.store import Arrays, Store
from agricount.survey.pictures import CLOSE_UPS, overview_canvas
from agricount.survey.stored_pose import pose_to_json

# Bare ground is skipped only after trial photos, searched whole, have shown that it bears no fruit.
TRIAL_EVERY = 11  # photos: a prime, so that trials do not fall in step with lines or bursts
FEWEST_TRIALS = 2
FEWEST_TRIAL_FRUIT = 200
MOST_ON_BARE_GROUND = 0.005  # of the trials' fruit
LOWEST_RAISED_FRUIT_M = 0.4


@dataclass(frozen=True)
class Counter:
    """The steps that follow registration. Each is stored, keyed by the photos and their poses."""

    photos: Sequence[PosedPhoto]
    canopy: Canopy
    source: BoxSource
    store: Store

    @cached_property
    def flight(self) -> PosedFlight:
        return PosedFlight([photo.pose for photo in self.photos])

    @cached_property
    def overview(self) -> Canvas:
        return overview_canvas(self.flight.bounds)

    def count(self) -> Iterable[PhotoResult]:
        """Each photo's result, in order."""
        ways = [OnBareGround.SEARCH] * len(self.photos)
        if trials := self._trial_photos():
            tried = self._run(dict.fromkeys(trials, OnBareGround.SEARCH_AND_TALLY))
            if _bare_ground_is_fruitless(progress(tried, "Trying some photos", len(trials))):
                ways = [OnBareGround.SKIP] * len(self.photos)
            for number in trials:
                ways[number] = OnBareGround.SEARCH_AND_TALLY
        return progress(self._run(dict(enumerate(ways))), "Counting", len(ways))

    def _trial_photos(self) -> range | None:
        """None if skipping bare ground could save nothing, or the flight is too small to try it."""
        raised = not self.canopy.closed and self.canopy.fruit_height_m >= LOWEST_RAISED_FRUIT_M
        trials = range(TRIAL_EVERY // 2, len(self.photos), TRIAL_EVERY)
        return trials if raised and self.source.model and len(trials) >= FEWEST_TRIALS else None

    def _run(self, ways: dict[int, OnBareGround]) -> Iterator[PhotoResult]:
        """The results for the photos whose numbers are the keys of `ways`."""
        numbers, source_key = list(ways), self.source.key
        keys = [f"{self._plan_keys[number]} {source_key} {way}" for number, way in ways.items()]
        batch = self.store.workers.sharing(len(keys))
        results = self.store.run(keys, lambda n: self._task(numbers[n], ways[numbers[n]]), batch)
        return map(PhotoResult.unpack, results)

    def _task(self, number: int, way: OnBareGround) -> PhotoTask:
        photos, store = self.photos, self.store
        plan, around = store[self._plan_keys[number]], self.flight.neighbourhood(number)
        partners = {n: photos[around.numbers[n]] for n in plan["partners"].tolist()}
        return PhotoTask(
            photos[number],
            around,
            plan["windows"],
            self.source.finder(photos[number], store.workers),
            way,
            preview_jpeg(store, photos[number]),
            {n: preview_jpeg(store, partner) for n, partner in partners.items()},
            self.overview,
            wants_close_up=number % max(len(photos) // (2 * CLOSE_UPS), 1) == 0,
        )

    @cached_property
    def _plan_keys(self) -> list[str]:
        """The keys under which each photo's windows and partners are then stored."""
        key = fingerprint(__version__, [(p.digest, pose_to_json(p.pose)) for p in self.photos])
        keys = [f"{key} photo {number}" for number in range(len(self.photos))]
        batch = self.store.workers.sharing(len(keys))
        plans = self.store.run(keys, lambda n: partial(_plan, self.flight.neighbourhood(n)), batch)
        for _ in progress(plans, "Planning", len(keys)):
            pass
        return keys


def _plan(around: Neighbourhood) -> Arrays:
    return {"windows": around.windows(), "partners": np.array(choose_partners(around), int)}


def _bare_ground_is_fruitless(trials: Iterable[PhotoResult]) -> bool:
    """It is not where the crop lies flat, or where a level canopy was taken for the ground."""
    tallies = [(len(trial.sightings.boxes), trial.on_bare_ground) for trial in trials]
    fruit, on_bare_ground = np.sum(tallies, axis=0)
    return bool(fruit >= FEWEST_TRIAL_FRUIT and on_bare_ground <= MOST_ON_BARE_GROUND * fruit)
