"""Finds a flight's photos, reads their tags, and sets aside those that the tags rule out."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path, PurePosixPath

import numpy as np
import pyproj

from agricount.fields import site
from agricount.flight import odm
from agricount.flight.tags import GIMBAL_SIGMA, LOOKING_DOWN, Tags, attitude_from, read_tags
from agricount.geometry.camera import Camera, tilt_of, turn
from agricount.geometry.shots import SURVEY_GRADE_M, ControlPoint, Shot
from agricount.imagery.pixels import JPEG_SUFFIXES
from agricount.runtime.errors import AgricountError, UnusablePhotoError
from agricount.runtime.files import file_hash, file_stamp, find_files, fingerprint
from agricount.runtime.progress import progress

PHOTO_SUFFIXES = JPEG_SUFFIXES | {".tif", ".tiff", ".png"}
MAX_PHOTOS = 100_000
MAX_TILT_DEG = 25
MAX_SITE_KM = 25
MIN_SIDE_PX = 1000
MIN_HEIGHT_M = 1.0
TAKEOFF_SIGMA_M, STATED_HEIGHT_SIGMA_M = 0.5, 0.1


@dataclass(frozen=True, eq=False)
class Photo:
    """`name` is its path from the flight's folder, and `key` changes when the file does."""

    path: Path
    name: str
    key: str
    tags: Tags


@dataclass
class Intake:
    """`photos` are in the order taken. `skipped` maps a name to its reason."""

    folder: Path
    photos: list[Photo]
    skipped: dict[str, str] = field(default_factory=dict)

    def skip(self, reasons: Iterable[str | None]) -> np.ndarray:
        """Takes a reason, or None, for each photo. Returns which are left."""
        pairs = list(zip(self.photos, reasons, strict=True))
        self.skipped |= {photo.name: reason for photo, reason in pairs if reason}
        self.photos = [photo for photo, reason in pairs if not reason]
        if not self.photos:
            examples = {reason: name for name, reason in reversed(self.skipped.items())}
            commonest = Counter(self.skipped.values()).most_common(3)
            causes = [f"{examples[r]}{f' and {n - 1} more' * (n > 1)}: {r}." for r, n in commonest]
            raise AgricountError(f"No photo in {self.folder} can be used. {' '.join(causes)}")
        return np.array([not reason for _, reason in pairs])


def find_photos(folder: Path) -> list[Path]:
    if not folder.exists():
        raise AgricountError(f"{folder} does not exist.")
    paths = find_files(folder, PHOTO_SUFFIXES) if folder.is_dir() else [folder]
    paths = [path for path in paths if not path.name.endswith(".yield.tif")]  # our own output
    if not paths:
        raise AgricountError(f"{folder} holds no photos. Copy the drone's JPEG files into it.")
    if len(paths) > MAX_PHOTOS:
        raise AgricountError(f"{folder} holds more than {MAX_PHOTOS:,} photos. Split it by field.")
    return paths


def photo_name(path: Path, folder: Path) -> str:
    name = path.name if path == folder else path.relative_to(folder).as_posix()
    return name.encode(errors="replace").decode()


def take_in(folder: Path, paths: Sequence[Path], geo: Path | None = None) -> Intake:
    intake = Intake(folder, [])
    for path in progress(paths, "Reading tags"):
        name = photo_name(path, folder)
        try:
            tags = read_tags(path)
            intake.photos.append(
                Photo(path.absolute(), name, fingerprint(name, file_stamp(path)), tags)
            )
        except UnusablePhotoError as error:
            intake.skipped[name] = str(error)
    intake.photos.sort(key=lambda photo: (photo.tags.taken or datetime.max, photo.name))
    intake.skip(_copies(intake.photos))
    if geo:
        intake.photos = _with_fixes(intake.photos, geo)
    intake.skip(_unfit(photo.tags) for photo in intake.photos)
    intake.skip(_strays(intake.photos))
    intake.skip(_companions(intake.photos))
    return intake


def site_crs(photos: Sequence[Photo]) -> pyproj.CRS:
    return site.utm_crs(*site.central_point(*_lonlats(photos)))


def shots_of(photos: Sequence[Photo], crs: pyproj.CRS, height_m: float | None) -> list[Shot]:
    """`height_m` is the user's word on the height above the ground."""
    tags = [photo.tags for photo in photos]
    xy, true_north = site.to_map(crs, *_lonlats(photos))
    barometer, altitude = np.array([(t.above_takeoff_m, t.altitude_m) for t in tags], float).T
    # Altitudes give differences only. They are tied to the take-off level, or else to the ground.
    level = _median(altitude - barometer, _median(altitude, 0) - (height_m or 0))
    altitude, typical = altitude - level, _median(barometer, height_m or 0)
    shots = []
    for n, tag in enumerate(tags):
        if tag.sigma_m <= SURVEY_GRADE_M and tag.altitude_m is not None:
            z, sigma_z = altitude[n], tag.sigma_m
        elif tag.above_takeoff_m is not None:
            z, sigma_z = barometer[n], 0.4
        else:
            z, sigma_z = (typical, 10.0) if tag.altitude_m is None else (altitude[n], 4.0)
        has_attitude = tag.attitude is not None
        level_view = attitude_from(tag.heading_deg or 0, 0, 0, LOOKING_DOWN)
        attitude = turn(true_north[n]) @ (level_view if tag.attitude is None else tag.attitude)
        shot = Shot(
            Camera(tag.lens, np.append(xy[n], z), attitude),
            tag.sigma_m,
            sigma_z,
            tag.tilt_sigma,
            has_attitude,
            has_attitude or tag.heading_deg is not None,
            height_m or (tag.above_takeoff_m if barometer[n] > MIN_HEIGHT_M else None),
            STATED_HEIGHT_SIGMA_M if height_m else TAKEOFF_SIGMA_M,
        )
        shots.append(shot)
    return shots


def control_points(path: Path, photos: Sequence[Photo], crs: pyproj.CRS) -> list[ControlPoint]:
    sightings, marks = odm.read_gcps(path), dict[tuple[float, float], ControlPoint]()
    named = match_names({sighting.photo for sighting in sightings}, photos, path)
    for sighting in sightings:
        if (number := named.get(sighting.photo)) is None:
            continue
        tags = photos[number].tags
        if not all(
            0 <= at <= side for at, side in zip(sighting.pixel, tags.lens.size, strict=True)
        ):
            raise AgricountError(f"{path}: pixel {sighting.pixel} is outside {sighting.photo}.")
        if site.EARTH.inv(*sighting.lonlat, *tags.lonlat or ())[2] > 1000:
            raise AgricountError(
                f"{path}: {sighting.name} is over 1 km from {sighting.photo}. Check the CRS."
            )
        xy = site.transformer(site.WGS84, crs).transform(*sighting.lonlat)
        marks.setdefault(xy, ControlPoint(sighting.name, xy, {})).pixels[number] = sighting.pixel
    return list(marks.values())


def match_names(names: Iterable[str], photos: Sequence[Photo], source: Path) -> dict[str, int]:
    """The photo that each name means, whatever its letter case and however much folder it gives."""
    by_ending = defaultdict(list)
    for number, photo in enumerate(photos):
        parts = PurePosixPath(photo.name.casefold()).parts
        for start in range(len(parts)):
            by_ending[parts[start:]].append(number)
    found = {}
    for name in names:
        parts = PurePosixPath(name.replace("\\", "/").casefold()).parts
        numbers = next(filter(None, (by_ending.get(parts[n:]) for n in range(len(parts)))), [])
        if len(numbers) > 1:
            first, second = (photos[number].name for number in numbers[:2])
            raise AgricountError(f"{source}: {name} could be {first} or {second}. Give its folder.")
        if numbers:
            found[name] = numbers[0]
    if not found:
        raise AgricountError(f"{source} names none of the flight's usable photos.")
    return found


def _with_fixes(photos: list[Photo], geo: Path) -> list[Photo]:
    fixes, photos = odm.read_geo(geo), list(photos)
    for name, number in match_names(fixes, photos, geo).items():
        fix, tags = fixes[name], photos[number].tags
        sigma_m = max(fix.sigma_m or tags.sigma_m, 0.01)
        tags = replace(tags, lonlat=fix.lonlat, altitude_m=fix.altitude_m, sigma_m=sigma_m)
        if fix.angles:
            attitude = attitude_from(*fix.angles, LOOKING_DOWN)
            tags = replace(tags, attitude=attitude, tilt_sigma=2 * GIMBAL_SIGMA)
        photos[number] = replace(photos[number], tags=tags)
    return photos


def _unfit(tags: Tags) -> str | None:
    if tags.lonlat is None:
        return "no usable GPS position in its tags; use the drone's original files, or give --geo"
    if max(tags.lens.size) < MIN_SIDE_PX:
        return "a thumbnail or thermal frame, too small to use"
    if tags.attitude is not None and (tilt := np.degrees(tilt_of(tags.attitude))) > MAX_TILT_DEG:
        return f"the camera looks {tilt:.0f} degrees from straight down; {MAX_TILT_DEG} is the most"
    return None


def _copies(photos: list[Photo]) -> list[str | None]:
    alike = defaultdict(list)
    for photo in photos:
        alike[photo.tags.taken, photo.tags.lonlat, photo.path.stat().st_size].append(photo)
    reasons = {}
    for twins in filter(lambda twins: len(twins) > 1, alike.values()):
        originals: dict[str, Photo] = {}
        for photo in sorted(twins, key=lambda twin: (len(twin.name), twin.name)):
            if (original := originals.setdefault(file_hash(photo.path), photo)) is not photo:
                reasons[photo] = f"a copy of {original.name}"
    return [reasons.get(photo) for photo in photos]


def _strays(photos: list[Photo]) -> list[str | None]:
    lon, lat = _lonlats(photos)
    centre = (np.full(len(photos), value) for value in site.central_point(lon, lat))
    distances = site.EARTH.inv(*(v.tolist() for v in (lon, lat, *centre)))[2]
    return [
        f"taken {metres / 1000:.0f} km from the rest; survey each site on its own"
        if metres > MAX_SITE_KM * 1000
        else None
        for metres in distances
    ]


def _companions(photos: list[Photo]) -> list[str | None]:
    """Several cameras that fire together repeat one view. The largest frame is kept."""

    def moment(tags: Tags) -> tuple[object, ...]:
        return tags.taken, *(round(value, 6) for value in tags.lonlat or ())

    largest = {moment(p.tags): p for p in sorted(photos, key=lambda p: max(p.tags.lens.size))}
    return [
        f"a companion of {main.name}, from another camera"
        if main.tags.lens != photo.tags.lens
        else None
        for photo in photos
        for main in [largest[moment(photo.tags)]]
    ]


def _lonlats(photos: Sequence[Photo]) -> np.ndarray:
    return np.array([photo.tags.lonlat for photo in photos]).T


def _median(values: np.ndarray, default: float) -> float:
    known = values[np.isfinite(values)]
    return float(np.median(known)) if len(known) else default
