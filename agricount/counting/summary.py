"""What `detect` reports of a survey."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from agricount.survey.derived import Contents
from agricount.survey.reading import SurveyFile, ask_for_classes

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SurveySummary:
    """`counts` has the rows of out.csv, and `count` includes fruit outside every block.

    It is `exact` unless overlapping photos could not be matched, and `up_to_date` if the
    detections were already there. `kept` is where an earlier survey was put. `unclassed` has the
    ids of the points that a person left without a known class.
    """

    output: Path
    date: str
    count: int
    counts: pd.DataFrame
    seen_m2: float
    photos: dict[str, int]
    skipped: dict[str, str]
    residual_px: float
    scale_sigma: float
    unverified_share: float
    up_to_date: bool
    kept: Path | None
    classes: tuple[str, ...]
    unclassed: list[int]

    @classmethod
    def of(
        cls,
        survey: SurveyFile,
        contents: Contents,
        up_to_date: bool = False,
        kept: Path | None = None,
    ) -> "SurveySummary":
        photos, info = survey.photos, survey.info
        skipped = photos[photos["status"] == "skipped"]
        return cls(
            survey.path,
            info.date_text,
            contents.detections.total,
            contents.detections.table,
            round(survey.coverage.area, 2),
            {
                name: int((photos["status"] == name).sum())
                for name in ("matched", "tags_only", "skipped")
            },
            dict(zip(skipped["photo"], skipped["reason"], strict=True)),
            round(info.residual_px, 2),
            round(info.scale_sigma, 4),
            round(info.unverified_share, 4),
            up_to_date,
            kept,
            info.classes,
            contents.detections.unclassed_ids,
        )

    @property
    def exact(self) -> bool:
        return not self.unverified_share

    def to_dict(self) -> dict[str, Any]:
        rows = self.counts.astype(object).where(self.counts.notna(), None).to_dict("records")
        paths = {"output": str(self.output), "kept": self.kept and str(self.kept)}
        return vars(self) | paths | {"counts": rows, "exact": self.exact}

    def warn(self) -> None:
        """Logs what a user must know. What was said when it was counted is not said again."""
        if self.unclassed:
            log.warning(ask_for_classes(self.output, "detections", self.unclassed, self.classes))
        if self.up_to_date:
            return
        for name, reason in self.skipped.items():
            log.warning("Skipped %s: %s.", name, reason)
        if not self.exact:
            log.warning(
                "The count is approximate: %.0f%% of it comes from overlapping photos that could "
                "not be matched. The photos layer names them.",
                100 * self.unverified_share,
            )
        if not self.count:
            log.warning("No fruit was found. Check the crop, and look at the photos.")


def problems_of(photos: pd.DataFrame) -> dict[str, str]:
    """From the `photos` layer, the reason for each photo that was skipped or is unverified."""
    faulty = photos[(photos["status"] == "skipped") | photos["unverified"]]
    return dict(zip(faulty["photo"], faulty["reason"], strict=True))
