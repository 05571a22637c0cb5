from pathlib import Path

import click

from agricount.cli import options


@click.command("export")
@click.argument("file", type=options.PATH)
@click.option(
    "--to",
    type=click.Choice(["csv", "geojson", "kml", "onnx"], case_sensitive=False),
    required=True,
)
@click.option(
    "-o", "--output", type=options.PATH, help="[default: NAME.detections.FORMAT, or NAME.onnx]"
)
@options.overwrite
@options.quiet
def command(file: Path, to: str, output: Path | None, overwrite: bool) -> None:
    """Write a survey's detections as CSV, GeoJSON or KML, or a model as ONNX."""
    output = output or file.with_suffix(".onnx" if to == "onnx" else f".detections.{to}")
    options.require_free(output, overwrite)
    if to == "onnx":
        from agricount.crops import model_path
        from agricount.detection.model_file import read_model
        from agricount.detection.onnx_export import export_onnx

        export_onnx(read_model(model_path(file)), output)
    else:
        from agricount.reports.export import export_detections
        from agricount.survey.reading import SurveyFile

        export_detections(SurveyFile.open(file), output, to)
    options.say(f"Wrote {output}.")
