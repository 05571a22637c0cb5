"""What `detect` reports of a survey."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyogrio

from agricount.survey.reading import SurveyFile

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SurveySummary:
    """`counts` has the rows of out.csv, and `count` includes fruit outside every block.

    It is `exact` unless overlapping photos could not be matched.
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

    @classmethod
    def of(
        cls, survey: SurveyFile, counts: pd.DataFrame, up_to_date: bool, kept: Path | None = None
    ) -> "SurveySummary":
        photos, info = survey.photos, survey.info
        skipped = photos[photos["status"] == "skipped"]
        return cls(
            survey.path,
            info.date_text,
            int(pyogrio.read_info(survey.path, "detections", force_feature_count=True)["features"]),
            counts,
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
        )

    @property
    def exact(self) -> bool:
        return not self.unverified_share

    def to_dict(self) -> dict[str, Any]:
        rows = self.counts.astype(object).where(self.counts.notna(), None).to_dict("records")
        paths = {"output": str(self.output), "kept": self.kept and str(self.kept)}
        return vars(self) | paths | {"counts": rows, "exact": self.exact}

    def warn(self) -> None:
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
