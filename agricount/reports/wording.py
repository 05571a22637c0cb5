"""Figures, units and sentences that the terminal and the pages share, in the current language."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from agricount.runtime.language import N_, _, local_name, local_number

if TYPE_CHECKING:
    from agricount.review.estimator import ReviewEstimate
    from agricount.yields.calibration import Ratio

ACRES_PER_HA, SHORT_TONS_PER_T, M2_PER_FT2, FT_PER_M = 2.4710538, 1.1023113, 0.09290304, 1 / 0.3048
NO_FIGURE = "-"

# Each basis of a tonnage, and what its range is called.
RANGE_NAMES = {
    N_("calibrated"): N_("95% interval"),
    N_("carried"): N_("likely range"),
    N_("assumed"): N_("indicative range"),
}


def decimals_for(value: float, digits: int) -> int:
    """The decimal place of a value's last significant digit. For tens it is -1."""
    return digits - 1 - math.floor(math.log10(value)) if 0 < value < math.inf else 0


def figure(value: float, digits: int = 3) -> str:
    """That many significant digits, and never an exponent."""
    return with_decimals(value, decimals_for(value, digits))


def with_decimals(value: float, decimals: int) -> str:
    if not math.isfinite(value):
        return NO_FIGURE
    return local_number(round(value, decimals), f",.{max(decimals, 0)}f")


def percent(share: float) -> str:
    """In whole percents, but for a share so small that it would read as none."""
    if not math.isfinite(share):
        return NO_FIGURE
    return local_number(share, ".1%" if 0 < share < 0.01 else ".0%")


def from_to(low: str, high: str) -> str:
    return _("{low} to {high}", low=low, high=high)


def local_dates(date_text: str) -> str:
    """A survey's day, or its span of days, as `SurveyInfo.date_text` gives them."""
    days = date_text.split(" to ")
    if len(days) == 2:
        return from_to(*days)
    return _("on an unknown day") if date_text == "unknown" else date_text


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


class Unit(NamedTuple):
    """`factor` is how many of it make the metric unit of the tables."""

    name: str
    factor: float

    def text(self, metric: float, digits: int = 3) -> str:
        if not math.isfinite(metric):
            return NO_FIGURE
        return f"{figure(metric * self.factor, digits)} {self.name}"


@dataclass(frozen=True)
class Units:
    """What tonnes, hectares, fruit per m², tonnes per hectare and metres are shown in."""

    mass: Unit
    small_mass: Unit
    area: Unit
    density: Unit
    per_area: Unit
    length: Unit

    @classmethod
    def choose(cls, system: str, total_t: float, area_ha: float) -> Units:
        """Small plots get kilograms and square metres, or pounds and square feet."""
        if system == "imperial":
            pounds = Unit("lb", 2000 * SHORT_TONS_PER_T)
            return cls(
                pounds if total_t < 1 else Unit(_("short tons"), SHORT_TONS_PER_T),
                pounds,
                Unit("ft²", 1e4 / M2_PER_FT2) if area_ha < 0.1 else Unit("acres", ACRES_PER_HA),
                Unit("ft²", M2_PER_FT2),
                Unit(_("tons/acre"), SHORT_TONS_PER_T / ACRES_PER_HA),
                Unit("ft", FT_PER_M),
            )
        return cls(
            Unit("kg", 1000) if total_t < 1 else Unit("t", 1),
            Unit("kg", 1000),
            Unit("m²", 1e4) if area_ha < 0.1 else Unit("ha", 1),
            Unit("m²", 1),
            Unit("t/ha", 1),
            Unit("m", 1),
        )


def ratio_line(ratio: Ratio) -> str:
    """What the samples showed of one group of classes."""
    classes = _(" and ").join(map(local_name, ratio.classes))
    what = f"{ratio.variety} {classes}".strip()
    return _(
        "{what}: {ratio} {unit} for each one detected (standard error {error}, {samples} samples)",
        what=what,
        ratio=figure(ratio.ratio, 4),
        unit=sample_unit(ratio),
        error=figure(ratio.standard_error),
        samples=ratio.samples,
    )


def sample_unit(ratio: Ratio) -> str:
    return _("fruit") if ratio.unit == "fruit" else ratio.unit


def review_verdict(review: ReviewEstimate) -> str:
    """The detector's error, in one sentence."""
    recall, precision = review.recall, review.precision
    if recall is None and precision is None:
        return _("The checked patches hold no fruit and no boxes.")
    if precision is None:
        false = _("it put no box on these patches")
    else:
        false = _("{share:.0%} of its boxes are false", share=1 - precision.value)
    if recall is None:
        return _("The checked patches hold no fruit, so on them {false}.", false=false)
    return _(
        "The detector finds {recall:.0%} ({low:.0f} to {high:.0f}) of the fruit that a person "
        "sees; {false}.",
        recall=recall.value,
        low=100 * recall.low,
        high=100 * recall.high,
        false=false,
    )


def corrected_count(review: ReviewEstimate) -> str:
    return _(
        "Corrected count: {count:,.0f} fruit (95% interval {low:,.0f} to {high:,.0f}), against "
        "{detected:,} detected.",
        count=review.count.value,
        low=review.count.low,
        high=review.count.high,
        detected=review.detected,
    )
