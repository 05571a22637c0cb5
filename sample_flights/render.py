"""Renders the sample flights again, from their seeds: python -m sample_flights.render"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from sample_flights.renderer import flight
from sample_flights.renderer.draw import Light
from sample_flights.renderer.field import LAYOUTS, grow_field

SITES = {"blueberry": (-74.79, 39.64), "pineapple": (-84.35, 10.52)}
LIGHTS = {"blueberry": Light(hardness=0.2), "pineapple": Light()}  # thin cloud, and sun
SEED = 7  # the training images use another
JPEG_QUALITY = 70  # the least that `detect` takes, which keeps both flights small


def render_sample(crop: str, folder: Path) -> None:
    layout, rng = LAYOUTS[crop], np.random.default_rng(SEED)
    height_m = layout.flight_height_m
    scene = grow_field(layout, np.array([[-1.05, -0.65], [1.05, 0.7]]) * height_m, rng)
    scene.light = LIGHTS[crop]
    lines = np.array(
        [[-0.26, -0.13, 1, 0], [-0.26, 0.13, 1, 0], [0.26, 0.13, 1, 180], [0.26, -0.13, 1, 180]]
    )
    stations = lines * [height_m, height_m, height_m, 1] + rng.normal(
        0, (0.05, 0.05, 0.05, 1), (4, 4)
    )
    frames = flight.take_photos(scene, stations, rng, k1=-0.005)
    flight.write_rtk_photos(folder, frames, SITES[crop], JPEG_QUALITY)

    fruit, features, counts = flight.framed_fruit(scene, frames), [], []
    half_north = 0.42 * height_m
    for name, (west, east) in ("West", (-0.8 * height_m, 0)), ("East", (0, 0.8 * height_m)):
        corners = np.array(
            [[west, east, east, west, west], np.array([-1, -1, 1, 1, -1]) * half_north]
        ).T
        geometry = {
            "type": "Polygon",
            "coordinates": [flight.to_lonlat(SITES[crop], corners).round(9).tolist()],
        }
        features.append({"type": "Feature", "properties": {"name": name}, "geometry": geometry})
        inside = fruit["east"].between(west, east) & (fruit["north"].abs() < half_north)
        counts.append(fruit[inside].assign(block=name))
    (folder / "blocks.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features}) + "\n"
    )
    table = pd.concat([*counts, fruit.assign(block="survey")]).groupby(["block", "class"])
    table["seen"].agg(count="sum", on_plants="size").to_csv(folder / "true_counts.csv")


if __name__ == "__main__":
    for crop in LAYOUTS:
        render_sample(crop, Path(__file__).parent / crop)
