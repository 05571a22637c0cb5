"""The ratio of what is there to what is detected, and the file that carries it to later flights."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Literal

import numpy as np
import tomli_w
from pydantic import Field

from agricount.review.estimator import ReviewEstimate
from agricount.runtime.validation import Checked
from agricount.survey.schema import SurveyInfo

FEWEST_SAMPLES = 5


class Ratio(Checked):
    """`unit` for each detected fruit of `classes`. An empty `variety` means any."""

    classes: tuple[str, ...] = Field(min_length=1)
    variety: str = ""
    unit: Literal["kg", "fruit"]
    ratio: float = Field(gt=0)
    standard_error: float = Field(ge=0)
    log_sigma: float = Field(ge=0, le=10)  # the jackknife's, which the interval uses
    scatter: float = Field(ge=0, le=100)  # of one sample about the ratio, as a share
    mean_detected: float = Field(gt=0)
    samples: int = Field(ge=FEWEST_SAMPLES)
    # Where fruit was both counted and weighed: its mean mass, and that mean's relative error.
    fruit_g: float | None = Field(default=None, gt=0)
    fruit_g_sigma: float | None = Field(default=None, ge=0, le=10)
    # Where the flight was reviewed: the fruit that a person sees for each detection, likewise.
    review_factor: float | None = Field(default=None, gt=0)
    review_sigma: float | None = Field(default=None, ge=0)

    @classmethod
    def fit(
        cls,
        detected: np.ndarray,
        found: np.ndarray,
        unit: str,
        classes: tuple[str, ...],
        variety: str = "",
    ) -> "Ratio":
        count, ratio = len(detected), found.sum() / detected.sum()
        spread = np.sqrt(((found - ratio * detected) ** 2).sum() / (count - 1))
        return cls.model_validate(
            {
                "classes": classes,
                "variety": variety,
                "unit": unit,
                "ratio": ratio,
                "standard_error": spread / np.sqrt(count) / detected.mean(),
                "log_sigma": np.sqrt(jackknife_variance(detected, found)),
                "scatter": spread / found.mean(),
                "mean_detected": detected.mean(),
                "samples": count,
            }
        )

    def with_fruit_mass(self, counted: np.ndarray, kg: np.ndarray) -> "Ratio":
        sigma = float(np.sqrt(jackknife_variance(counted, kg)))
        each_g = float(1000 * kg.sum() / counted.sum())
        return self.model_copy(update={"fruit_g": each_g, "fruit_g_sigma": sigma})

    def with_review(self, review: ReviewEstimate | None) -> "Ratio":
        if not review or not (correction := review.correction(self.classes)):
            return self
        factor, sigma = correction
        return self.model_copy(update={"review_factor": factor, "review_sigma": sigma})


def jackknife_variance(x: np.ndarray, y: np.ndarray) -> float:
    """Of log(sum(y) / sum(x)). With few skewed samples the usual formula is too small."""
    left_out = np.log((y.sum() - y).clip(0.1 * y.sum()) / (x.sum() - x).clip(0.1 * x.sum()))
    return float((len(x) - 1) * left_out.var())


@dataclass(frozen=True)
class Fit:
    """A ratio, and the samples behind it."""

    ratio: Ratio
    detected: np.ndarray
    found: np.ndarray


class Calibration(Checked):
    """out.calibration.toml. Format 1 lacks the fields of a ratio that may be None."""

    format_version: Literal[1, 2] = 2
    crop: str
    model: str
    model_sha256: str
    confidence: float | None = None
    captured: str
    ratios: tuple[Ratio, ...] = Field(min_length=1)

    @classmethod
    def of(cls, info: SurveyInfo, ratios: Iterable[Ratio]) -> "Calibration":
        return cls(
            crop=info.crop_profile.name,
            model=info.model,
            model_sha256=info.model_sha256,
            confidence=info.settings.get("confidence"),
            captured=info.date_text,
            ratios=tuple(ratios),
        )

    @property
    def day(self) -> date | None:
        """The first day of the flight that was sampled, if it is known."""
        try:
            return date.fromisoformat(self.captured[:10])
        except ValueError:
            return None

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump(exclude_none=True))
