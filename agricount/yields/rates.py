"""Kilograms for each detected fruit: from samples, a saved calibration, or the crop's profile."""

from dataclasses import dataclass

import numpy as np

from agricount.crops import Assumption, Crop, FruitClass
from agricount.fields.blocks import Blocks
from agricount.runtime.errors import AgricountError
from agricount.yields.calibration import Ratio

BASES = "calibrated", "carried", "assumed"  # from the firmest down
# Assumed relative errors, for want of published figures.
STATED_SIGMA = 0.05  # a fruit mass that the user gives
CARRIED_SIGMA = 0.15  # a ratio's drift between flights
BORROWED_SIGMA = 0.3  # one class's ratio used for another


@dataclass(frozen=True)
class Rate:
    """`errors` maps each source of error to its relative size. Equal keys move together."""

    kg: float
    basis: str
    ratio: Ratio | None = None
    errors: tuple[tuple[str, float], ...] = ()
    bounds: tuple[float, float] = (1, 1)  # of an assumed rate, as factors
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Rates:
    crop: Crop
    ratios: tuple[Ratio, ...] = ()
    carried: bool = False
    fruit_mass_g: float | None = None
    visible_share: float | None = None

    def usual_classes(self, classes: tuple[str, ...]) -> tuple[str, ...]:
        """Those that a sample with no class covers."""
        usual = [name for name in classes if not self._details(name).needs_samples]
        return tuple([name for name in usual if self._details(name).mass_g] or usual or classes)

    def check_varieties(self, varieties: set[str], source: object) -> None:
        sampled = {ratio.variety.casefold() for ratio in self.ratios}
        if self.ratios and not any(self._ratios_for(variety) for variety in varieties):
            raise AgricountError(
                f"{source} is for {', '.join(sorted(sampled))}, but no block has that `variety`."
            )

    def for_blocks(self, blocks: Blocks, classes: tuple[str, ...]) -> list[list[Rate | None]]:
        details = zip(blocks.frame["variety"], blocks.frame["fruit_mass_g"].fillna(0), strict=True)
        return [[self.rate(name, classes, *own) for name in classes] for own in details]

    def rate(
        self, name: str, classes: tuple[str, ...], variety: str, block_mass_g: float | None
    ) -> Rate | None:
        """None where a class can give no tonnes."""
        details, ratios = self._details(name), self._ratios_for(variety)
        usual = name in self.usual_classes(classes) and not details.needs_samples
        mass = details.mass_g
        if (stated_g := block_mass_g or self.fruit_mass_g) and (mass or usual):
            mass = Assumption(
                typical=stated_g,
                low=stated_g * (1 - 2 * STATED_SIGMA),
                high=stated_g * (1 + 2 * STATED_SIGMA),
            )
        own = sorted(
            (r for r in ratios if name in r.classes), key=lambda r: (not r.variety, len(r.classes))
        )
        if own:
            return self._from_ratio(own[0], name, mass, borrowed=False)
        if not (usual and mass):
            return None
        lenders = [r for r in ratios if set(r.classes) <= set(self.usual_classes(classes))]
        return (
            self._from_ratio(lenders[0], name, mass, borrowed=True)
            if lenders
            else self._assumed(mass)
        )

    def _details(self, name: str) -> FruitClass:
        return self.crop.classes.get(name) or FruitClass()

    def _ratios_for(self, variety: str) -> list[Ratio]:
        only_one = len({ratio.variety.casefold() for ratio in self.ratios}) == 1
        return [
            ratio
            for ratio in self.ratios
            if ratio.variety.casefold() in ("", variety.casefold()) or (only_one and not variety)
        ]

    def _from_ratio(
        self, ratio: Ratio, name: str, mass: Assumption | None, borrowed: bool
    ) -> Rate | None:
        kg, errors, notes = ratio.ratio, [], []
        if ratio.unit == "fruit":
            if mass is None:
                return None
            kg *= mass.typical / 1000
            errors.append((f"mass {mass.typical}", float(np.log(mass.high / mass.low) / 4)))
            notes.append(f"Fruit was not weighed: {_mass_text(mass)}.")
        if self.carried:
            errors.append(("carried", CARRIED_SIGMA))
            notes.append(
                "The ratio is carried from another flight, and assumed to drift by "
                f"{CARRIED_SIGMA:.0%}."
            )
        if borrowed:
            errors.append((f"borrowed {name}", BORROWED_SIGMA))
            notes.append(
                f"No sample covers {name} fruit. It takes the ratio of "
                f"{' and '.join(ratio.classes)}, "
                f"with a further assumed error of {BORROWED_SIGMA:.0%}."
            )
        return Rate(kg, BASES[self.carried], ratio, tuple(errors), notes=tuple(notes))

    def _assumed(self, mass: Assumption) -> Rate | None:
        share = self.crop.visible_share
        if stated := self.visible_share:
            share = Assumption(
                typical=stated, low=0.8 * stated, high=max(min(1.2 * stated, 1), stated)
            )
        if share is None:
            return None
        kg = mass.typical / 1000 / share.typical
        bounds = mass.low / 1000 / share.high / kg, mass.high / 1000 / share.low / kg
        note = (
            f"Assumed: {_mass_text(mass)}, and {share.typical:.0%} of the fruit is seen "
            f"({share.low:.0%} to {share.high:.0%})."
        )
        return Rate(kg, "assumed", bounds=bounds, notes=(note,))


def kg_per_fruit(rates: list[list[Rate | None]]) -> np.ndarray:
    """(blocks, classes), with 0 where a class gives no tonnes."""
    return np.array([[rate.kg if rate else 0 for rate in row] for row in rates])


def _mass_text(mass: Assumption) -> str:
    return f"a fruit weighs {mass.typical:g} g ({mass.low:g} to {mass.high:g})"
