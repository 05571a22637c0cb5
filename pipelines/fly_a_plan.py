"""Plans a rendered farm, photographs it at the waypoints, and runs inspect, detect and yield.

    python -m pipelines.fly_a_plan FOLDER --drone mavic-3e --slope 0.08

The drone steers by a consumer GPS and a barometer, so its tags say that it was at each waypoint
while it was really a metre or two away. Photos are rendered at a quarter of their size, and
`detect` is given their true boxes. With --full-size it runs the shipped detector instead. A
FOLDER that has been rendered is only counted again, so give it the same options.
"""

import shutil
from datetime import timedelta
from functools import cache
from pathlib import Path

import click
import cv2
import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import rasterio
import shapely
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import agricount
from agricount.crops import load_crop
from agricount.planning.flight_plan import FlightPlan
from agricount.planning.inspection import Aim, inspect
from agricount.runtime.outputs import work_folder
from sample_flights.renderer import flight
from sample_flights.renderer.blueberry import plant_bushes
from sample_flights.renderer.draw import Light, Scene, View, photograph
from sample_flights.renderer.ground import Cover, Noise, cover_ground
from sample_flights.renderer.scene import Pieces, Planting
from sample_flights.renderer.tagging import write_photo

SITE = 11.3, 46.5
PLANE = pyproj.CRS(proj="aeqd", lon_0=SITE[0], lat_0=SITE[1], ellps="WGS84")
BLOCK_M = np.array([54, 60])
BUSH_SPACING_M = 3.0, 1.1
TILE_M = 6
REACH_M = 5.5  # from a camera to the farthest thing that it shows
# Standard deviations east, north and up, of a whole flight, a station and a photo.
FLIGHT_ERROR_M, STATION_ERROR_M, PHOTO_ERROR_M = (1.3, 1.3, 0.3), (0.7, 0.7, 0.2), (0.1, 0.1, 0.05)
BERRY_G = 2.0


class Farm:
    """One block, whose crop grows to the east. Each bush and tile of ground has its own seed."""

    def __init__(self, slope_east: float) -> None:
        axes = [np.arange(s / 2, m, s) for s, m in zip(BUSH_SPACING_M, BLOCK_M, strict=True)]
        self.spots = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        self.slope_east, self.noise = slope_east, Noise(np.random.default_rng(0))
        self.fruit_xyz = np.vstack([self.bush(n).fruit_xyz for n in range(len(self.spots))])

    def bush(self, number: int) -> Planting:
        spot = self.spots[number : number + 1]
        fruiting = 0.15 + 0.2 * spot[0, 0] / BLOCK_M[0]
        return plant_bushes(spot, np.random.default_rng(number), fruiting)

    def scene_around(self, cameras: np.ndarray) -> Scene:
        low, high = cameras[:, :2].min(axis=0) - REACH_M, cameras[:, :2].max(axis=0) + REACH_M
        near = np.flatnonzero(((self.spots > low) & (self.spots < high)).all(axis=1))
        bushes = [self.bush(number) for number in near]
        before = np.cumsum([0, *(len(bush.fruit_xyz) for bush in bushes)])
        for bush, first in zip(bushes, before, strict=False):
            bush.pieces.fruit = np.where(bush.pieces.fruit < 0, -1, bush.pieces.fruit + first)
        planting = Planting(
            Pieces.join(bush.pieces for bush in bushes),
            bushes[0].classes,
            np.vstack([bush.fruit_xyz for bush in bushes]),
            np.concatenate([bush.fruit_label for bush in bushes]),
        )
        (west, south), (east, north) = (np.array([low, high]) // TILE_M).astype(int).tolist()
        tiles = [_litter(x, y) for x in range(west, east + 1) for y in range(south, north + 1)]
        light = Light(hardness=0.2)
        return Scene(planting, Pieces.join(tiles), Cover().soil, self.noise, light, self.slope_east)

    def write(self, folder: Path) -> None:
        """Writes blocks.geojson and dem.tif."""
        block = gpd.GeoDataFrame({"name": ["A"]}, geometry=[shapely.box(0, 0, *BLOCK_M)], crs=PLANE)
        block.to_crs(4326).to_file(folder / "blocks.geojson")
        heights = np.tile(self.slope_east * np.arange(-19.5, 100), (120, 1)).astype("f4") + 300
        grid = PLANE.to_wkt(), rasterio.Affine(1, 0, -20, 0, -1, 100)
        with rasterio.open(folder / "dem.tif", "w", "GTiff", 120, 120, 1, *grid, "float32") as dem:
            dem.write(heights, 1)


@cache
def _litter(east: int, north: int) -> Pieces:
    corner, rng = np.array([east, north]) * TILE_M, np.random.default_rng([east + 9, north + 9])
    return cover_ground(np.array([corner, corner + TILE_M]), Cover(grass=250), rng)


def steer(plan: FlightPlan, shrink: int, seed: int) -> pd.DataFrame:
    """Each photo's `station`, `heading_deg`, where it is `believed` to be, and its true `view`."""
    rng, drone = np.random.default_rng(seed), plan.setup.drone
    size, focal_px = tuple(side // shrink for side in drone.pixels), drone.focal_px / shrink
    stops = gpd.read_file(plan.folder / "plan.gpkg", layer="waypoints").query("photo")
    flight_error_m, believed, views = rng.normal(0, FLIGHT_ERROR_M), [], []
    for _, burst in stops.groupby("station", sort=False):
        planned = np.column_stack([burst.to_crs(PLANE).get_coordinates(), burst["height_m"]])
        errors_m = flight_error_m + rng.normal(0, STATION_ERROR_M)
        true = planned + errors_m + rng.normal(0, PHOTO_ERROR_M, planned.shape)
        believed += list(planned)
        for heading, position in zip(burst["heading_deg"], true, strict=True):
            angles = np.array([180, 0, -heading]) + rng.normal(0, (0.4, 0.4, 2))
            looking = Rotation.from_euler("xyz", angles, degrees=True).as_matrix()
            views.append(View(position, looking, focal_px, size))
    return stops[["station", "heading_deg"]].assign(believed=believed, view=views)


def render(shots: pd.DataFrame, farm: Farm, folder: Path) -> None:
    """Writes the photos, their true boxes, and framed_fruit.csv, which says if each fruit shows."""
    framed = []
    for _, burst in shots.groupby("station", sort=False):
        scene, frames = farm.scene_around(np.array([view.position for view in burst["view"]])), []
        for shot in burst.itertuples():
            rgb, ids, xyxy = photograph(scene, shot.view)
            rgb = cv2.GaussianBlur(rgb, (0, 0), 0.8)
            frames.append(flight.Frame(shot.view, shot.heading_deg, rgb, ids, xyxy))
            _write(folder, shot.Index, scene, frames[-1], shot.believed)
        framed.append(flight.framed_fruit(scene, frames))
    (folder / "boxes" / "classes.txt").write_text("ripe\nunripe\n")
    pd.concat(framed).drop_duplicates(["east", "north"]).to_csv(folder / "framed_fruit.csv")


def ground_seen_m2(shots: pd.DataFrame, farm: Farm, shown: pd.DataFrame) -> float:
    """The true area that the photos frame, at the mean height of the fruit that shows."""
    rows = KDTree(farm.fruit_xyz[:, :2]).query(shown[["east", "north"]])[1]
    fruit_m, footprints = farm.fruit_xyz[rows, 2].mean(), []
    for view in shots["view"]:
        x, y = shapely.get_coordinates(shapely.box(0, 0, *view.size)).T
        east, north, up = view.rays(x, y)
        above_m = view.position[2] - fruit_m - farm.slope_east * view.position[0]
        reach = above_m / (farm.slope_east * east - up)
        corners = view.position[:2] + np.column_stack([east, north]) * reach[:, None]
        footprints.append(shapely.Polygon(corners))
    return shapely.union_all(footprints).area


def _write(folder: Path, number: int, scene: Scene, frame: flight.Frame, at: np.ndarray) -> None:
    tags = flight.rtk_tags(frame) | {
        "RtkFlag": 0,
        "RelativeAltitude": f"{at[2]:+.1f}",
        "AbsoluteAltitude": f"{at[2] + 300:+.1f}",
        "CalibratedFocalLength": frame.view.focal_px,
        "CalibratedOpticalCenterX": frame.view.size[0] / 2,
        "CalibratedOpticalCenterY": frame.view.size[1] / 2,
    }
    taken, name = flight.FIRST_PHOTO + timedelta(seconds=8 * number), f"DJI_{number:04}"
    lonlat = tuple(flight.to_lonlat(SITE, at[:2])[0])
    write_photo(folder / "photos" / f"{name}.JPG", frame.rgb, lonlat, taken, tags)
    flight.write_true_boxes(folder / "boxes" / f"{name}.txt", scene, frame)


def score(folder: Path, farm: Farm, shots: pd.DataFrame, full_size: bool) -> dict[str, float]:
    """Runs detect and yield. The share of fruit that shows is given, as samples would give it."""
    output, blocks = folder / "out.gpkg", folder / "blocks.geojson"
    boxes = None if full_size else folder / "boxes"
    options = {"boxes": boxes, "blocks": blocks, "workers": 1, "overwrite": True}
    output.unlink(missing_ok=True)
    shutil.rmtree(work_folder(output), ignore_errors=True)
    agricount.detect(folder / "photos", "blueberry", output, **options)
    photos, coverage, detections = (
        gpd.read_file(output, layer=name) for name in ("photos", "coverage", "detections")
    )
    framed = pd.read_csv(folder / "framed_fruit.csv")
    shows = framed["seen"]
    total = agricount.estimate_yield(output, fruit_mass=BERRY_G, visible_share=shows.mean()).total
    true_t = len(farm.fruit_xyz) * BERRY_G / 1e6
    return {
        "photos not matched": (photos["status"] != "matched").sum(),
        "count, of the fruit that shows": len(detections) / shows.sum(),
        "ground seen, of the true": coverage.area.sum()
        / ground_seen_m2(shots, farm, framed[shows]),
        "tonnes, of the true": total["yield_t"] / true_t,
        "the interval's low end": total["yield_low_t"] / true_t,
        "the interval's high end": total["yield_high_t"] / true_t,
    }


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--drone", default="mavic-3e", show_default=True)
@click.option("--stations", default=10, show_default=True)
@click.option("--slope", default=0.0, help="The ground's rise to the east, such as 0.08.")
@click.option("--full-size", is_flag=True)
@click.option("--seed", default=0, show_default=True)
def main(folder: Path, drone: str, stations: int, slope: float, full_size: bool, seed: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    farm = Farm(slope)
    farm.write(folder)
    ground = {"terrain": folder / "dem.tif"} if slope else {"level": True}
    options = {"drone": drone, "stations": stations, "seed": seed, "take_off": SITE}
    blocks = folder / "blocks.geojson"
    plan = agricount.plan(
        blocks, "blueberry", folder / "missions", overwrite=True, **options, **ground
    )
    shots = steer(plan, 1 if full_size else 4, seed)
    if not (folder / "framed_fruit.csv").exists():
        render(shots, farm, folder)
    crop = load_crop("blueberry")[0]
    found = inspect(folder / "photos", crop, None, aim=Aim(plan=plan.folder))
    click.echo(f"missing stations: {found.missing_stations}, no tonnage: {found.no_tonnage}")
    for name, value in score(folder, farm, shots, full_size).items():
        click.echo(f"{name}: {value:.3f}")


if __name__ == "__main__":
    main()
