"""One review: a survey or a folder of photos, and the folder of patches beside it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from agricount.crops import load_crop, model_path, shipped_models
from agricount.detection.model_file import Model, read_model
from agricount.review.drawing import draw_patches, proposals
from agricount.review.estimate import ground_of, has_trained
from agricount.review.folder import ENDING, Mark, ReviewFolder, folder_for
from agricount.review.ground import Ground
from agricount.review.patches import GUESSED_FRUIT_PX, Patch
from agricount.review.plain_ground import PlainGround
from agricount.review.summary import ReviewSummary
from agricount.review.survey_ground import survey_state
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import PathName
from agricount.runtime.progress import Progress
from agricount.survey.reading import SurveyFile

USUAL_PATCHES = 30
MAX_PATCHES = 1000
SIMILAR_SIZE = 1.4  # patches that were cut for fruit within this factor of its size will do


def open_review(
    input: PathName,
    *,
    crop: PathName | None = None,
    model: PathName | None = None,
    photos: PathName | None = None,
    gsd_mm: float | None = None,
    fruit_px: float | None = None,
    classes: Sequence[str] = (),
    seed: int | None = None,
) -> "Review":
    """Opens the review of a survey or of plain photos; the arguments are the command's options.

    Call `prepare()` to draw its patches, and `summary()` for the estimate. Raises AgricountError.
    """
    input = Path(input)
    if not input.exists():
        raise AgricountError(f"{input} does not exist. Give a survey, or a folder of photos.")
    if input.suffix == ENDING:
        raise AgricountError(f"{input} is a review. Give the survey or the photos beside it.")
    if input.is_file() and input.suffix.lower() != ".gpkg":
        raise AgricountError(
            f"{input} is neither a survey nor a folder of photos. For an orthomosaic, run "
            "`agricount detect` first and review its .gpkg."
        )
    if input.is_file() and (crop or gsd_mm or fruit_px or classes):
        raise AgricountError(f"{input} has its own crop, classes and scale. Leave those out.")
    if input.is_dir() and photos:
        raise AgricountError("--photos says where a survey's photos are, so it needs a survey.")

    folder = ReviewFolder(folder_for(input))
    given = {"gsd_mm": gsd_mm, "fruit_px": fruit_px, "classes": tuple(classes) or None}
    changes: dict[str, object] = {
        k: v for k, v in (given | {"seed": seed}).items() if v is not None
    }
    if input.is_dir() and (crop or model):
        changes |= _model_notes(folder, crop, model)
    return Review(
        input,
        folder,
        changes,
        Path(photos) if photos else None,
        model_path(Path(model)) if model else None,
    )


class Review:
    """`changes` are notes to make, once the input has proved sound."""

    def __init__(
        self,
        input: Path,
        folder: ReviewFolder,
        changes: dict[str, object],
        photos: Path | None = None,
        given_model: Path | None = None,
    ) -> None:
        self.input, self.folder, self.photos = input, folder, photos
        self.given_model = given_model
        self.is_survey = input.is_file()
        self.ground = self._open_ground(changes)
        self._changes = changes

    def patches(self) -> list[Patch]:
        """Those that were drawn from this ground, in the order of the draws."""
        return sorted(self.ground.own_patches(self.folder.patches()), key=lambda p: p.draw)

    def vouching(self) -> list[Patch]:
        """The patches that did not train the present model, and so can measure it."""
        return [p for p in self.patches() if not has_trained(self.ground.card, self.folder, p)]

    def prepare(self, patches: int | None = None, on_progress: Progress = lambda _: None) -> None:
        """Brings the dots up to date, and draws until `patches` can measure the model.

        Without a number, it draws only if there are none.
        """
        if self.is_stale():
            self.reopen()
        with self.folder.drawing():
            missing = self.patches_wanted(patches) - len(self.vouching())
            self.folder.note(**self._changes | {"crop": self.ground.crop})
            self._changes = {}
            self._record_fruit_size()
            self._propose_again()
            if missing > 0:
                draw_patches(self.ground, self.folder, missing, on_progress)

    def patches_wanted(self, asked: int | None) -> int:
        if asked is not None and not 0 < asked <= MAX_PATCHES:
            raise AgricountError(f"A review takes from 1 to {MAX_PATCHES:,} patches.")
        return asked or len(self.vouching()) or USUAL_PATCHES

    def summary(self) -> ReviewSummary:
        return ReviewSummary.of(self.ground, self.folder, self.is_survey)

    def is_stale(self) -> bool:
        """Whether the survey has been edited, or detected again, since it was opened."""
        return (
            self.is_survey and self.input.exists() and survey_state(self.input) != self.ground.state
        )

    def reopen(self) -> None:
        self.ground = self._open_ground(self._changes)

    def describe_crop(self, fruit_px: float, classes: Sequence[str]) -> None:
        """Sets a new crop's size and names. Untouched patches that do not suit it are cut anew."""
        wanted, folder, dropped = len(self.vouching()), self.folder, []
        with folder.drawing(), folder.locked():
            folder.note(fruit_px=fruit_px, classes=tuple(classes))
            kept, untouched = self.patches(), folder.untouched()
            if max(fruit_px / GUESSED_FRUIT_PX, GUESSED_FRUIT_PX / fruit_px) > SIMILAR_SIZE:
                while kept and kept[-1].image in untouched:
                    dropped.append(kept.pop().image)
            folder.write_patches([p for p in folder.patches() if p.image not in dropped])
            old_names = set(self.ground.classes) - set(classes)
            for image, marks in folder.marks().items():
                if renamed := [Mark(x, y, classes[0]) for x, y, name in marks if name in old_names]:
                    folder.edit(image, add=renamed)
        self.reopen()
        self.prepare(wanted)
        for image in dropped:  # removed last, so that no new patch takes an old one's name
            (folder.path / image).unlink(missing_ok=True)

    def _record_fruit_size(self) -> None:
        """A size that the user states holds for the patches that were cut before, too."""
        with self.folder.locked():
            stated, patches = self.folder.notes().fruit_px, self.folder.patches()
            if stated and any(patch.fruit_px != stated for patch in patches):
                self.folder.write_patches([replace(patch, fruit_px=stated) for patch in patches])

    def _propose_again(self) -> None:
        """Patches that nobody has touched show the detections as they are now."""
        if self.folder.notes().proposed_from == self.ground.state:
            return
        untouched = self.folder.untouched()
        marks = proposals(self.ground, [p for p in self.patches() if p.image in untouched])
        with self.folder.locked():
            if still := self.folder.untouched() & set(marks):
                self.folder.propose({image: marks[image] for image in marks if image in still})
            self.folder.note(proposed_from=self.ground.state)

    def _open_ground(self, changes: dict[str, object]) -> Ground:
        if self.is_survey:
            return ground_of(SurveyFile.open(self.input), self.folder, self.photos)
        notes = self.folder.notes_with(**changes)
        model: Model | None = None
        if notes.improved_model and (self.folder.path / notes.improved_model).is_file():
            model = read_model(self.folder.path / notes.improved_model)
        elif notes.given_model:
            model = read_model(model_path(notes.given_model))
        if model and notes.gsd_mm and (fault := model.card.too_coarse(notes.gsd_mm)):
            raise AgricountError(f"The photos are {fault}.")
        return PlainGround(self.input, model, notes, self.folder.path / ".detections")


def _model_notes(
    folder: ReviewFolder, crop: PathName | None, model: PathName | None
) -> dict[str, object]:
    """The same options again carry on with the improved model. Other options start from theirs."""
    profile, weights = load_crop(Path(crop) if crop else None, Path(model) if model else None)
    shipped = {path: name for name, path in shipped_models().items()}
    given = weights and shipped.get(weights, str(weights.resolve()))
    notes: dict[str, object] = {"crop": profile.name} if crop else {}
    if given != folder.notes().given_model:
        notes |= {"given_model": given, "improved_model": None}
    return notes
