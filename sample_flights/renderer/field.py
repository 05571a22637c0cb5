"""Lays a crop out in rows, on its ground."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .blueberry import plant_bushes
from .draw import Light, Scene
from .ground import Cover, Noise, cover_ground
from .pineapple import plant_rosettes
from .scene import Planting


@dataclass(frozen=True)
class Layout:
    plant: Callable[..., Planting]
    spacing_m: tuple[float, float]  # between rows, which run north, and along them
    rows_per_bed: int  # a row is left out after each bed
    cover: Cover
    flight_height_m: float
    canopy_m: float
    training_gsd_mm: float


LAYOUTS = {
    "blueberry": Layout(plant_bushes, (1.3, 1.1), 1, Cover(), 5, 1.05, 1.0),
    "pineapple": Layout(
        plant_rosettes, (0.5, 0.33), 6, Cover(60, 0.5, 3, 30, (160, 105, 72)), 10, 0.65, 2.5
    ),
}


def plant_spots(layout: Layout, bounds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    east, north = (
        np.arange(*ends, step) for ends, step in zip(bounds.T, layout.spacing_m, strict=True)
    )
    east = east[(np.arange(len(east)) + 1) % (layout.rows_per_bed + 1) > 0]
    spots = np.stack(np.meshgrid(east, north), axis=-1).reshape(-1, 2)
    return spots + rng.normal(0, 0.04, spots.shape)


def grow_field(
    layout: Layout, bounds: np.ndarray, rng: np.random.Generator, slope_east: float = 0.0
) -> Scene:
    planting = layout.plant(plant_spots(layout, bounds, rng), rng)
    litter = cover_ground(bounds, layout.cover, rng)
    return Scene(planting, litter, layout.cover.soil, Noise(rng), Light(), slope_east)
