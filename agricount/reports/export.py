"""`export`: detections for other programs."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO
from xml.sax.saxutils import escape

import pandas as pd

from agricount.fields import site
from agricount.runtime.csv_files import as_plain_text
from agricount.runtime.outputs import whole_file
from agricount.survey.reading import SurveyFile

FIELDS = "class", "confidence", "photo", "xmin", "ymin", "xmax", "ymax", "block"


def export_detections(survey: SurveyFile, output: Path, to: str) -> None:
    """In WGS 84, a batch at a time."""
    with whole_file(output) as scratch, scratch.open("w", encoding="utf-8", newline="") as stream:
        {"csv": _csv, "geojson": _geojson, "kml": _kml}[to](_batches(survey), stream)


def _batches(survey: SurveyFile) -> Iterator[pd.DataFrame]:
    to_lonlat = site.transformer(survey.crs, site.WGS84)
    for xy, fields in survey.points("detections", FIELDS):
        lon, lat = to_lonlat.transform(*xy.T.tolist())
        yield fields.assign(date=survey.info.date_text, lon=lon, lat=lat).round(
            {"lon": 9, "lat": 9}
        )


def _csv(batches: Iterator[pd.DataFrame], stream: TextIO) -> None:
    stream.write(",".join([*FIELDS, "date", "lon", "lat"]) + "\n")
    for batch in batches:
        as_plain_text(batch).to_csv(stream, header=False, index=False, lineterminator="\n")


def _records(batches: Iterator[pd.DataFrame]) -> Iterator[tuple[list[float], dict[str, object]]]:
    for batch in batches:
        for record in batch.astype(object).where(batch.notna(), None).to_dict("records"):
            yield [record.pop("lon"), record.pop("lat")], record


def _geojson(batches: Iterator[pd.DataFrame], stream: TextIO) -> None:
    stream.write('{"type": "FeatureCollection", "features": [')
    for number, (lonlat, fields) in enumerate(_records(batches)):
        feature = {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": lonlat},
            "properties": fields,
        }
        stream.write("," * bool(number) + "\n" + json.dumps(feature, ensure_ascii=False))
    stream.write("\n]}\n")


def _kml(batches: Iterator[pd.DataFrame], stream: TextIO) -> None:
    stream.write(
        '<?xml version="1.0" encoding="UTF-8"?>\n<kml '
        'xmlns="http://www.opengis.net/kml/2.2"><Document>\n'
    )
    for (lon, lat), fields in _records(batches):
        data = "".join(
            f'<Data name="{name}"><value>{escape(str(value))}</value></Data>'
            for name, value in fields.items()
            if value is not None
        )
        point = f"<Point><coordinates>{lon},{lat}</coordinates></Point>"
        stream.write(f"<Placemark><ExtendedData>{data}</ExtendedData>{point}</Placemark>\n")
    stream.write("</Document></kml>\n")
