"""Sets what was found in the field against what was detected there, and fits the ratios."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from agricount.crops import Crop
from agricount.fields.blocks import Blocks
from agricount.runtime.errors import AgricountError
from agricount.runtime.language import _
from agricount.survey.reading import SurveyFile
from agricount.yields.block_figures import BlockFigures
from agricount.yields.calibration import FEWEST_SAMPLES, Fit, Ratio
from agricount.yields.fruit import Fruit
from agricount.yields.sample_checks import Sample, check_samples
from agricount.yields.sample_places import Places, find_places
from agricount.yields.sample_sheet import SampleSheet

FEWEST_WITH_FRUIT = 3
RARE_SHARE = 0.05  # a class with less of the fruit in the plots can do without a ratio of its own
NAMED_LINES = 8

Group = tuple[tuple[str, ...], str]  # the classes that some samples cover, and their variety


@dataclass(frozen=True)
class Samples:
    """What a samples file shows."""

    fits: list[Fit]
    absent: set[Group]  # detected in the plots, but hardly found there
    bearing_blocks: set[str]  # in which fruit was found
    by_block: bool  # each sample is a whole block
    notes: list[str]

    @classmethod
    def read(
        cls,
        path: Path,
        survey: SurveyFile,
        fruit: Fruit,
        blocks: Blocks,
        figures: Sequence[BlockFigures],
    ) -> "Samples":
        crop = survey.info.crop_profile
        sheet = SampleSheet.read(path, fruit.classes, survey.crs)
        sheet.check_dates(survey.info.dates)
        places = find_places(sheet, survey, fruit, figures)
        groups, notes = _grouped(sheet, places, crop, fruit.classes), _notes_on(sheet)
        found = {group: _fruit_found(own, group[0], crop) for group, own in groups.items()}
        fits, absent = [], set()
        for group, samples in groups.items():
            if _is_growing(group[0], crop) and any(sample.kg >= 0 for sample in samples):
                samples = _without_weights(samples, group[0], crop, fruit.classes)
                note = _("Fruit that is still growing is used by its count, not by its weight.")
                notes.append(note)
            check_samples(samples, group[0], crop)
            in_all = sum(each for other, each in found.items() if other[1] == group[1])
            is_rare = found[group] < RARE_SHARE * in_all
            if fit := _fit(path, group, samples, is_rare):
                fits.append(fit)
            elif sum(sample.detected > 0 for sample in samples) >= FEWEST_WITH_FRUIT:
                absent.add(group)
        bearing = _bearing_blocks(sheet, places, blocks)
        return cls(fits, absent, bearing, bool(places.blocks), list(dict.fromkeys(notes)))


def _grouped(
    sheet: SampleSheet, places: Places, crop: Crop, classes: tuple[str, ...]
) -> dict[Group, list[Sample]]:
    groups = defaultdict(list)
    spellings: dict[str, str] = {}
    for found in sheet.findings:
        row, line = sheet.rows[found.line], found.line
        covered = (found.fruit_class,) if found.fruit_class else crop.usual_classes(classes)
        variety = row.cells.get("variety", "")
        detected = places.detected_of(line, np.isin(classes, covered))
        all_detected = places.detected[line].sum()
        groups[covered, spellings.setdefault(variety.casefold(), variety)].append(
            Sample(row, places.keys[line], found.kg, found.counted, detected, all_detected)
        )
    return groups


def _is_growing(covered: Sequence[str], crop: Crop) -> bool:
    return any(crop.at_harvest_mass(name) is False for name in covered)


def _without_weights(
    samples: list[Sample], covered: Sequence[str], crop: Crop, classes: Sequence[str]
) -> list[Sample]:
    """What growing fruit weighs today is not its harvest, so only its count can be used."""
    growing = next(name for name in covered if crop.at_harvest_mass(name) is False)
    remedy = f"Count it on the plant, and give that as {growing}_counted."
    if len(covered) > 1 and (ready := crop.ready_classes(classes)):
        remedy = (
            f"If only {ready[0]} fruit was weighed, name the column {ready[0]}_kg, and count the "
            f"rest as {growing}_counted. If it was all weighed together, draw new --plots."
        )
    for sample in samples:
        if np.isnan(sample.counted):
            raise AgricountError(
                f"{sample.row.place}: this weight covers {growing} fruit, which does not yet weigh "
                f"what it will at harvest. {remedy}"
            )
    return [replace(sample, kg=np.nan) for sample in samples]


def _fruit_found(samples: Sequence[Sample], covered: Sequence[str], crop: Crop) -> float:
    """Roughly how many fruit a sample holds. Weights of fruit with no known mass add none."""
    mass = crop.details(covered[0]).mass_g
    per_kg = 1000 / mass.typical if mass else 0
    return float(np.mean([s.counted if s.counted >= 0 else s.kg * per_kg for s in samples]))


def _fit(path: Path, group: Group, samples: list[Sample], is_rare: bool) -> Fit | None:
    """None for a rare class that too few samples have any of."""
    classes, variety = group
    what = " ".join(filter(None, [variety, " and ".join(classes)]))
    kg, counted, detected = np.array([(s.kg, s.counted, s.detected) for s in samples]).T
    # Where fruit was both counted and weighed, the weight leaves less to assume.
    is_weighed = (kg >= 0).sum() >= min(FEWEST_SAMPLES, (counted >= 0).sum() + 1)
    found = kg if is_weighed else counted
    detected, found = detected[found >= 0], found[found >= 0]
    if len(found) < FEWEST_SAMPLES and not is_rare:
        raise AgricountError(
            f"{path} has {len(found)} samples of {what}. An honest interval needs "
            f"{FEWEST_SAMPLES} at the least, and 10 or more are better."
        )
    if (
        len(found) < FEWEST_SAMPLES
        or min(map(np.count_nonzero, (detected, found))) < FEWEST_WITH_FRUIT
    ):
        if is_rare:
            return None
        raise AgricountError(
            f"{path}: fewer than {FEWEST_WITH_FRUIT} samples of {what} have any fruit, found and "
            "detected. Pick more plots, and check the detector with `agricount review`."
        )
    ratio = Ratio.fit(detected, found, "kg" if is_weighed else "fruit", classes, variety)
    if (both := (kg > 0) & (counted > 0)).sum() >= FEWEST_WITH_FRUIT:
        ratio = ratio.with_fruit_mass(counted[both], kg[both])
    return Fit(ratio, detected, found)


def _bearing_blocks(sheet: SampleSheet, places: Places, blocks: Blocks) -> set[str]:
    lines = [found.line for found in sheet.findings if found.kg > 0 or found.counted > 0]
    if places.polygons is None:
        return {sheet.rows[line].cells.get("block", "") for line in lines} | set(places.blocks)
    numbers = blocks.locate(shapely.get_coordinates(shapely.centroid(places.polygons[lines])))
    return {blocks.names[number] for number in numbers if number >= 0}


def _notes_on(sheet: SampleSheet) -> list[str]:
    notes = []
    if sheet.unpicked:
        names = [row.cells.get("plot") or row.line_name for row in sheet.unpicked]
        listed = ", ".join(names[:NAMED_LINES]) + (", ..." if names[NAMED_LINES:] else "")
        notes.append(_("Samples left out, since nothing is filled in: {plots}.", plots=listed))
    if sheet.unused_columns:
        columns = ", ".join(sheet.unused_columns)
        notes.append(_("These columns of the samples are not used: {columns}.", columns=columns))
    return notes
