"""Writes a picture as a DJI drone would: JPEG with EXIF and XMP."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

import numpy as np
import piexif
from PIL import Image


def write_photo(
    path: Path,
    rgb: np.ndarray,
    lonlat: tuple[float, float] | None,
    taken: datetime,
    dji: Mapping[str, object],
    quality: int = 90,
    orientation: int = 1,
) -> None:
    exif = {
        "0th": {
            piexif.ImageIFD.Make: "DJI",
            piexif.ImageIFD.Model: "FC6310",
            piexif.ImageIFD.Software: "agricount renderer",
            piexif.ImageIFD.Orientation: orientation,
        },
        "Exif": {
            piexif.ExifIFD.DateTimeOriginal: f"{taken:%Y:%m:%d %H:%M:%S}",
            piexif.ExifIFD.FocalLength: (88, 10),
            piexif.ExifIFD.FocalLengthIn35mmFilm: 24,
        },
        "GPS": _gps(*lonlat) if lonlat else {},
    }
    attributes = "".join(f' drone-dji:{name}="{value}"' for name, value in dji.items())
    xmp = (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description xmlns:drone-dji="http://www.dji.com/drone-dji/1.0/"{attributes}/>'
        "</rdf:RDF></x:xmpmeta>"
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(rgb).save(
        path, "JPEG", quality=quality, optimize=True, exif=piexif.dump(exif), xmp=xmp.encode()
    )


def _gps(lon: float, lat: float) -> dict[int, object]:
    def sexagesimal(degrees: float) -> tuple[tuple[int, int], ...]:
        minutes, microseconds = divmod(round(abs(degrees) * 3.6e9), 60_000_000)
        return (minutes // 60, 1), (minutes % 60, 1), (microseconds, 1_000_000)

    return {
        piexif.GPSIFD.GPSLongitudeRef: "W" if lon < 0 else "E",
        piexif.GPSIFD.GPSLongitude: sexagesimal(lon),
        piexif.GPSIFD.GPSLatitudeRef: "S" if lat < 0 else "N",
        piexif.GPSIFD.GPSLatitude: sexagesimal(lat),
    }
