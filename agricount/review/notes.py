"""review.json: what a review remembers beside its patches and points."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints

from agricount.labels.labelled import UNSURE_CLASS
from agricount.runtime.validation import Checked


def _require_distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    if len({UNSURE_CLASS, *map(str.casefold, names)}) <= len(names):
        raise ValueError(f"the names must differ from each other and from {UNSURE_CLASS}")
    return names


ClassName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=60)]
ClassNames = Annotated[tuple[ClassName, ...], AfterValidator(_require_distinct)]
FruitPx = Annotated[float, Field(ge=3, le=1000)]


class RasterFrame(Checked):
    """Where an orthomosaic's pixels lie, so that the estimate does not need the raster."""

    size: tuple[int, int]
    transform: tuple[float, float, float, float, float, float]
    crs: str


class Score(Checked):
    """How one detector does on the held-out patches. A share of nothing is None."""

    recall: float | None
    precision: float | None
    right_class: float | None  # of the fruit that it finds


class Comparison(Checked):
    """The outcome of the last fine-tuning."""

    against: str  # the state of the detections that `before` scores
    model: str | None  # the file in the review's folder, which is kept only if it is better
    trained_on: int  # patches
    held_out: int
    before: Score
    after: Score


class Notes(Checked):
    format_version: Literal[1] = 1
    seed: int = Field(default=0, ge=0)
    crop: str = ""  # reviews of one crop can train a model together
    fruit_px: FruitPx | None = None  # as the user has stated it
    proposed_from: str = ""  # the state of the detections that the untouched dots show
    rasters: dict[str, RasterFrame] = Field(default_factory=dict)
    comparison: Comparison | None = None
    # Plain photos have no survey to remember these:
    given_model: str | None = None  # a shipped model's name, or a path
    improved_model: str | None = None  # the file in the review's folder that has taken its place
    gsd_mm: float | None = Field(default=None, gt=0)
    classes: ClassNames = ()
