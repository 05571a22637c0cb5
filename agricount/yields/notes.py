"""What a reader should know beside the figures, a sentence each."""

import numpy as np

from agricount.runtime.language import _, local_name
from agricount.yields.assessment import Assessment

NOTABLE_SCALE_SIGMA = 0.01


def notes_on(found: Assessment) -> list[str]:
    table = found.table
    notes = [f"{row.block}: {row.note}" for row in table.itertuples() if row.note]
    notes += filter(None, [table["assumptions"].iloc[-1]])
    if found.samples:
        notes += found.samples.notes
    return [*notes, *_classes_without_tonnes(found), *_map(found)]


def _classes_without_tonnes(found: Assessment) -> list[str]:
    info, notes = found.survey.info, []
    for number, name in enumerate(info.classes):
        count = int(sum(block.counts[number] for block in found.figures))
        if not count or any(own[number] for own in found.weights):
            continue
        if any(name in classes for classes, _variety in found.weighing.absent):
            note = _(
                "{count:,} of the class {name} are counted, but give no tonnes, since the plots "
                "held almost none.",
                count=count,
                name=local_name(name),
            )
        elif info.crop_profile.details(name).needs_samples:
            note = _(
                "{count:,} of the class {name} are counted, but give no tonnes until --samples of "
                "that class have checked them.",
                count=count,
                name=local_name(name),
            )
        else:
            note = _(
                "{count:,} of the class {name} are counted, but give no tonnes without weighed "
                "--samples, or a fruit mass and a visible share.",
                count=count,
                name=local_name(name),
            )
        notes.append(note)
    return notes


def _map(found: Assessment) -> list[str]:
    info, shift, notes = found.survey.info, found.placed.shift, []
    if info.unverified_share:
        note = _(
            "{share:.0%} of the count is from overlapping photos that could not be matched.",
            share=info.unverified_share,
        )
        notes.append(note)
    if info.scale_sigma > NOTABLE_SCALE_SIGMA:
        note = _(
            "The map's scale is known to {lengths:.1%}, so areas and densities to {areas:.1%}.",
            lengths=info.scale_sigma,
            areas=2 * info.scale_sigma,
        )
        notes.append(note)
    if shift.fitted.any():
        note = _(
            "GPS has put the map about {metres:.1f} m off, so the blocks were moved onto the "
            "planted ground. Their counts differ from those of `detect`.",
            metres=np.hypot(*shift.fitted),
        )
        notes.append(note)
    elif shift.trials.any():
        notes.append(_("The ranges allow for a map that GPS has shifted against the blocks."))
    return notes
