"""Plans and hands out the work on each photo of a registered flight."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from agricount import __version__
from agricount.counting.photo_task import PhotoTask
from agricount.counting.previews import PREVIEW_SIDE_PX, preview_jpeg
from agricount.counting.request import BoxSource
from agricount.flight.photo import PosedPhoto
from agricount.geometry.depth import choose_partners
from agricount.geometry.orthophoto import Canvas, paint
from agricount.geometry.ownership import Neighbourhood, PosedFlight
from agricount.imagery.pixels import decode_jpeg, shrink_for
from agricount.runtime.files import fingerprint
from agricount.runtime.progress import progress
from agricount.runtime.store import Arrays, Store
from agricount.survey.pictures import CLOSE_UPS, overview_canvas
from agricount.survey.sightings import Sightings
from agricount.survey.stored_pose import pose_to_json

FRAME_OVER_DISTANCE = 1.5  # the width of ground that a usual lens frames


@dataclass(frozen=True)
class Counter:
    """The steps that follow registration. Each is stored, keyed by the photos and their poses."""

    photos: Sequence[PosedPhoto]
    store: Store

    @cached_property
    def flight(self) -> PosedFlight:
        return PosedFlight([photo.pose for photo in self.photos])

    @cached_property
    def key(self) -> str:
        return fingerprint(__version__, [(p.digest, pose_to_json(p.pose)) for p in self.photos])

    def count(self, source: BoxSource) -> Iterator[tuple[Sightings, float]]:
        """What each photo owns, in order, and the typical height of its fruit."""
        photos, store = self.photos, self.store
        plan_keys = self._plan()
        illustrated = set(np.linspace(0, len(photos) - 1, 2 * CLOSE_UPS).astype(int).tolist())

        def task(number: int) -> PhotoTask:
            plan, around = store[plan_keys[number]], self.flight.neighbourhood(number)
            partners = {n: photos[around.numbers[n]] for n in plan["partners"].tolist()}
            return PhotoTask(
                photos[number],
                around,
                plan["windows"],
                source.finder(photos[number], store.workers),
                preview_jpeg(store, photos[number]),
                {n: preview_jpeg(store, partner) for n, partner in partners.items()},
                number in illustrated,
            )

        results = store.run([f"{key} {source.key}" for key in plan_keys], task)
        for result in progress(results, "Counting", len(photos)):
            yield Sightings.unpack(result), float(result["fruit_z"])

    def overview(self) -> tuple[Canvas, np.ndarray]:
        """A picture of the whole flight, as RGBA on its canvas."""
        canvas = overview_canvas(self.flight.bounds)

        def preview(number: int) -> np.ndarray:
            photo = self.photos[number]
            frame_px = photo.pose.distance_m * FRAME_OVER_DISTANCE / canvas.pixel_m
            return decode_jpeg(
                preview_jpeg(self.store, photo), shrink_for(frame_px / PREVIEW_SIDE_PX)
            )

        key = f"{self.key} overview"
        if key not in self.store:
            self.store.put(key, {"rgba": paint(self.flight, canvas, preview)})
        return canvas, self.store[key]["rgba"]

    def _plan(self) -> list[str]:
        """Stores each photo's windows and partners, and returns their keys."""
        keys = [f"{self.key} photo {number}" for number in range(len(self.photos))]
        plans = self.store.run(keys, lambda n: partial(_plan, self.flight.neighbourhood(n)))
        for number, plan in enumerate(progress(plans, "Planning", len(keys))):
            self.flight.remember_windows(number, plan["windows"])
        return keys


def _plan(around: Neighbourhood) -> Arrays:
    return {"windows": around.windows(), "partners": np.array(choose_partners(around), int)}
