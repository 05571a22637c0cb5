from pathlib import Path

import click

from agricount.cli import options


@click.command("inspect")
@click.argument("input", type=options.PATH)
@options.crop
@options.model
@options.height
@options.geo
@options.as_json
@options.quiet
def command(
    input: Path,
    crop: str | None,
    model: str | None,
    height: float | None,
    geo: Path | None,
    as_json: bool,
) -> None:
    """Say, from the tags alone, whether a flight is usable, and if not why."""
    options.require_crop_or_model(crop, model)
    from agricount.crops import load_crop
    from agricount.detection.model_file import read_model
    from agricount.planning.inspection import inspect

    profile, weights = load_crop(crop, model)
    found = inspect(input, profile, read_model(weights).card if weights else None, height, geo)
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
        }
        options.say(
            "\n".join([*(f"{name}: {fact}" for name, fact in facts.items() if fact), *found.advice])
        )
    if found.problems:
        raise click.ClickException(" ".join(found.problems))
    for name, reason in found.skipped.items():
        options.log.warning("Would skip %s: %s.", name, reason)
