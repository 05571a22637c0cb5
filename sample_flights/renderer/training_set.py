"""Labelled images in YOLO's layout, each with its own plants, ground, light and view."""

from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from agricount.training.augment import small_sensor

from .draw import Light, Scene, View, photograph
from .field import LAYOUTS, Layout, plant_spots
from .ground import Cover, Noise, cover_ground
from .scene import Kind, direction, tints

SIDE_PX = 640
OVERSAMPLING = 1.5
PALE, PALER = (175, 200, 160), (215, 220, 200)  # green berries under their waxy bloom
BARE_SHARE = 0.3  # images of ground, or of the other crop, with no fruit to find


def write_training_set(folder: Path, crop: str, count: int, seed: int, harsh: bool = False) -> None:
    """`harsh` is noon as a small sensor shows it: burnt fruit, smeared detail, white gravel."""
    for part in "images", "labels":
        (folder / part / "train").mkdir(parents=True, exist_ok=True)
    classes: tuple[str, ...] = ()
    for number in range(count):
        rng = np.random.default_rng([seed, number])
        bare = number > 0 and rng.random() < BARE_SHARE
        scene, view = _random_scene(LAYOUTS[crop], bare, harsh, rng)
        classes = classes or scene.planting.classes
        picture, ids, xyxy = photograph(scene, view)
        picture = cv2.resize(picture, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA)
        picture = cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.3, 0.8))
        picture = small_sensor(picture, rng) if harsh else picture
        name = f"rendered_{seed}_{number:04d}"
        cv2.imwrite(str(folder / "images/train" / f"{name}.jpg"), picture[..., ::-1])
        labels = scene.planting.fruit_label[ids]
        write_labels(folder / "labels/train" / f"{name}.txt", labels, xyxy, view.size)
    (folder / "classes.txt").write_text("\n".join(classes) + "\n")


def write_labels(path: Path, labels: np.ndarray, xyxy: np.ndarray, size: tuple[int, int]) -> None:
    low, high = (xyxy[:, :2] / size).clip(0, 1), (xyxy[:, 2:] / size).clip(0, 1)
    np.savetxt(path, np.column_stack([labels, (low + high) / 2, high - low]), "%d" + " %.6f" * 4)


def _random_scene(
    layout: Layout, bare: bool, harsh: bool, rng: np.random.Generator
) -> tuple[Scene, View]:
    half_m = SIDE_PX * layout.training_gsd_mm / 2000
    bounds = np.array([[-1, -1], [1, 1]]) * (half_m * 1.5 + 0.4)
    if bare:
        grown = list(LAYOUTS.values())[rng.integers(len(LAYOUTS))]
        spots = plant_spots(grown, bounds, rng) + (100 if rng.random() < 0.6 else 0)
        no_buds = {"budding": 0} if grown is LAYOUTS["pineapple"] else {}
        planting = grown.plant(spots, rng, fruiting=0, **no_buds)
    else:
        spots = plant_spots(layout, bounds, rng)
        spots += rng.normal(0, half_m * 0.7, 2) - spots[np.linalg.norm(spots, axis=1).argmin()]
        planting = layout.plant(spots, rng, fruiting=rng.uniform(0.3, 0.75))
    amounts = np.array([9000, 40, 5000, 3000]) * rng.random(4) ** 3 / layout.training_gsd_mm
    soil = tuple(tints(rng, 1, (165, 105, 70), (160, 158, 152), 0.25)[0])
    if harsh and bare:
        amounts[[0, 2]] = amounts[0] / 4, rng.uniform(300, 6000)
    litter = cover_ground(bounds, Cover(*amounts), rng)
    sun = direction(rng.uniform(0, 2 * np.pi), rng.uniform(0.8, 1.5))
    light = Light(tuple(sun), rng.uniform(0.15, 0.75), rng.uniform(1.05, 1.7))
    if harsh:
        # Sun from the side lights half of each berry, as noon does in an oblique photo.
        sun = direction(rng.uniform(0, 2 * np.pi), rng.uniform(0.45, 1.2))
        light = Light(tuple(sun), rng.uniform(0.5, 0.8), rng.uniform(2, 3.2))
        plants = planting.pieces
        green = (plants.kind == Kind.BERRY) & (
            np.append(planting.fruit_label, 0)[plants.fruit] == 1
        )
        plants.colour[plants.kind == Kind.LEAF] *= rng.uniform(0.45, 0.7) * np.array([0.9, 1, 0.8])
        plants.colour[green] = 0.3 * plants.colour[green] + 0.7 * tints(rng, 1, PALE, PALER, 0.1)
        calyx = plants.kind == Kind.CALYX  # hanging fruit hides most of it from above
        plants.across[calyx] *= rng.uniform(0.05, 1, (calyx.sum(), 1))
        plants.along[calyx] *= rng.uniform(0.3, 1)
        litter.colour[litter.kind != Kind.STONE] *= 0.7
        soil = tuple(0.7 * value for value in soil)

    looking = Rotation.from_euler("xz", [np.pi + rng.normal(0, 0.2), rng.uniform(0, 2 * np.pi)])
    distance_m = layout.flight_height_m - layout.canopy_m
    aim = np.array([0, 0, 0 if bare else layout.canopy_m])
    position = aim - looking.as_matrix()[:, 2] * distance_m
    focal_px = distance_m * 1000 / layout.training_gsd_mm * OVERSAMPLING
    side = round(SIDE_PX * OVERSAMPLING)
    view = View(position, looking.as_matrix(), focal_px, (side, side))
    return Scene(planting, litter, soil, Noise(rng), light), view
