"""The ratio of what is there to what is detected, and the file that carries it to later flights."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import tomli_w
from pydantic import Field

from agricount.runtime.errors import AgricountError
from agricount.runtime.outputs import whole_file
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
    format_version: Literal[1] = 1
    crop: str
    model: str
    model_sha256: str
    confidence: float | None = None
    captured: str
    ratios: tuple[Ratio, ...] = Field(min_length=1)

    @classmethod
    def of(cls, info: SurveyInfo, ratios: list[Ratio]) -> "Calibration":
        return cls(
            crop=info.crop_profile.name,
            model=info.model,
            model_sha256=info.model_sha256,
            confidence=info.settings.get("confidence"),
            captured=info.date_text,
            ratios=tuple(ratios),
        )

    @classmethod
    def read(cls, path: Path, info: SurveyInfo) -> "Calibration":
        saved = cls.from_toml(path)
        now = cls.of(info, list(saved.ratios))
        for field in "crop", "model_sha256", "confidence":
            if getattr(saved, field) != getattr(now, field):
                raise AgricountError(
                    f"{path} was made with another {field.removesuffix('_sha256')} than "
                    "this survey, "
                    "so its ratio does not hold here. Take new --samples."
                )
        if unknown := {name for ratio in saved.ratios for name in ratio.classes} - set(
            info.classes
        ):
            raise AgricountError(
                f"{path} is for the class {min(unknown)}, which this survey lacks."
            )
        return saved

    def write(self, path: Path) -> None:
        with whole_file(path) as scratch:
            scratch.write_text(tomli_w.dumps(self.model_dump(exclude_none=True)), encoding="utf-8")
