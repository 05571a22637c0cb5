"""The Improve button: fine-tunes on the checked patches, tests the result, and puts it to use."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from agricount.crops import shipped_models
from agricount.detection.model_file import Model, read_model
from agricount.labels.formats import read_labels
from agricount.labels.labelled import UNSURE_CLASS, Labels
from agricount.review.comparison import compare
from agricount.review.folder import ENDING, ReviewFolder, folder_for, image_number
from agricount.review.notes import Comparison
from agricount.review.patches import Patch
from agricount.review.plain_ground import PlainGround
from agricount.review.review import Review
from agricount.review.survey_ground import SurveyGround
from agricount.runtime.errors import AgricountError
from agricount.runtime.outputs import exclusive
from agricount.runtime.progress import Progress

log = logging.getLogger(__name__)

DRAFT = ".new-model.safetensors"
HOLD_OUT_EVERY = 3  # by its number, so that a patch stays held out from one round to the next
FEWEST_HELD_OUT = 2
FEWEST_FRUIT = 10  # to train on


class Improver:
    """`others` are further reviews to learn from, or folders that hold some."""

    def __init__(self, review: Review, others: Sequence[Path] = (), minutes: float = 2) -> None:
        self.review, self.folder, self.minutes = review, review.folder, minutes
        self.others = _other_reviews(review, others)

    def status(self) -> dict[str, Any]:
        """For the page: why the button cannot be pressed yet, and how the last try went."""
        last = self.comparison()
        return {
            "obstacle": self.obstacle(),
            "minutes": self.minutes,
            "others": [str(other.path) for other in self.others],
            "comparison": last and last.model_dump(),
            "in_use": self._improved_model_in_use(),
        }

    def needs_size(self) -> bool:
        """A new crop cannot be learnt until someone has said how large its fruit is."""
        is_new = not self.review.is_survey and self.review.ground.card is None
        return is_new and self.folder.notes().fruit_px is None

    def held_out(self) -> list[Patch]:
        return [patch for patch in self.review.vouching() if patch.checked and is_held_out(patch)]

    def obstacle(self) -> str | None:
        if self.needs_size():
            return "First say how large a fruit is."
        held_out = self.held_out()
        if len(held_out) < FEWEST_HELD_OUT:
            return "Check a few more patches first. Every third one is kept to test the new model."
        if not _count_fruit(self.folder, held_out):
            return "Check more patches first. Those kept to test the new model hold no fruit yet."
        folders = self.folder, *self.others
        if sum(_count_fruit(folder, _training(folder)) for folder in folders) < FEWEST_FRUIT:
            return f"Check more patches first. Training needs at least {FEWEST_FRUIT} fruit."
        return None

    def comparison(self) -> Comparison | None:
        """The last outcome, while it is still about the present detections."""
        last = self.folder.notes().comparison
        return last if last and last.against == self.review.ground.state else None

    def improve(self, on_progress: Progress = lambda _: None) -> Comparison:
        """Trains a model, and keeps it in the review's folder only if it is better."""
        if obstacle := self.obstacle():
            raise AgricountError(obstacle)
        from agricount.training.fine_tuning import fine_tune  # it imports torch, which is slow

        ground, parent, labels = self.review.ground, self._parent(), self._labels()
        draft = self.folder.path / DRAFT
        with exclusive(self.folder.path / "Improve"):
            try:
                model = fine_tune(labels, parent, draft, self.minutes, on_progress)
                held_out = self.held_out()
                before, after, better = compare(ground, self.folder, held_out, model)
                kept = draft.rename(self._new_model_path()).name if better else None
            finally:
                draft.unlink(missing_ok=True)
        comparison = Comparison(
            against=ground.state,
            model=kept,
            trained_on=len(labels.images),
            held_out=len(held_out),
            before=before,
            after=after,
        )
        self.folder.note(comparison=comparison)
        return comparison

    def adopt(self) -> None:
        """Detects again with the better model, and moves the dots of the untouched patches."""
        last = self.comparison()
        if last is None or last.model is None:
            raise AgricountError("There is no better model to use. Press Improve first.")
        if self.review.is_survey:
            from agricount.counting.detect import detect_again

            detect_again(self.review.input, self.folder.path / last.model, input=self.review.photos)
        else:
            self.folder.note(improved_model=last.model)
        self.review.reopen()
        self.review.prepare()

    def _labels(self) -> Labels:
        """The checked patches of every review, less any that show ground which is held out."""
        kept_back = [patch for patch in self.review.patches() if is_held_out(patch)]
        parts = []
        for folder in self.folder, *self.others:
            usable = [p for p in _training(folder) if not any(map(p.overlaps, kept_back))]
            if wanted := {(folder.path / patch.image).resolve() for patch in usable}:
                labels = read_labels(folder.path)
                images = [image for image in labels.images if image.path.resolve() in wanted]
                parts.append(replace(labels, images=images))
        return Labels.join(parts)

    def _parent(self) -> Model | None:
        """The model to start from: that of the present detections, unless another was given."""
        ground = self.review.ground
        if isinstance(ground, PlainGround):
            return ground.model
        assert isinstance(ground, SurveyGround)
        if self.review.given_model:
            return read_model(self.review.given_model)
        info, shipped = ground.survey.info, shipped_models()
        for path in ground.model_path, *self._own_models(), *shipped.values():
            if path and path.is_file() and (model := read_model(path)).sha256 == info.model_sha256:
                return model
        # The survey is from an earlier release's weights, or from another detector's boxes.
        if (name := info.model if ground.card else info.crop_profile.model) in shipped:
            return read_model(shipped[name])
        if ground.card:
            raise AgricountError(
                f"The model that made {self.review.input} ({info.model}) has been moved or "
                "changed. Start the review again, and say where it is with --model."
            )
        return None

    def _own_models(self) -> list[Path]:
        return sorted(self.folder.path.glob("model-*.safetensors"))

    def _new_model_path(self) -> Path:
        """Earlier models stay, since a survey or a nightly run may name them."""
        taken = (re.search(r"\d+", path.stem) for path in self._own_models())
        last = max((int(found[0]) for found in taken if found), default=0)
        return self.folder.path / f"model-{last + 1}.safetensors"

    def _improved_model_in_use(self) -> str | None:
        path = self.review.ground.model_path
        return str(path) if path and path.parent == self.folder.path.resolve() else None


def is_held_out(patch: Patch) -> bool:
    return bool(patch.drawn_from) and image_number(patch.image) % HOLD_OUT_EVERY == 0


def _training(folder: ReviewFolder) -> list[Patch]:
    return [patch for patch in folder.patches() if patch.checked and not is_held_out(patch)]


def _count_fruit(folder: ReviewFolder, patches: Sequence[Patch]) -> int:
    marks = folder.marks()
    return sum(mark.name != UNSURE_CLASS for p in patches for mark in marks.get(p.image, []))


def _other_reviews(review: Review, named: Sequence[Path]) -> list[ReviewFolder]:
    """Those of the same crop that stand beside this review, and those that were named."""
    own, crop = review.folder.path, review.ground.crop
    found = list(_of_crop(own.parent.glob(f"*{ENDING}"), crop)) if crop else []
    for path in named:
        inside = path.rglob(f"*{ENDING}")
        direct = ReviewFolder(path if path.is_dir() else folder_for(path))
        some = [direct] if direct.patches() else list(_of_crop(inside, crop))
        if not some:
            raise AgricountError(f"{path} is not a review, and holds none of this crop.")
        found += some
    by_place = {other.path.resolve(): other for other in found}
    return [other for place, other in by_place.items() if place != own.resolve()]


def _of_crop(paths: Iterable[Path], crop: str) -> Iterator[ReviewFolder]:
    for folder in map(ReviewFolder, sorted(paths)):
        try:
            if folder.notes().crop == crop and _count_fruit(folder, _training(folder)):
                yield folder
        except AgricountError as error:
            log.warning("Improve will not learn from %s: %s", folder.path, error)
