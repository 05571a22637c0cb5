"""The layers of shapes in a GIS file, or in an archive of such files."""

import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from xml.parsers.expat import ExpatError

import geopandas as gpd
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from agricount.fields.loose_files import strict_geojson, strict_kml
from agricount.runtime.errors import AgricountError

MAX_SHAPES = 20_000
MAX_UNPACKED_MB = 256  # for a text file, and for the shapes in an archive
ARCHIVES = ".zip", ".kmz"
SHAPE_FILES = ".shp", ".gpkg", ".geojson", ".kml"
SHAPEFILE_PARTS = ".shx", ".dbf", ".prj", ".cpg"
MAX_ARCHIVE_DEPTH = 2  # a zip of zips
UNREADABLE = (
    DataSourceError,
    DataLayerError,
    ExpatError,
    LookupError,  # an unknown encoding
    RuntimeError,  # a zip with a password, or nesting without end
    ValueError,
    shapely.errors.GEOSException,
    zipfile.BadZipFile,
    zlib.error,
)


@dataclass(frozen=True)
class Layer:
    """Shapes with lower-case column names. `file` is a path within the archive, if there is one."""

    file: PurePosixPath
    name: str
    frame: gpd.GeoDataFrame

    @property
    def is_kml_folder(self) -> bool:
        return self.file.suffix.lower() == ".kml"


def read_layers(path: Path, preferred: str) -> list[Layer]:
    """The layer named `preferred` if there is one, and otherwise all but the layers of points."""
    if not path.exists():
        raise AgricountError(f"{path} does not exist.")
    try:
        with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
            listed = [
                (file, source, name)
                for file, source in _sources(path, Path(scratch))
                for name, kind in pyogrio.list_layers(source)
                if kind and "Point" not in kind
            ]
            named = [
                (file, source, name)
                for file, source, name in listed
                if name == preferred and file.suffix.lower() != ".kml"
            ]
            return [
                Layer(file, name, _read(source, name)) for file, source, name in named or listed
            ]
    except UNREADABLE as error:
        raise AgricountError(
            f"{path} cannot be read as GeoJSON, KML, KMZ, GeoPackage or Shapefile: {error}"
        ) from error


def _sources(path: Path, scratch: Path) -> Iterator[tuple[PurePosixPath, Path]]:
    """Each file of shapes that `path` is or holds: its name, and the file for GDAL to open."""
    files, folder = [path], path.parent
    if path.suffix.lower() in ARCHIVES:
        folder = scratch / "unpacked"
        files = _unpack(path, folder, MAX_ARCHIVE_DEPTH)
    for number, file in enumerate(files):
        name, suffix = PurePosixPath(file.relative_to(folder).as_posix()), file.suffix.lower()
        if suffix not in (".kml", ".geojson", ".json"):
            yield name, file
            continue
        _require_small(file.stat().st_size)
        data, strict = file.read_bytes(), scratch / str(number) / file.name
        strict.parent.mkdir()
        strict.write_bytes(
            strict_kml(data, str(path)) if suffix == ".kml" else strict_geojson(data)
        )
        yield name, strict


def _unpack(path: Path, folder: Path, depth: int) -> list[Path]:
    """Unpacks an archive's files of shapes, and returns those that GDAL opens."""
    wanted = SHAPE_FILES + SHAPEFILE_PARTS + (ARCHIVES if depth > 1 else ())
    with zipfile.ZipFile(path) as archive:
        members = [
            member
            for member in archive.infolist()
            if member.filename.lower().endswith(wanted)
            and not PurePosixPath(member.filename).name.startswith(".")  # macOS's `._` twins
        ]
        _require_small(sum(member.file_size for member in members))
        unpacked = [Path(archive.extract(member, folder)) for member in members]
    files = []
    for file in unpacked:
        if file.suffix.lower() in ARCHIVES:
            files += _unpack(file, file.with_suffix(""), depth - 1)
        elif file.suffix.lower() in SHAPE_FILES:
            files.append(file)
    return files


def _require_small(size_bytes: int) -> None:
    if size_bytes > MAX_UNPACKED_MB << 20:
        raise ValueError(f"its shapes take more than the limit of {MAX_UNPACKED_MB} MB")


def _read(source: Path, layer: str) -> gpd.GeoDataFrame:
    frame = pyogrio.read_dataframe(
        source, layer, force_2d=True, on_invalid="fix", max_features=MAX_SHAPES + 1
    )
    frame = frame.rename(columns=lambda name: name.strip().lower())
    return frame.loc[:, ~frame.columns.duplicated()]
