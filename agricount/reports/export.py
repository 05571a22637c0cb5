"""`export`: detections for other programs."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from agricount.fields import site
from agricount.runtime.csv_files import as_plain_text
from agricount.runtime.outputs import whole_file
from agricount.survey.reading import SurveyFile

TEXTS = "class", "photo", "block", "date"
FIELDS = "class", "confidence", "photo", "xmin", "ymin", "xmax", "ymax", "block"
DECIMALS = 9  # of a degree: a tenth of a millimetre
DRIVERS = {  # GDAL's driver, its options, and how a whole file ends
    "geojson": ("GeoJSON", {"RFC7946": "YES", "COORDINATE_PRECISION": DECIMALS}, b"\n]\n}"),
    "kml": ("KML", {}, b"</kml>"),
}


def export_detections(survey: SurveyFile, output: Path, to: str) -> None:
    """As `csv`, `geojson` or `kml`, in WGS 84, a batch at a time."""
    with whole_file(output) as scratch:
        if to == "csv":
            _write_csv(_batches(survey), scratch)
        else:
            _write_features(_batches(survey), scratch, to)


def _batches(survey: SurveyFile) -> Iterator[pd.DataFrame]:
    to_lonlat = site.transformer(survey.crs, site.WGS84)
    for xy, fields in survey.points("detections", FIELDS):
        lon, lat = to_lonlat.transform(*xy.T.tolist())
        batch = fields.assign(date=survey.info.date_text, lon=lon, lat=lat)
        yield batch.round({"lon": DECIMALS, "lat": DECIMALS})


def _write_csv(batches: Iterator[pd.DataFrame], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        stream.write(",".join([*FIELDS, "date", "lon", "lat"]) + "\n")
        for batch in batches:
            as_plain_text(batch).to_csv(stream, header=False, index=False, lineterminator="\n")


def _write_features(batches: Iterator[pd.DataFrame], path: Path, to: str) -> None:
    columns = [(name, pa.string() if name in TEXTS else pa.float64()) for name in (*FIELDS, "date")]
    schema = pa.schema([*columns, ("geometry", pa.binary())])

    def records(batch: pd.DataFrame) -> pa.RecordBatch:
        points = shapely.to_wkb(shapely.points(batch["lon"], batch["lat"]))
        return pa.RecordBatch.from_pandas(batch.assign(geometry=points), schema)

    driver, options, ending = DRIVERS[to]
    first = list(islice(batches, 1))  # a fault in the survey must not come wrapped by GDAL
    try:
        pyogrio.write_arrow(
            pa.RecordBatchReader.from_batches(schema, map(records, chain(first, batches))),
            path,
            "detections",
            driver,
            geometry_name="geometry",
            geometry_type="Point",
            crs="EPSG:4326",
            layer_options=options,
        )
    except (DataSourceError, DataLayerError) as error:
        raise OSError(f"Could not write in {path.parent}: {error}") from error
    with path.open("rb") as stream:  # these drivers can overlook a failed write
        stream.seek(max(path.stat().st_size - 2 * len(ending), 0))
        if not stream.read().rstrip().endswith(ending):
            raise OSError(f"Could not write all of the export in {path.parent}. Is the disk full?")
