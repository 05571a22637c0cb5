"""Tags the pictures that we write with their place, so that a phone or a GIS can lead to it."""

import io

import piexif

MICROSECONDS_PER_DEGREE = 3_600_000_000  # of arc


def geotag(jpeg: bytes, lon: float, lat: float) -> bytes:
    """The JPEG with its EXIF replaced by a WGS 84 position. The pixels are not encoded again."""
    gps = {
        piexif.GPSIFD.GPSVersionID: (2, 3, 0, 0),
        piexif.GPSIFD.GPSMapDatum: "WGS-84",
        piexif.GPSIFD.GPSLongitudeRef: "W" if lon < 0 else "E",
        piexif.GPSIFD.GPSLongitude: _degrees_minutes_seconds(lon),
        piexif.GPSIFD.GPSLatitudeRef: "S" if lat < 0 else "N",
        piexif.GPSIFD.GPSLatitude: _degrees_minutes_seconds(lat),
    }
    tagged = io.BytesIO()
    piexif.insert(piexif.dump({"GPS": gps}), bytes(jpeg), tagged)
    return tagged.getvalue()


def _degrees_minutes_seconds(angle_deg: float) -> tuple[tuple[int, int], ...]:
    """Three unsigned fractions, as EXIF stores an angle."""
    minutes, microseconds = divmod(round(abs(angle_deg) * MICROSECONDS_PER_DEGREE), 60_000_000)
    degrees, minutes = divmod(minutes, 60)
    return (degrees, 1), (minutes, 1), (microseconds, 1_000_000)
