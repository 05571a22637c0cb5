"""Surveys a folder of photos."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyproj
import shapely

from agricount.counting.clarity import require_clear_photos
from agricount.counting.count_photos import Counter
from agricount.counting.digests import digests_of
from agricount.counting.photos_layer import CountedPhoto, photos_layer
from agricount.counting.previews import preview_photos
from agricount.counting.register import register_photos
from agricount.counting.request import Placing, Request
from agricount.counting.summary import problems_of
from agricount.fields import site
from agricount.flight.intake import find_photos, photo_name, take_in
from agricount.flight.photo import Photo, PosedPhoto, Skips, lonlats
from agricount.flight.screening import screen
from agricount.flight.tagged_shots import site_crs
from agricount.geometry.orthophoto import Picture
from agricount.registration.map_error import survey_position_sigma_m, survey_scale_sigma
from agricount.runtime.files import fingerprint
from agricount.runtime.store import Store
from agricount.survey.writing import Surveyed, SurveyWriter

WIDEST_VIEW_M = 200


@dataclass(frozen=True)
class Flight:
    """The Imagery of a folder of photos. `digests` has the hash of each file's bytes."""

    path: Path
    placing: Placing
    digests: dict[Path, str]

    @classmethod
    def open(cls, folder: Path, placing: Placing, store: Store) -> "Flight":
        return cls(folder, placing, digests_of(find_photos(folder), store))

    @property
    def pixels_hash(self) -> str:
        return fingerprint(sorted(self.digests.values()))

    @cached_property
    def key(self) -> str:
        files = [(photo_name(path, self.path), digest) for path, digest in self.digests.items()]
        return fingerprint(files, self.placing.key)

    def survey(self, request: Request, draft: Path, store: Store) -> Surveyed:
        source, skips = request.source, Skips(self.path)
        photos = take_in(list(self.digests), skips, self.placing.geo, store.workers, self.digests)
        crs = site_crs(photos)
        blocks = request.blocks.read_early(crs, _surroundings(photos, crs))
        posed = self._posed(photos, skips, crs, request, store)
        counter = Counter(posed, self.placing.canopy, source, store)
        poses = [photo.pose for photo in posed]
        if blocks:
            flown = shapely.union_all([pose.footprint for pose in poses])
            blocks = blocks.without_overlaps(request.blocks.path, flown)

        writer, counted = SurveyWriter(draft, crs, source.classes, blocks), []
        overview = Picture(counter.overview)
        for photo, result in zip(posed, counter.count(), strict=True):
            writer.add(photo.name, result.sightings)
            counted.append(CountedPhoto(photo, len(result.sightings.boxes), result.fruit_z))
            if result.patch:
                overview.add(result.patch)

        layer = photos_layer(counted, counter.flight, skips, crs)
        request.enforce_strict(problems_of(layer))
        used = layer.dropna(subset="pose")
        coverage = used.union_all()
        # A flight with no fruit still has a scale.
        weights = np.array([each.count for each in counted]) + 1e-9
        surveyed = Surveyed(
            layer,
            coverage,
            request.blocks.or_whole(blocks, coverage, crs),
            (counter.overview, overview.rgba),
            {photo.tags.taken.date() for photo in posed if photo.tags.taken},
            scale_sigma=survey_scale_sigma(poses, weights),
            position_sigma_m=survey_position_sigma_m(poses, weights),
            residual_px=np.nan_to_num(used["residual_px"].median()),
            unverified_share=used["count"][used["unverified"]].sum() / weights.sum(),
        )
        writer.finish(surveyed)
        return surveyed

    def _posed(
        self, photos: list[Photo], skips: Skips, crs: pyproj.CRS, request: Request, store: Store
    ) -> list[PosedPhoto]:
        """The photos that can be counted, each with its pose."""
        source = request.source
        source.warm_up(store.workers)
        photos = preview_photos(photos, skips, store)
        request.enforce_strict(skips.reasons)
        posed = register_photos(photos, skips, crs, self.placing, store)
        posed = skips.apply(posed, source.lacking(posed, skips))
        posed = screen(posed, skips, source.model.card if source.model else None)
        if source.model:
            require_clear_photos(self.path, posed, source.model.card, store)
        request.enforce_strict(skips.reasons)
        return posed


def _surroundings(photos: list[Photo], crs: pyproj.CRS) -> shapely.Polygon:
    """All the ground that the photos could show."""
    track = site.to_map(crs, *lonlats(photos))[0]
    return shapely.multipoints(track).envelope.buffer(WIDEST_VIEW_M)
