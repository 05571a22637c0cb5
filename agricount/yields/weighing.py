"""Kilograms for each detected fruit: from samples, a saved calibration, or the crop's profile."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from agricount.crops import Assumption, Crop
from agricount.fields.blocks import Blocks
from agricount.runtime.errors import AgricountError
from agricount.runtime.language import _, local_name
from agricount.yields.calibration import Ratio

BASES = "calibrated", "carried", "assumed"  # from the firmest down
# Assumed relative errors, for want of published figures.
STATED_MASS_SIGMA = 0.05  # a fruit mass that the user gives
STATED_SHARE_MARGIN = 0.2  # each way from a visible share that the user gives
LATER_FRUIT_SIGMA = 0.08  # the harvest mass of growing fruit, about that of the fruit weighed now
BORROWED_SIGMA = 0.3  # one class's ratio used for another


@dataclass(frozen=True)
class KgPerDetection:
    """What one detection of a class stands for in a block, and how well that is known.

    `errors` pairs each source of error with its relative size. Equal sources move together.
    """

    kg: float
    basis: str
    ratio: Ratio | None = None
    errors: tuple[tuple[str, float], ...] = ()
    bounds: tuple[float, float] = (1, 1)  # of an assumed figure, as factors
    notes: tuple[str, ...] = ()


class Doubt(NamedTuple):
    """A relative error, and the sentence that explains it to the reader."""

    sigma: float
    note: str


@dataclass(frozen=True)
class Weighing:
    """All that is known of the weight behind a survey's detections."""

    crop: Crop
    classes: tuple[str, ...]
    fruit_mass_g: float | None = None
    visible_share: float | None = None
    ratios: tuple[Ratio, ...] = ()
    drift: Doubt | None = None  # of ratios that are carried from another flight
    absent: Collection[tuple[tuple[str, ...], str]] = ()  # classes, and a variety that has none

    def for_blocks(self, blocks: Blocks) -> list[list[KgPerDetection | None]]:
        """For each block and class. None where a class can give no tonnes."""
        details = zip(blocks.frame["variety"], blocks.frame["fruit_mass_g"].fillna(0), strict=True)
        return [[self._for_class(name, *own) for name in self.classes] for own in details]

    def _for_class(self, name: str, variety: str, block_mass_g: float) -> KgPerDetection | None:
        details, ratios = self.crop.details(name), _ratios_for(variety, self.ratios)
        usual = self.crop.usual_classes(self.classes)
        is_usual = name in usual and not details.needs_samples
        mass = details.mass_g
        stated_g = block_mass_g or self.fruit_mass_g
        if stated_g and (mass or is_usual):
            margin_g = 2 * STATED_MASS_SIGMA * stated_g
            mass = Assumption(typical=stated_g, low=stated_g - margin_g, high=stated_g + margin_g)
        own = [ratio for ratio in ratios if name in ratio.classes]
        lenders = [ratio for ratio in ratios if set(ratio.classes) <= set(usual)]
        weighed = None if stated_g else self._weighed_like(name, ratios)
        if own:
            closest = min(own, key=lambda ratio: (not ratio.variety, len(ratio.classes)))
            return self._from_ratio(closest, name, mass, weighed)
        if not (is_usual and mass) or self._is_absent(name, variety):
            return None
        return self._from_ratio(lenders[0], name, mass, weighed) if lenders else self._assumed(mass)

    def _is_absent(self, name: str, variety: str) -> bool:
        return any(
            name in classes and sampled.casefold() in ("", variety.casefold())
            for classes, sampled in self.absent
        )

    def _weighed_like(self, name: str, ratios: list[Ratio]) -> Ratio | None:
        """A ratio whose fruit was counted and weighed, and is what this class will grow into."""
        mass = self.crop.details(name).mass_g
        is_growing = self.crop.at_harvest_mass(name) is False
        for ratio in ratios:
            is_alike = is_growing and self.crop.details(ratio.classes[0]).mass_g == mass
            if ratio.fruit_g and (name in ratio.classes or is_alike):
                return ratio
        return None

    def _from_ratio(
        self, ratio: Ratio, name: str, mass: Assumption | None, weighed: Ratio | None
    ) -> KgPerDetection | None:
        kg, doubts = ratio.ratio, {}
        if ratio.unit == "fruit":
            if weighed and weighed.fruit_g:
                each_g = weighed.fruit_g
                doubt = Doubt(
                    float(np.hypot(weighed.fruit_g_sigma or 0, LATER_FRUIT_SIGMA)),
                    _(
                        "Fruit that was only counted is taken to reach {grams:g} g, as the "
                        "weighed fruit did.",
                        grams=float(f"{each_g:.3g}"),
                    ),
                )
            elif mass:
                each_g = mass.typical
                note = _("Fruit was not weighed: {mass}.", mass=_mass_text(mass))
                doubt = Doubt(float(np.log(mass.high / mass.low) / 4), note)
            else:
                return None
            kg *= each_g / 1000
            doubts[f"mass {each_g}"] = doubt
        if self.drift:
            doubts["carried"] = self.drift
        if name not in ratio.classes:
            note = _(
                "No sample covers {name} fruit. It takes the ratio of {lender}, with a further "
                "assumed error of {sigma:.0%}.",
                name=local_name(name),
                lender=" + ".join(map(local_name, ratio.classes)),
                sigma=BORROWED_SIGMA,
            )
            doubts[f"borrowed {name}"] = Doubt(BORROWED_SIGMA, note)
        return KgPerDetection(
            kg,
            "carried" if self.drift else "calibrated",
            ratio,
            errors=tuple((source, doubt.sigma) for source, doubt in doubts.items()),
            notes=tuple(doubt.note for doubt in doubts.values()),
        )

    def _assumed(self, mass: Assumption) -> KgPerDetection | None:
        share = self.crop.visible_share
        if stated := self.visible_share:
            margin = STATED_SHARE_MARGIN * stated
            share = Assumption(typical=stated, low=stated - margin, high=min(stated + margin, 1))
        if share is None:
            return None
        kg = mass.typical / 1000 / share.typical
        bounds = mass.low / 1000 / share.high / kg, mass.high / 1000 / share.low / kg
        note = _(
            "Assumed: {mass}, and {typical:.0%} of the fruit is seen ({low:.0%} to {high:.0%}).",
            mass=_mass_text(mass),
            **share.model_dump(),
        )
        return KgPerDetection(kg, "assumed", bounds=bounds, notes=(note,))


def require_some_variety(ratios: Sequence[Ratio], varieties: set[str], source: Path) -> None:
    """Refuses ratios that apply to none of the blocks' `varieties`."""
    if not any(_ratios_for(variety, ratios) for variety in varieties):
        sampled = ", ".join(sorted({ratio.variety for ratio in ratios}))
        raise AgricountError(f"{source} is for {sampled}, but no block has that `variety`.")


def _ratios_for(variety: str, ratios: Sequence[Ratio]) -> list[Ratio]:
    """A block that names no variety takes any ratio, unless several varieties were sampled."""
    takes_any = not variety and len({ratio.variety.casefold() for ratio in ratios}) == 1
    return [r for r in ratios if takes_any or r.variety.casefold() in ("", variety.casefold())]


def _mass_text(mass: Assumption) -> str:
    return _("a fruit weighs {typical:g} g ({low:g} to {high:g})", **mass.model_dump())
