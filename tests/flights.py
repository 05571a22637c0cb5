"""Small rendered flights whose every fruit is known, and a score against them."""

import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

import agricount
from agricount.runtime.outputs import work_folder
from sample_flights.renderer import flight
from sample_flights.renderer.field import LAYOUTS, grow_field
from sample_flights.renderer.tagging import write_photo

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "sample_flights"
SHARED = ROOT.parent / "shared" / "data"
SITE = (11.3, 46.5)
SHRINK = 4


def run_limited(limit, most, *arguments):
    """Runs the command line in a process of its own, under one of the system's limits."""
    script = (
        f"import resource, runpy; resource.setrlimit(resource.{limit}, ({most},) * 2); "
        "runpy.run_module('agricount', run_name='__main__')"
    )
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT)


def render(stations, slope_east=0.0, k1=-0.01, seed=0):
    rng, stations = np.random.default_rng(seed), np.array(stations, float)
    bounds = np.array([stations[:, :2].min(axis=0) - 5, stations[:, :2].max(axis=0) + 5])
    scene = grow_field(LAYOUTS["blueberry"], bounds, rng, slope_east)
    return scene, flight.take_photos(scene, stations, rng, SHRINK, k1)


@dataclass
class Flight:
    """Writes frames as photos with their true boxes, runs `detect --boxes`, and scores it."""

    folder: Path
    scene: object
    frames: dict = field(default_factory=dict)
    site: tuple = SITE

    @property
    def photos(self):
        return self.folder / "photos"

    @property
    def output(self):
        return self.folder / "out.gpkg"

    def add(
        self, frame, name=None, offset=(0, 0), rtk=False, rgb=None, later=0, orientation=1, **tags
    ):
        """Consumer GPS unless `rtk`. A tag set to None is left out."""
        number = len(self.frames)
        name = name or f"DJI_{number + 1:04d}.JPG"
        noise = np.random.default_rng(number).normal(0, 0.01 if rtk else 0.08, 2)
        lonlat = flight.to_lonlat(self.site, frame.view.position[:2] + offset + noise)[0]
        dji = flight.rtk_tags(frame) | {"RtkFlag": 50 if rtk else 0} | tags
        taken = flight.FIRST_PHOTO + timedelta(seconds=2 * number + later)
        dji = {key: value for key, value in dji.items() if value is not None}
        rgb = frame.rgb if rgb is None else rgb
        write_photo(self.photos / name, rgb, tuple(lonlat), taken, dji, orientation=orientation)
        flight.write_true_boxes(self.boxes_of(name), self.scene, frame)
        (self.folder / "boxes/classes.txt").write_text("ripe\nunripe\n")
        self.frames[name] = frame
        return name

    def add_all(self, frames, **options):
        for frame in frames:
            self.add(frame, **options)
        return self

    def boxes_of(self, name):
        return (self.folder / "boxes" / name).with_suffix(".txt")

    def detect(self, crop="blueberry", **options):
        boxes = self.folder / "boxes"
        return agricount.detect(self.photos, crop, self.output, boxes=boxes, **options)

    def arguments(self, *more):
        paths = self.photos, "--boxes", self.folder / "boxes", "-o", self.output
        return ["detect", "--crop", "blueberry", *map(str, (*paths, *more))]

    def layer(self, name):
        return gpd.read_file(self.output, layer=name)

    def forget(self):
        """Removes the survey and its saved work, so that the next run does everything."""
        self.output.unlink()
        shutil.rmtree(work_folder(self.output))

    def polygon(self, west, south, east, north):
        corners = shapely.get_coordinates(shapely.box(west, south, east, north))
        return shapely.Polygon(flight.to_lonlat(self.site, corners))

    def blocks(self, name="blocks.geojson", **bounds):
        polygons = [self.polygon(*sides) for sides in bounds.values()]
        frame = gpd.GeoDataFrame({"name": list(bounds)}, geometry=polygons, crs=4326)
        frame.to_file(self.folder / name)
        return self.folder / name

    def score(self):
        """Count error, share of duplicates, and the median distance from the true position."""
        photos, found = self.layer("photos"), self.layer("detections")
        used = [self.frames[name] for name in photos.photo[photos.status != "skipped"]]
        ids = pd.Series(-1, found.index)
        for name, rows in found.groupby("photo"):
            frame = self.frames[name]
            centres = np.column_stack([rows.xmin + rows.xmax, rows.ymin + rows.ymax]) / 2
            true = (frame.xyxy[:, :2] + frame.xyxy[:, 2:]) / 2
            ids[rows.index] = frame.ids[KDTree(true).query(centres)[1]]
        lonlat = flight.to_lonlat(self.site, self.scene.fruit_xyz[ids, :2])
        true = gpd.GeoSeries.from_xy(*lonlat.T, crs=4326).to_crs(found.crs)
        return pd.Series(
            {
                "count": len(found) / flight.framed_fruit(self.scene, used).seen.sum() - 1,
                "duplicates": ids.duplicated().mean(),
                "position_m": found.distance(true).median(),
            }
        )

    def assert_counted_once(self, within=0.02):
        score = self.score()
        assert abs(score["count"]) < within and score["duplicates"] < within, score
