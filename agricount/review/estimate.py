"""A survey's review as an estimate: the person's points against the detections as they are now."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from agricount.detection.model_file import ModelCard
from agricount.labels.labelled import UNSURE_CLASS
from agricount.labels.matching import REACH, match_points
from agricount.labels.points import PATCHES_FILE, POINTS_FILE
from agricount.labels.provenance import image_digest
from agricount.review.estimator import FEWEST_PATCHES, ReviewEstimate, Tally, estimate_from
from agricount.review.folder import Mark, ReviewFolder, folder_for
from agricount.review.ground import Dots, Ground, is_within
from agricount.review.patches import Patch
from agricount.review.raster_ground import RasterGround
from agricount.review.survey_ground import FlightGround, SurveyGround
from agricount.runtime.errors import AgricountError
from agricount.survey.reading import SurveyFile

log = logging.getLogger(__name__)

FEWEST_TO_QUOTE = 5  # checked patches, before a report or a calibration relies on a review
LEAST_REACH_PX = 3  # nobody clicks more exactly


def review_estimate(survey: SurveyFile) -> ReviewEstimate | None:
    """What the review beside a survey says of it, or None if it has too little to say.

    It needs neither the photos nor the model, and writes nothing.
    """
    folder = ReviewFolder(folder_for(survey.path))
    if not any(patch.checked for patch in folder.patches()):
        return None
    ground = ground_of(survey, folder)
    if not ground.own_patches(folder.patches()):
        log.warning("%s is of other photos, so it says nothing of %s.", folder.path, survey.path)
    found = estimate_of(ground, folder)
    return found if found and found.checked >= FEWEST_TO_QUOTE else None


def ground_of(survey: SurveyFile, folder: ReviewFolder, photos: Path | None = None) -> SurveyGround:
    if survey.photos["pose"].notna().any():
        return FlightGround(survey, photos)
    return RasterGround(survey, photos, folder.notes().rasters)


def estimate_of(ground: Ground, folder: ReviewFolder) -> ReviewEstimate | None:
    drawn, marks = ground.own_patches(folder.patches()), folder.marks()
    vouching = [p for p in drawn if p.checked and not has_trained(ground.card, folder, p)]
    if len(vouching) < FEWEST_PATCHES:
        return None
    _require_known_images(marks, folder)
    tallies = []
    for patch in vouching:
        own = tuple(marks.get(patch.image, ()))
        if (patch, own) not in ground.tallies:
            _require_on_patch(patch, own, folder)
            dots = ground.dots(patch.photo, patch.window)
            ground.tallies[patch, own] = tally(ground, patch, own, dots)
        tallies.append(ground.tallies[patch, own])
    return estimate_from(tallies, chances_of(vouching, drawn), ground.detected)


def has_trained(card: ModelCard | None, folder: ReviewFolder, patch: Patch) -> bool:
    """Whether the model may have learnt from the patch, which then cannot vouch for it."""
    if card is None or not card.seen_images:
        return False
    path = folder.path / patch.image
    return not path.is_file() or image_digest(path) in card.seen_images


def chances_of(sample: Sequence[Patch], drawn: Sequence[Patch]) -> np.ndarray:
    """Each patch's chance of being in `sample`, which is the usable part of those `drawn`."""
    draws = max(patch.draw for patch in sample)
    usable_share = len(sample) / sum(patch.draw <= draws for patch in drawn)
    return usable_share * np.minimum(1, draws / np.array([patch.one_in for patch in sample]))


def tally(ground: Ground, patch: Patch, marks: Sequence[Mark], dots: Dots) -> Tally:
    """Compares a patch's marks with its dots, and counts what its photo owns of its cell.

    A fruit that has a dot goes where the dot goes, so a click just over the line changes nothing.
    """
    spellings = {name.casefold(): name for name in ground.classes}
    names = np.array([spellings.get(mark.name.casefold(), mark.name) for mark in marks], object)
    xy = np.reshape([mark[:2] for mark in marks], (-1, 2)) + patch.window[:2]
    sure = names != UNSURE_CLASS
    reach_px = max(REACH * patch.side_px, LEAST_REACH_PX)
    marked, dotted = match_points(xy, dots.xy, reach_px)

    counted = dots.owned & is_within(dots.xy, patch.cell)
    found = counted[dotted] & sure[marked]
    shares = is_within(xy, patch.cell) * ground.owned_chances(patch.photo, xy, dots) * sure
    shares[marked] = found
    return Tally(
        fruit={name: shares[names == name].sum() for name in dict.fromkeys(names[shares > 0])},
        detected=Counter(dots.names[counted]),
        found=found.sum(),
        false=counted.sum() - counted[dotted].sum(),
        misnamed=(found & (names[marked] != dots.names[dotted])).sum(),
    )


def _require_known_images(images: Iterable[str], folder: ReviewFolder) -> None:
    """Points under a wrong name would leave their patch looking bare."""
    for image in sorted(set(images) - {patch.image for patch in folder.patches()}):
        if not (folder.path / image).is_file():
            raise AgricountError(
                f"{folder.path / POINTS_FILE} has points on {image}, which is no patch. Name each "
                f"image as {PATCHES_FILE} does."
            )


def _require_on_patch(patch: Patch, marks: Sequence[Mark], folder: ReviewFolder) -> None:
    """Points that a script gave in the whole photo's pixels would pass for no fruit at all."""
    for x, y, _ in marks:
        if not patch.shows(x, y):
            raise AgricountError(
                f"{folder.path / POINTS_FILE}: the point at {x:g}, {y:g} is off {patch.image}, "
                f"which is {patch.width} by {patch.height}. Give pixels of the patch."
            )
