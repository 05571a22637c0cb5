"""What a review has shown so far, as figures and as sentences."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from agricount.reports.wording import corrected_count, review_verdict
from agricount.review.estimate import FEWEST_TO_QUOTE, estimate_of, has_trained
from agricount.review.estimator import FEWEST_PATCHES, Estimate, ReviewEstimate
from agricount.review.folder import ReviewFolder
from agricount.review.ground import Ground

FEWEST_TO_DOUBT = 50  # dots, all left as they were, before we ask whether anyone looked


@dataclass(frozen=True)
class ReviewSummary:
    """`patches` and `checked` leave out the `trained` patches, which cannot vouch for the model."""

    folder: Path
    is_survey: bool
    patches: int
    checked: int
    trained: int
    unchanged_dots: int  # on the checked patches, if none of them has a correction; else 0
    estimate: ReviewEstimate | None

    @classmethod
    def of(cls, ground: Ground, folder: ReviewFolder, is_survey: bool) -> Self:
        drawn, marks = ground.own_patches(folder.patches()), folder.marks()
        vouching = [patch for patch in drawn if not has_trained(ground.card, folder, patch)]
        checked = {patch.image for patch in vouching if patch.checked}
        dots = sum(len(marks.get(image, ())) for image in checked)
        return cls(
            folder.path,
            is_survey,
            patches=len(vouching),
            checked=len(checked),
            trained=len(drawn) - len(vouching),
            unchanged_dots=dots if checked <= folder.as_proposed() else 0,
            estimate=estimate_of(ground, folder),
        )

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints. A figure that is not known yet is None."""
        found = self.estimate
        classes = found.classes if found else {}
        return {
            "folder": str(self.folder),
            "patches": self.patches,
            "checked": self.checked,
            "trained": self.trained,
            **_figures("recall", found.recall if found else None, 4),
            **_figures("precision", found.precision if found else None, 4),
            **_figures("count", found.count if found else None, None),
            "detected": found.detected if found else None,
            "classes": {name: _figures("count", count, None) for name, count in classes.items()},
            "notes": self.notes(),
        }

    def verdict(self) -> str:
        """The detector's error, in one sentence."""
        if self.estimate is None:
            return f"Check at least {FEWEST_PATCHES} patches to see the detector's error."
        return review_verdict(self.estimate)

    def notes(self) -> list[str]:
        """What a reader must know before relying on the figures."""
        notes = []
        if self.estimate and self.is_survey and self.checked < FEWEST_TO_QUOTE:
            notes.append(f"The report uses a review once {FEWEST_TO_QUOTE} patches are checked.")
        if self.trained:
            notes.append(
                f"Left out, because they trained this model: {self.trained} of the patches."
            )
        if self.unchanged_dots >= FEWEST_TO_DOUBT:
            notes.append(
                f"None of the {self.unchanged_dots:,} dots was corrected, and none was added. "
                "These figures hold only if someone looked for mistakes."
            )
        return notes

    def describe(self) -> str:
        lines = [f"{self.checked} of {self.patches} patches are checked.", self.verdict()]
        if self.estimate:
            lines.append(corrected_count(self.estimate))
        return "\n".join([*lines, *self.notes(), f"The patches and points are in {self.folder}."])


def _figures(name: str, found: Estimate | None, digits: int | None) -> dict[str, float | None]:
    keys = name, f"{name}_low", f"{name}_high"
    if found is None:
        return dict.fromkeys(keys)
    values = (round(value, digits) for value in (found.value, found.low, found.high))
    return dict(zip(keys, values, strict=True))
