"""Carries a saved calibration to another flight, where that can honestly be done."""

from pathlib import Path

import numpy as np

from agricount.review.estimator import ReviewEstimate
from agricount.runtime.errors import AgricountError
from agricount.runtime.language import _, ngettext
from agricount.survey.schema import SurveyInfo
from agricount.yields.calibration import Calibration, Ratio
from agricount.yields.weighing import Doubt, require_some_variety

# Assumed: a ratio differs by this much between two flights, and drifts on like a random walk, so
# that the variance has doubled after DRIFT_DAYS.
FLIGHT_SIGMA, DRIFT_DAYS = 0.15, 14
SEASON_DAYS = 120


def carry(
    path: Path, info: SurveyInfo, review: ReviewEstimate | None, varieties: set[str]
) -> tuple[tuple[Ratio, ...], Doubt]:
    """The saved ratios as they apply to this survey, and how far they may have drifted."""
    saved = Calibration.from_toml(path)
    _require_same_crop(saved, info, path)
    require_some_variety(saved.ratios, varieties, path)
    age_days = _age_days(saved, info, path)
    corrected = [_through_reviews(ratio, review) for ratio in saved.ratios]
    ratios = tuple(filter(None, corrected))
    sigma = FLIGHT_SIGMA * np.sqrt(1 + (SEASON_DAYS if age_days is None else age_days) / DRIFT_DAYS)
    if age_days is None:
        note = _(
            "The ratio is carried from another flight (date: {date}). The time between the two is "
            "unknown, so it is assumed to have drifted by {sigma:.0%}.",
            date=saved.captured if saved.day else "?",
            sigma=sigma,
        )
    else:
        note = ngettext(
            "The ratio is carried from the flight of {date}, {count} day from this one, and is "
            "assumed to have drifted by {sigma:.0%}.",
            "The ratio is carried from the flight of {date}, {count} days from this one, and is "
            "assumed to have drifted by {sigma:.0%}.",
            age_days,
            date=saved.captured,
            sigma=sigma,
        )
    if len(ratios) == len(saved.ratios):
        note += " " + _("The reviews of both flights correct it for what the detector missed.")
        return ratios, Doubt(float(sigma), note)
    _require_same_detector(saved, info, path)
    return saved.ratios, Doubt(float(sigma), note)


def _require_same_crop(saved: Calibration, info: SurveyInfo, path: Path) -> None:
    crop = info.crop_profile
    if saved.crop != crop.name:
        raise AgricountError(
            f"{path} was made with another crop than this survey: {saved.crop}, not {crop.name}."
        )
    for ratio in saved.ratios:
        for name in ratio.classes:
            if name not in info.classes:
                raise AgricountError(f"{path} is for the class {name}, which this survey lacks.")
            if ratio.unit == "kg" and crop.at_harvest_mass(name) is False:
                raise AgricountError(
                    f"{path} was made by weighing {name} fruit, which did not yet weigh what it "
                    "will at harvest, so it gives too little. Draw new --plots and pick them."
                )


def _age_days(saved: Calibration, info: SurveyInfo, path: Path) -> int | None:
    """The days between the two flights, or None if either has no date."""
    if not saved.day or not info.dates:
        return None
    if (days := abs((info.dates[0] - saved.day).days)) > SEASON_DAYS:
        raise AgricountError(
            f"{path} is from {saved.day}, {days} days from this flight. A ratio does not hold from "
            "one season to another. Draw new --plots and pick them."
        )
    return days


def _require_same_detector(saved: Calibration, info: SurveyInfo, path: Path) -> None:
    if saved.model_sha256 != info.model_sha256:
        change = "another model, or other weights,"
    elif saved.confidence != info.settings.get("confidence"):
        change = "another confidence"
    else:
        return
    raise AgricountError(
        f"{path} was made with {change} than this survey, so its ratio does not hold here. Detect "
        "the sampled flight again as this one was, and run `yield --samples` on it. Or `review` "
        "both flights, and then run `yield --samples` on the sampled one again."
    )


def _through_reviews(ratio: Ratio, review: ReviewEstimate | None) -> Ratio | None:
    """The ratio for this flight's detections, or None unless both flights were reviewed.

    What carries over is the crop for each fruit that a person sees in the photos.
    """
    now = review.correction(ratio.classes) if review else None
    if not now or not ratio.review_factor:
        return None
    factor = now[0] / ratio.review_factor
    sigmas = ratio.log_sigma, ratio.review_sigma or 0, now[1]
    return ratio.model_copy(
        update={
            "ratio": ratio.ratio * factor,
            "standard_error": ratio.standard_error * factor,
            "mean_detected": ratio.mean_detected / factor,
            "log_sigma": float(np.linalg.norm(sigmas)),
            "review_factor": now[0],
            "review_sigma": now[1],
        }
    )
