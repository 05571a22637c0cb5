"""OpenDroneMap's geo.txt and gcp_list.txt, as programs and spreadsheets really write them."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyproj

from agricount.fields.site import WGS84, is_mappable, transformer
from agricount.imagery.pixels import IMAGE_SUFFIXES
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import read_text

MAX_FILE_MB, MAX_LINE_CHARS = 32, 5000
MAX_ALTITUDE_M, MAX_ACCURACY_M = 1e5, 1e3  # larger values stand for unknown
HEADING_LINES = 5  # a title, the CRS and the columns' names come within these
QUOTES = "\"'\u201c\u201d"
# What may part the cells. The last lets tabs align the columns; the others keep empty cells.
SEPARATORS = tuple(map(re.compile, (r"(\s*;\s*)", r"(\s*,\s*)", r"( *\t *| +)", r"(\s+)")))
CRS_LINE = re.compile(r"(?i)\+?(proj|init)=|[a-z]+:+\d+|WGS\s?84|\w+CR?S\[")
UTM_ZONE = re.compile(r"(?i)WGS\s?84[\s/]+UTM\s+(?:zone\s+)?(\d\d?)\s?([NS])(?:orth|outh)?")
MISTYPED_NUMBER = re.compile(r"[-+]?\d[\d.,]*(?:[^\d\s.,:/-][\d.,]*)?")  # 1O5, 105m or 1.0.5


@dataclass(frozen=True)
class GeoFix:
    """Where a photo was taken. `angles` are yaw, pitch and roll in degrees; pitch 0 looks down."""

    lonlat: tuple[float, float]
    altitude_m: float | None
    angles: tuple[float, float, float] | None
    sigma_m: float | None


@dataclass(frozen=True)
class ControlSighting:
    """A control point, and its pixel in one photo."""

    name: str
    lonlat: tuple[float, float]
    photo: str
    pixel: tuple[float, float]


@dataclass(frozen=True)
class _Layout:
    """A kind of line: how many cells come before the photo's name, and which must be numbers."""

    text: str
    photo_column: int
    required: tuple[int, ...]  # counted without the photo's name, and starting with x and y


GEO = _Layout("image x y [z] [yaw pitch roll] [horizontal_m vertical_m]", 0, (0, 1))
GCPS = _Layout("x y z pixel_x pixel_y image [name]", 5, (0, 1, 3, 4))


@dataclass(frozen=True)
class _Line:
    place: str
    photo: str
    lonlat: tuple[float, float]
    cells: list[str]  # all but the photo's name


def read_geo(path: Path) -> dict[str, GeoFix]:
    """The fix for each photo that a geo.txt names."""
    fixes: dict[str, GeoFix] = {}
    for line in _lines(path, GEO):
        z, yaw, pitch, roll, sigma_m = _optional_numbers(line.cells[2:], 5, line.place)
        # The format lets 0, 0, 0 stand for unknown angles.
        has_angles = math.isfinite(yaw + pitch + roll) and any((yaw, pitch, roll))
        fix = GeoFix(
            line.lonlat,
            z if abs(z) < MAX_ALTITUDE_M else None,
            (yaw, pitch, roll) if has_angles else None,
            sigma_m if 0 < sigma_m < MAX_ACCURACY_M else None,
        )
        if fixes.setdefault(line.photo, fix) != fix:
            raise AgricountError(f"{line.place}: {line.photo} already has another position.")
    return fixes


def read_gcps(path: Path) -> list[ControlSighting]:
    """The lines of a gcp_list.txt. A point with no name is called by its coordinates."""
    sightings = []
    for line in _lines(path, GCPS):
        x, y, _, pixel_x, pixel_y, *extras = line.cells
        name = " ".join(extras).strip() or f"{x} {y}"
        pixel = _number(pixel_x), _number(pixel_y)
        sightings.append(ControlSighting(name, line.lonlat, line.photo, pixel))
    return sightings


def _lines(path: Path, layout: _Layout) -> Iterator[_Line]:
    numbered = enumerate(map(str.strip, read_text(path, MAX_FILE_MB).splitlines()), 1)
    lines = [(n, text) for n, text in numbered if text.strip(",;") and not text.startswith("#")]
    if any(len(text) > MAX_LINE_CHARS for _, text in lines):
        raise AgricountError(f"{path} has a line of over {MAX_LINE_CHARS:,} characters.")
    if len(lines) < 2:
        raise AgricountError(f"{path} needs a line with its CRS, and then a line for each point.")
    headings = [text.rstrip(",; \t").strip(QUOTES) for _, text in lines[:HEADING_LINES]]
    crs_row = next((row for row, text in enumerate(headings) if CRS_LINE.match(text)), 0)
    to_lonlat = _transformer(headings[crs_row], path)
    if any(_split(text, layout) for _, text in lines[:crs_row]):
        raise AgricountError(f"{path}: the CRS must come before the points.")
    body = lines[crs_row + 1 :]
    if len(body) > 1 and not re.search(r"\d", body[0][1]):  # the columns' names
        del body[0]
    for number, text in body:
        place = f"{path}, line {number}"
        if not (parts := _split(text, layout)):
            raise AgricountError(f"{place}: expected `{layout.text}`, not {text[:80]!r}.")
        photo, cells = parts
        x, y = map(_number, cells[:2])
        if not is_mappable(*(lonlat := to_lonlat.transform(x, y))):
            raise AgricountError(
                f"{place}: x {x}, y {y} is no place in this CRS. Longitude comes first."
            )
        yield _Line(place, photo, lonlat, cells)


def _transformer(crs: str, path: Path) -> pyproj.Transformer:
    """From the CRS that a file's heading names, to longitude and latitude."""
    if utm := UTM_ZONE.fullmatch(crs):
        crs = f"EPSG:{(32600 if utm[2] in 'Nn' else 32700) + int(utm[1])}"
    try:
        return transformer(pyproj.CRS.from_user_input(crs), WGS84)
    except pyproj.exceptions.ProjError as error:
        raise AgricountError(
            f"{path}: the first line must be a CRS, such as EPSG:4326 or WGS84 UTM 16N."
        ) from error


def _split(text: str, layout: _Layout) -> tuple[str, list[str]] | None:
    """The photo's name and the other cells, by the first separator that gives the layout."""
    for separator in SEPARATORS:
        pieces = separator.split(text)  # cells, with the separators between them
        cells, start = [cell.strip(QUOTES) for cell in pieces[::2]], layout.photo_column
        if len(cells) <= start:
            continue
        # A name may hold the separator, so it runs on to its file ending.
        endings = (n for n in range(start, len(cells)) if _has_image_ending(cells[n]))
        end = next(endings, start)
        photo = "".join(pieces[2 * start : 2 * end + 1]).strip(QUOTES)
        others = cells[:start] + cells[end + 1 :]
        if len(others) > max(layout.required) and all(
            math.isfinite(_number(others[column])) for column in layout.required
        ):
            return photo, others
    return None


def _has_image_ending(cell: str) -> bool:
    return cell.lower().endswith(tuple(IMAGE_SUFFIXES))


def _number(cell: str) -> float:
    """A number with a decimal point or comma, or NaN for anything else."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan


def _optional_numbers(cells: list[str], count: int, place: str) -> list[float]:
    """The first `count` numbers, with NaN for those not given. A note, such as `RTK`, ends them."""
    values = [math.nan] * count
    for column, cell in enumerate(cells[:count]):
        values[column] = _number(cell)
        if math.isnan(values[column]) and cell.lower() not in ("", "nan", "-"):
            if MISTYPED_NUMBER.fullmatch(cell):
                raise AgricountError(f"{place}: {cell[:40]!r} is not a number.")
            break
    return values
