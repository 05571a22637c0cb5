from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from agricount.cli import options

if TYPE_CHECKING:
    from agricount.planning.inspection import Inspection

MOST_NUMBERS = 20


@click.command("inspect")
@click.argument("input", type=options.PATH)
@options.crop
@options.model
@options.height
@options.geo
@options.blocks
@options.block_field
@click.option(
    "--plan",
    type=options.PATH,
    metavar="FOLDER",
    help="From `plan`. Names the stations that are missing, and writes missions for them.",
)
@options.as_json
@options.quiet
def command(
    input: Path,
    crop: str | None,
    model: str | None,
    height: float | None,
    geo: Path | None,
    blocks: Path | None,
    block_field: str | None,
    plan: Path | None,
    as_json: bool,
) -> None:
    """Say, from the tags alone, whether a flight is usable, and if not why."""
    options.require_crop_or_model(crop, model)
    from agricount.crops import load_crop
    from agricount.detection.model_file import read_model
    from agricount.planning.inspection import Aim, inspect

    profile, weights = load_crop(crop, model)
    card = read_model(weights).card if weights else None
    found = inspect(input, profile, card, height, geo, Aim(blocks, block_field, plan))
    if as_json:
        options.say_json({"usable": not found.problems, **vars(found)})
    else:
        facts = {
            "Usable": "no" if found.problems else f"yes, {found.photos} photos",
            "Captured": ", ".join(found.dates),
            "Height": found.height_m and f"{found.height_m:.1f} m",
            "Scale": found.gsd_mm and f"{found.gsd_mm:.2f} mm per pixel at the fruit",
            "Overlap": found.overlap is not None and f"{found.overlap:.0%} with the next photo",
            "Area": found.area_m2 and f"{found.area_m2:,.0f} m2",
            **_coverage_facts(found),
        }
        options.say(
            "\n".join([*(f"{name}: {fact}" for name, fact in facts.items() if fact), *found.advice])
        )
    if found.problems:
        raise click.ClickException(" ".join(found.problems))
    for name, reason in found.skipped.items():
        options.log.warning("Would skip %s: %s.", name, reason)


def _coverage_facts(found: Inspection) -> dict[str, str]:
    """What the flight lacks of its blocks and its plan, where those were given."""
    facts = {}
    if found.missing_stations == {}:
        facts["Missing stations"] = "none"
    for block, numbers in (found.missing_stations or {}).items():
        more = f" and {len(numbers) - MOST_NUMBERS} more" if len(numbers) > MOST_NUMBERS else ""
        facts[f"Missing stations in {block}"] = ", ".join(map(str, numbers[:MOST_NUMBERS])) + more
    if found.no_tonnage is not None:
        facts["Blocks that would get no tonnage"] = ", ".join(found.no_tonnage) or "none"
    if found.remaining:
        names = ", ".join(path.name for path in found.remaining)
        facts["Still to fly"] = f"{names}, in {found.remaining[0].parent}"
    return facts
