from pathlib import Path

import click

from agricount.cli import options


@click.command("mosaic")
@click.argument("survey", type=options.PATH)
@click.option("-o", "--output", type=options.PATH, required=True, help="The GeoTIFF to write.")
@click.option(
    "--gsd-mm",
    type=options.POSITIVE,
    metavar="MM",
    help="Millimetres per pixel.  [default: twice the photos']",
)
@click.option("--photos", type=options.PATH, help="The flight's folder, if it has moved.")
@options.workers
@options.overwrite
@options.quiet
def command(
    survey: Path,
    output: Path,
    gsd_mm: float | None,
    photos: Path | None,
    workers: int | None,
    overwrite: bool,
) -> None:
    """Make an orthomosaic from a survey's photos and poses."""
    options.require_free(output, overwrite)
    from agricount.reports.mosaic import write_mosaic
    from agricount.survey.reading import SurveyFile

    canvas = write_mosaic(SurveyFile.open(survey), output, gsd_mm, photos, workers)
    width, height = canvas.size
    options.say(f"Wrote {output}: {width:,} x {height:,} pixels of {canvas.pixel_m * 1000:g} mm.")
