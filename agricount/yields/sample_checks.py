"""Refuses samples that the crop cannot have given, and names the line of a likely slip."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from agricount.crops import Crop
from agricount.runtime.errors import AgricountError
from agricount.runtime.sheets import Row

MASS_MARGIN = 2  # a fruit may weigh this factor outside its profile's range
HIDDEN_MARGIN = 5  # and a canopy may hide this factor more than its profile's worst
MOST_HIDDEN = 100  # fruit for each one detected, where the profile gives no visible share
# A few detections in any plot may be false or lie just outside it, and a share may have the wrong
# class. Where nearly all fruit shows, those can outnumber the hidden ones.
STRAY_FRUIT, MISCLASSED_SHARE = 3, 0.05
MOSTLY_SEEN, LEAST_FOUND_IF_MOSTLY_SEEN = 0.7, 0.7
# A slipped decimal is a factor of 10. Real plots differ from their median by up to 5.
ODD_FACTORS, ODD_SIGMAS = (5, 6.5), 3
SIGMAS_IN_MAD = 1.4826
IF_RIGHT = "If it is right, write yes beside it in a column `checked`."


@dataclass(frozen=True)
class Sample:
    """What was found of some classes in one place, and detected there. NaN was not measured."""

    row: Row
    place: Hashable
    kg: float
    counted: float
    detected: float
    all_detected: float  # of every class

    @property
    def is_checked(self) -> bool:
        return self.row.cells.get("checked", "").casefold() in ("yes", "y", "x", "sí", "si", "true")


def check_samples(samples: Sequence[Sample], classes: Sequence[str], crop: Crop) -> None:
    """`samples` are all of the same `classes` and variety."""
    what = " and ".join(classes)
    masses = [mass for name in classes if (mass := crop.details(name).mass_g)]
    lightest_g = min((mass.low for mass in masses), default=np.nan)
    heaviest_g = max((mass.high for mass in masses), default=np.nan)
    _check_not_repeated(samples, what)
    _check_weight_for_detections(samples, what, crop, heaviest_g)
    for sample in samples:
        if not sample.is_checked:
            _check_fruit_mass(sample, what, lightest_g, heaviest_g)
            _check_enough_found(sample, what, crop, lightest_g)
    detected = np.array([sample.detected for sample in samples])
    kg, counted = np.array([(sample.kg, sample.counted) for sample in samples]).T
    _check_alike(samples, kg, detected, f"the weight of {what} fruit")
    _check_alike(samples, counted, detected, f"the count of {what} fruit")


def _check_not_repeated(samples: Sequence[Sample], what: str) -> None:
    first: dict[Hashable, Sample] = {}
    for sample in samples:
        if (earlier := first.setdefault(sample.place, sample)) is not sample:
            raise AgricountError(
                f"{sample.row.place} repeats the plot or block of {earlier.row.line_name}, for "
                f"{what}. Correct its name, or add both picks into one line."
            )


def _check_weight_for_detections(
    samples: Sequence[Sample], what: str, crop: Crop, heaviest_g: float
) -> None:
    """Catches a whole column in the wrong unit, which no comparison between lines can."""
    weighed = [sample for sample in samples if sample.kg > 0]
    if not weighed:
        return
    each_g = np.median([1000 * s.kg / (s.detected + STRAY_FRUIT) for s in weighed])
    most_hidden = HIDDEN_MARGIN / crop.visible_share.low if crop.visible_share else MOST_HIDDEN
    if each_g > heaviest_g * most_hidden:
        raise AgricountError(
            f"{weighed[0].row.place} and the rest come to {each_g:,.0f} g for each {what} fruit "
            f"detected, but one weighs {heaviest_g:g} g at most. If these are grams, end the "
            "column's name with g in place of kg. It may also end with lb or oz."
        )


def _check_fruit_mass(sample: Sample, what: str, lightest_g: float, heaviest_g: float) -> None:
    # A few fruit weigh less than a field scale can show.
    if not (sample.kg >= 0 and sample.counted >= 0) or max(sample.kg * 50, sample.counted / 20) < 1:
        return
    each_g = 1000 * sample.kg / max(sample.counted, 1)
    if each_g < lightest_g / MASS_MARGIN or each_g > heaviest_g * MASS_MARGIN:
        raise AgricountError(
            f"{sample.row.place}: {sample.kg:g} kg for {sample.counted:g} {what} fruit is "
            f"{each_g:.3g} g each, where {lightest_g:g} to {heaviest_g:g} is usual. Check the "
            f"decimal point and the unit, and that all that was weighed was counted. {IF_RIGHT}"
        )


def _check_enough_found(sample: Sample, what: str, crop: Crop, lightest_g: float) -> None:
    least = sample.detected - STRAY_FRUIT - MISCLASSED_SHARE * sample.all_detected
    if not crop.visible_share or crop.visible_share.high > MOSTLY_SEEN:
        least *= LEAST_FOUND_IF_MOSTLY_SEEN
    if sample.counted < least:
        found = f"{sample.counted:g}"
    elif np.isnan(sample.counted) and 1000 * sample.kg < least * lightest_g:
        found = f"{sample.kg:g} kg"
    else:
        return
    raise AgricountError(
        f"{sample.row.place}: {found} is fewer {what} fruit than the {sample.detected:.0f} that "
        "were detected there. Check the figure and the plot, and leave the line blank if the plot "
        f"was not picked. {IF_RIGHT}"
    )


def _check_alike(
    samples: Sequence[Sample], found: np.ndarray, detected: np.ndarray, what: str
) -> None:
    """Names the first line that is far out of proportion, and large enough to matter."""
    usable = (found > 0) & (detected > 0)
    if usable.sum() < 3:
        return
    logs = np.log(found[usable] / detected[usable])
    usual = np.exp(np.median(logs))
    sigma = SIGMAS_IN_MAD * np.median(np.abs(logs - np.log(usual)))
    limit = np.clip(np.exp(ODD_SIGMAS * sigma), *ODD_FACTORS)
    typical = np.median(found[usable])
    too_much = (found > limit * usual * (detected + STRAY_FRUIT)) & (found > 2 * typical)
    too_little = (found * limit < usual * (detected - STRAY_FRUIT)) & (found < typical / 2)
    for line in np.flatnonzero(too_much | too_little).tolist():
        if not samples[line].is_checked:
            raise AgricountError(
                f"{samples[line].row.place}: {what} is {found[line]:g}, but going by the other "
                f"lines its detections would give about {usual * detected[line]:.3g}. Check for a "
                f"slipped decimal point. {IF_RIGHT}"
            )
