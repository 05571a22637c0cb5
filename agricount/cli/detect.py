from typing import TYPE_CHECKING, Any

import click

from agricount.cli import options
from agricount.survey.endings import Ending

if TYPE_CHECKING:
    from agricount.counting.summary import SurveySummary


@click.command("detect")
@click.argument("input", type=options.PATH)
@options.crop
@options.model
@click.option("-o", "--output", type=options.PATH, default="out.gpkg", show_default=True)
@options.blocks
@options.block_field
@click.option("--boxes", type=options.PATH, help="Another detector's YOLO text, in place of ours.")
@options.height
@options.geo
@click.option("--gcps", type=options.PATH, help="Control points, as OpenDroneMap's gcp_list.txt.")
@options.confidence
@options.device
@options.workers
@click.option("--scheduler", metavar="ADDRESS", help="Run the per-photo work on this Dask cluster.")
@click.option("--strict", is_flag=True, help="Fail if a photo is skipped or cannot be matched.")
@options.overwrite
@options.as_json
@options.quiet
def command(as_json: bool, **settings: Any) -> None:
    """Map and count the fruit in a folder of photos, or one GeoTIFF."""
    options.require_crop_or_model(settings["crop"], settings["model"])
    from agricount.counting.detect import detect

    survey = detect(**settings)
    if as_json:
        options.say_json(survey.to_dict())
    else:
        options.say(describe(survey))


def describe(survey: "SurveySummary") -> str:
    photos, outside = survey.photos, survey.count - int(survey.counts["count"].sum())
    count = f"{survey.count:,}" if survey.exact else f"About {survey.count:,}"
    fit = f" to {survey.residual_px:.1f} px" if survey.residual_px else ""
    elsewhere = f" {outside:,} lie outside the blocks." if outside else ""
    table = survey.counts.astype({"count": float}).to_string(
        index=False,
        na_rep="-",
        float_format="{:,.1f}".format,
        formatters={"count": "{:,.0f}".format},
    )
    lines = [
        f"{count} fruit on {survey.seen_m2:,.1f} m2, captured {survey.date}.{elsewhere}",
        f"Photos: {photos['matched']} matched{fit}, {photos['tags_only']} placed by tags only, "
        f"{photos['skipped']} skipped. Scale is known to {survey.scale_sigma:.1%}.",
        f"\n{table}\n",
        f"{survey.output} is up to date: its detections, with any edits, still stand."
        if survey.up_to_date
        else f"Wrote {survey.output} and {survey.output.with_suffix(Ending.COUNTS)}.",
    ]
    return "\n".join(lines)
