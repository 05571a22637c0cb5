"""The ground of a survey, with its detections as the file holds them now, edits included."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from agricount.fields import site
from agricount.fields.blocks import Blocks, as_text
from agricount.geometry.boxes import Window
from agricount.geometry.ownership import Neighbourhood
from agricount.geometry.shots import Pose
from agricount.imagery import pixels
from agricount.review.ground import Dots, Ground, Sheets
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import file_hash, fingerprint, with_open_log
from agricount.survey.reading import SurveyFile
from agricount.survey.stored_pose import pose_from_json

BOX_FIELDS = ["xmin", "ymin", "xmax", "ymax"]
NEAREST_HEIGHTS = 5  # a missed fruit is taken to hang at the height of one of so many detections
PROBES = 3  # along each side of a cell, to see how much of it a photo owns
MARGINAL_SHARE = 0.02  # the weight of ground that a photo owns only at an unusual height
LEAST_AREA_SHARE = 0.02  # of the mean, for a photo that seems to own nothing
LARGEST_TO_HASH = 1 << 30  # bytes: a larger raster would keep the first patch waiting


def survey_state(path: Path) -> str:
    """Changes when the file does."""
    stats = map(Path.stat, with_open_log(path))
    return fingerprint([(stat.st_size, stat.st_mtime_ns) for stat in stats])


class SurveyGround(Ground):
    """What flights and orthomosaics share. `input` is where the photos or the raster are now."""

    def __init__(self, survey: SurveyFile, input: Path | None = None) -> None:
        self.survey, self.input = survey, input or Path(survey.info.input)
        self.key = f"s{survey.info.inputs_hash[:12]}"  # a letter keeps it text in a spreadsheet
        self.state = survey_state(survey.path)
        self.crop = survey.info.crop_profile.name
        self.model_path = Path(path) if (path := survey.info.settings.get("model_path")) else None
        self.classes, self.card = survey.info.classes, survey.info.model_card
        self.used = survey.photos[survey.photos["status"] != "skipped"].set_index("photo")
        keys = self.used.get("content_key", pd.Series("", self.used.index))
        self.photo_keys = {name: as_text(key) and f"p{key}" for name, key in keys.items()}

    @abstractmethod
    def to_map(self, photo: str, xy: np.ndarray) -> np.ndarray:
        """(n, 2) pixels to the survey's CRS, at the height of the fruit."""

    @cached_property
    def blocks(self) -> Blocks:
        return self.survey.blocks()

    def count_detections(self) -> dict[str, int]:
        counts = np.zeros(len(self.classes), int)
        for _, labels in self.survey.labelled_points("detections", self.classes):
            counts += np.bincount(labels, minlength=len(counts))
        return dict(zip(self.classes, counts.tolist(), strict=True))

    def gsd_mm(self, photo: str) -> float:
        return float(self.used.at[photo, "gsd_mm"])

    def whereabouts(self, photo: str, xy: np.ndarray) -> tuple[str, tuple[float, float]]:
        place = self.to_map(photo, xy[None])
        block = self.blocks.names_at(place)[0] or ""
        lon, lat = site.transformer(self.survey.crs, site.WGS84).transform(*place[0].tolist())
        return block if self.blocks.drawn else "", (lon, lat)

    def path_of(self, photo: str) -> Path:
        """The photo's file, which must be the one that was surveyed."""
        path = self.input if self.input.is_file() else self.input / photo
        if not path.is_file():
            raise AgricountError(f"{path} is missing. Put it back, or say where with --photos.")
        if self._has_changed(photo, path):
            raise AgricountError(
                f"{path} has changed since {self.survey.path} was made. Run `agricount detect` "
                "again, or say where the surveyed photos are with --photos."
            )
        return path

    def _has_changed(self, photo: str, path: Path) -> bool:
        surveyed = as_text(self.used.loc[photo].get("content_key"))
        return (
            bool(surveyed)
            and path.stat().st_size <= LARGEST_TO_HASH
            and file_hash(path) != surveyed
        )

    def detections_over(self, corners: np.ndarray) -> pd.DataFrame:
        """Those in the bounds of (n, 2) map points, with `x`, `y` and the survey's class names."""
        found = self.survey.layer(
            "detections",
            columns=["class", "photo", "z_m", *BOX_FIELDS],
            bbox=(*corners.min(axis=0), *corners.max(axis=0)),
        )
        spellings = {name.casefold(): name for name in self.classes}
        typed = found["class"].fillna("").str.strip().str.casefold()
        found["class"] = typed.map(spellings).fillna(self.classes[0])
        found[["x", "y"]] = shapely.bounds(found.geometry.to_numpy())[:, :2]
        return found


class FlightGround(SurveyGround):
    def __init__(self, survey: SurveyFile, input: Path | None = None) -> None:
        super().__init__(survey, input)
        self._poses: dict[str, Pose] = {}
        self._neighbourhoods: dict[str, Neighbourhood] = {}

    def sheets(self) -> Sheets:
        footprints = self.used.geometry.to_numpy()
        nadirs = self.used[["x", "y"]].to_numpy(float)
        areas = shapely.area(shapely.intersection(footprints, _nearest_ground(nadirs, footprints)))
        return Sheets(
            photos=self.used.index.tolist(),
            windows=None,
            areas=areas.clip(LEAST_AREA_SHARE * areas.mean()),
            detections=self.used["count"].to_numpy(float),
            blocks=self.blocks.locate(nadirs),
        )

    def photo_key(self, photo: str) -> str:
        """A survey of format 1 has no keys, but the one that replaces it will have these."""
        return self.photo_keys[photo] or f"p{file_hash(self.path_of(photo))}"

    def size(self, photo: str) -> tuple[int, int]:
        return self._pose(photo).camera.lens.size

    def to_map(self, photo: str, xy: np.ndarray) -> np.ndarray:
        pose = self._pose(photo)
        return pose.camera.at_height(xy, pose.relief.fruit_z)[:, :2]

    def dots(self, photo: str, window: Window) -> Dots:
        """Past a seam, these are the neighbours' detections, projected into this photo."""
        pose = self._pose(photo)
        outline = shapely.get_coordinates(shapely.box(*window).segmentize(500))
        heights = pose.relief.low_z, pose.relief.high_z
        found = self.detections_over(
            np.vstack([pose.camera.at_height(outline, z)[:, :2] for z in heights])
        )
        z_m = found["z_m"].to_numpy(float)
        xyz = np.column_stack([found[["x", "y"]], np.nan_to_num(z_m, nan=pose.relief.fruit_z)])
        projected = pose.camera.project(xyz)[0]

        xyxy = found[BOX_FIELDS].to_numpy(float)
        centres, sides = (xyxy[:, :2] + xyxy[:, 2:]) / 2, (xyxy[:, 2:] - xyxy[:, :2]).max(axis=1)
        # A point that was added or moved in a GIS has no box here, and goes by where it is.
        boxed = (found["photo"] == photo).to_numpy() & (np.hypot(*(centres - projected).T) <= sides)
        owned = boxed | self._around(photo).owns(xyz)
        dots = Dots(
            np.where(boxed[:, None], centres, projected),
            found["class"].to_numpy(object),
            owned,
            np.where(boxed, sides, np.nan),
            z_m,
        )
        # A photo that was not matched to this one would put its dots in the wrong places.
        others = [name for name in found["photo"].dropna().unique() if name in self.photo_keys]
        tied = [name for name in others if self._pose(name).group == pose.group]
        return dots[owned | found["photo"].isin(tied).to_numpy()].within(window)

    def owned_areas(self, photo: str, cells: np.ndarray) -> np.ndarray:
        steps = (np.arange(PROBES) + 0.5) / PROBES
        offsets = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
        sizes = cells[:, 2:] - cells[:, :2]
        probes = (cells[:, None, :2] + sizes[:, None] * offsets).reshape(-1, 2)
        around = self._around(photo)
        camera, relief = around.own.camera, around.own.relief
        # The slack covers the ground between the probes.
        slack_m = sizes.max() / PROBES * self.gsd_mm(photo) / 1000
        usually = around.owns(camera.at_height(probes, relief.fruit_z))
        possibly = np.any(
            [
                around.owns(camera.at_height(probes, z), slack_m)
                for z in (relief.low_z, relief.fruit_z, relief.high_z)
            ],
            axis=0,
        )
        return (usually + MARGINAL_SHARE * possibly).reshape(len(cells), -1).mean(axis=1)

    def owned_chances(self, photo: str, xy: np.ndarray, nearby: Dots) -> np.ndarray:
        around, known = self._around(photo), nearby[np.isfinite(nearby.z_m)]
        heights = np.full((len(xy), 1), around.own.relief.fruit_z)
        if len(known.xy):
            gaps = np.linalg.norm(xy[:, None] - known.xy, axis=2)
            heights = known.z_m[gaps.argsort(axis=1)[:, :NEAREST_HEIGHTS]]
        rays = xy.repeat(heights.shape[1], axis=0)
        owned = around.owns(around.own.camera.at_height(rays, heights.ravel()))
        return owned.reshape(heights.shape).mean(axis=1)

    def cut(self, photo: str, windows: Sequence[Window]) -> Iterator[np.ndarray]:
        path = self.path_of(photo)
        with pixels.naming(path):
            with pixels.open_image(path) as image:
                resized = image.size != self.size(photo)
            if resized:
                raise AgricountError(f"{path} has been resized since the survey. Use the original.")
            rgb = pixels.decode(path, rows=max(y1 for *_, y1 in windows) + pixels.SPARE_ROWS)
        return (rgb[y0:y1, x0:x1] for x0, y0, x1, y1 in windows)

    def _pose(self, photo: str) -> Pose:
        """Poses are read as they are needed, since a review visits few of a large flight's."""
        if photo not in self._poses:
            try:
                self._poses[photo] = pose_from_json(self.used.at[photo, "pose"])
            except ValueError as error:
                raise AgricountError(
                    f"{self.survey.path}: the pose of {photo} is damaged."
                ) from error
        return self._poses[photo]

    def _around(self, photo: str) -> Neighbourhood:
        if photo not in self._neighbourhoods:
            pose = self._pose(photo)
            reach = pose.camera.footprint(pose.relief.low_z)
            near = self.used.index[self.used.sindex.query(reach, "intersects")]
            names = sorted({photo, *near})
            rivals = [name for name in names if name != photo]
            self._neighbourhoods[photo] = Neighbourhood(
                names.index(photo),
                pose,
                [names.index(name) for name in rivals],
                [self._pose(name) for name in rivals],
            )
        return self._neighbourhoods[photo]


def _nearest_ground(nadirs: np.ndarray, footprints: np.ndarray) -> np.ndarray:
    """For each photo, the polygon of ground that is nearer to it than to any other."""
    if len(nadirs) == 1:
        return footprints
    apart = nadirs + np.random.default_rng(0).normal(0, 0.01, nadirs.shape)  # hovering repeats them
    frame = shapely.box(*shapely.total_bounds(footprints))
    cells = shapely.voronoi_polygons(shapely.multipoints(apart), extend_to=frame, ordered=True)
    return shapely.make_valid(shapely.get_parts(cells))
