"""Training images as unlike each other as farms are: in cultivar, ground, weather and camera."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from .blueberry import Habit, plant_bushes
from .draw import Light, Scene, View, photograph
from .field import LAYOUTS, Layout, plant_spots
from .ground import Cover, Noise, cover_ground
from .pineapple import plant_rosettes
from .scene import Kind, Pieces, Planting, any_direction, direction, tints

SIDE_PX = 640
OVERSAMPLING = 1.5
LEAF_TINTS = [(1, 1, 1), (0.75, 0.9, 0.6), (1.05, 1, 1.12), (1.1, 1.1, 0.75), (1.35, 0.8, 0.8)]
LEAF_ODDS = [0.25, 0.3, 0.25, 0.14, 0.06]  # the last is the red of autumn, or of a cold spring
BARKS = [(205, 195, 185), (150, 70, 55), (165, 175, 90), (80, 60, 50), (150, 125, 100)]


def write_training_set(folder: Path, subject: str, count: int, seed: int) -> None:
    """`subject` is a key of SUBJECTS. The layout is YOLO's."""
    for part in "images", "labels":
        (folder / part / "train").mkdir(parents=True, exist_ok=True)
    for number in range(count):
        rng = np.random.default_rng([seed, number])
        scene, view = SUBJECTS[subject](rng)
        picture, ids, xyxy = photograph(scene, view)
        picture = cv2.resize(picture, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA)
        name = f"{subject}_{seed}_{number:04d}"
        cv2.imwrite(
            str(folder / "images/train" / f"{name}.png"), _developed(picture, rng)[..., ::-1]
        )
        labels = scene.planting.fruit_label[ids]
        write_labels(folder / "labels/train" / f"{name}.txt", labels, xyxy, view.size)
    (folder / "classes.txt").write_text("\n".join(scene.planting.classes) + "\n")


def write_labels(path: Path, labels: np.ndarray, xyxy: np.ndarray, size: tuple[int, int]) -> None:
    low, high = (xyxy[:, :2] / size).clip(0, 1), (xyxy[:, 2:] / size).clip(0, 1)
    np.savetxt(path, np.column_stack([labels, (low + high) / 2, high - low]), "%d" + " %.6f" * 4)


def _developed(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As a camera exposes: for the middle tones, with a shoulder that rolls off to white."""
    linear = (np.arange(256) / 255) ** 2.2
    gain = rng.uniform(0.14, 0.42) / linear[picture[::4, ::4, 1]].mean()
    shoulder = rng.uniform(1.5, 4)
    exposed = linear * gain / (1 + (linear * gain) ** shoulder) ** (1 / shoulder)
    curve = (262 * exposed ** (1 / 2.2)).clip(0, 255).astype(np.uint8)
    return cv2.GaussianBlur(cv2.LUT(picture, curve), (0, 0), rng.uniform(0.3, 0.7))


def _view_from_above(layout: Layout, aim_z: float, rng: np.random.Generator) -> View:
    """From nearly above, at the crop's training scale for things at the height `aim_z`."""
    looking = Rotation.from_euler("xz", [np.pi + rng.normal(0, 0.2), rng.uniform(0, 2 * np.pi)])
    distance_m = layout.flight_height_m - layout.canopy_m
    aim = np.array([0, 0, aim_z])
    position = aim - looking.as_matrix()[:, 2] * distance_m
    focal_px = distance_m * 1000 / layout.training_gsd_mm * OVERSAMPLING
    side = round(SIDE_PX * OVERSAMPLING)
    return View(position, looking.as_matrix(), focal_px, (side, side))


def _any_light(rng: np.random.Generator, sunny_share: float) -> Light:
    sun = direction(rng.uniform(0, 2 * np.pi), rng.uniform(0.6, 1.4))
    hardness = rng.uniform(0.4, 0.65) if rng.random() < sunny_share else rng.uniform(0.05, 0.3)
    return Light(tuple(sun), hardness, exposure=1.05, crevices=rng.uniform(0.3, 0.9))


def _any_ground(rng: np.random.Generator, reach_m: float) -> tuple[Pieces, tuple]:
    """Litter and soil, from dark mulch to sand and dry turf that outshine the plants."""
    amounts = np.array([9000, 20, 2500, 2500]) * rng.random(4) ** (1, 3, 2, 2)
    litter = cover_ground(np.array([[-1, -1], [1, 1]]) * reach_m, Cover(*amounts), rng)
    litter.along[litter.kind == Kind.BLADE] *= rng.uniform(0.3, 1)
    litter.across[litter.kind == Kind.BLADE] *= rng.uniform(0.3, 0.8)
    stone_size = rng.uniform(0.4, 1)
    litter.along[litter.kind == Kind.STONE] *= stone_size
    litter.across[litter.kind == Kind.STONE] *= stone_size
    brightness = rng.uniform(0.6, 1.9)
    litter.colour[litter.kind != Kind.STONE] *= brightness * rng.uniform(0.9, 1.3)
    return litter, tuple(tints(rng, 1, (150, 115, 90), (160, 155, 148))[0] * brightness)


def _bushes(rng: np.random.Generator) -> tuple[Scene, View]:
    shoots, green_radius_m = rng.integers(70, 330), rng.uniform(0.0046, 0.0078)
    habit = Habit(
        shoots=(shoots, shoots + 1),
        canes=rng.uniform(0.04, 0.25),
        leaf_size=rng.uniform(0.8, 1.35),
        green_radius_m=green_radius_m,
        pitch_m=(0.8 * green_radius_m, rng.uniform(1.1, 1.7) * green_radius_m),
        cluster_size=rng.uniform(1.5, 6),
        ripeness=(0.1, 0.65),
    )
    planting = plant_bushes(rng.normal(0, 0.12, (1, 2)), rng, rng.uniform(0.4, 0.8), habit)
    _recolour_bushes(planting, rng)
    litter, soil = _any_ground(rng, 0.8)
    scene = Scene(planting, litter, soil, Noise(rng), _any_light(rng, 0.6))
    return scene, _view_from_above(LAYOUTS["blueberry"], LAYOUTS["blueberry"].canopy_m, rng)


def _recolour_bushes(planting: Planting, rng: np.random.Generator) -> None:
    plants = planting.pieces
    leaf, stem, berry, calyx = (
        plants.kind == kind for kind in (Kind.LEAF, Kind.STEM, Kind.BERRY, Kind.CALYX)
    )
    unripe = np.append(planting.fruit_label, 0)[plants.fruit] == 1
    plants.colour[leaf] *= rng.choice(LEAF_TINTS, p=LEAF_ODDS) * rng.uniform(0.7, 1.2)
    young = leaf & (rng.random(len(leaf)) < 0.1)  # small leaves, which look most like berries
    plants.along[young] *= 0.45
    plants.across[young] *= 0.55
    plants.colour[stem] = tints(rng, stem.sum(), *rng.permutation(BARKS)[:2], 0.2)
    plants.across[stem] *= rng.uniform(0.5, 1.6, (stem.sum(), 1))
    bloom = rng.uniform(0, 0.75)  # the wax that makes a berry pale
    wax = tints(rng, 1, (180, 205, 170), (222, 215, 205), 0.05)
    plants.colour[berry & unripe] += bloom * (wax - plants.colour[berry & unripe])
    plants.colour[~unripe & (berry | calyx)] *= rng.uniform(0.65, 1.2)
    shown = rng.uniform(0.5, 1.1) * rng.uniform(0.6, 1, (calyx.sum(), 1))
    shown *= np.where(
        rng.random((calyx.sum(), 1)) < rng.random(), 0.05, 1
    )  # hanging fruit hides it
    plants.along[calyx] *= shown
    plants.across[calyx] *= shown


def _bushes_at_noon(rng: np.random.Generator) -> tuple[Scene, View]:
    """Dark leaves set the exposure, so that pale fruit in the sun burns out."""
    scene, view = _bushes(rng)
    pieces = scene.pieces
    leaf, berry = pieces.kind == Kind.LEAF, pieces.kind == Kind.BERRY
    unripe = berry & (np.append(scene.planting.fruit_label, 0)[pieces.fruit] == 1)
    green = tints(rng, 1, (42, 72, 26), (52, 82, 48))
    pieces.colour[leaf] *= green / pieces.colour[leaf].mean(axis=0)
    wax = tints(rng, 1, (190, 208, 175), (215, 215, 195), 0.06)
    pieces.colour[unripe] += rng.uniform(0.6, 0.9) * (wax - pieces.colour[unripe])
    pieces.colour[berry & ~unripe] += 0.6 * ((105, 125, 160) - pieces.colour[berry & ~unripe])
    scene.light = replace(_any_light(rng, 1), crevices=rng.uniform(0.1, 0.6))
    return scene, view


def _rosettes(rng: np.random.Generator) -> tuple[Scene, View]:
    layout = LAYOUTS["pineapple"]
    spots = plant_spots(layout, np.array([[-1.5, -1.5], [1.5, 1.5]]), rng)
    planting = plant_rosettes(spots, rng, rng.uniform(0.65, 0.85), budding=0.1)
    _recolour_rosettes(planting, rng)
    planting.pieces = Pieces.join([planting.pieces, _eyes(planting, rng)])
    litter, soil = _any_ground(rng, 0.8)
    scene = Scene(planting, litter, soil, Noise(rng), _any_light(rng, 0.3))
    return scene, _view_from_above(layout, layout.canopy_m, rng)


def _recolour_rosettes(planting: Planting, rng: np.random.Generator) -> None:
    plants, count = planting.pieces, len(planting.fruit_label)
    leaf = plants.fruit < 0
    plants.colour[leaf] *= tints(rng, 1, (1.15, 1.02, 0.85), (1.1, 0.97, 1.1), 0.05)
    plants.across[leaf] *= rng.uniform(0.8, 1.4)
    fruit = ~leaf & (np.append(planting.fruit_label, 1)[plants.fruit] == 0)
    owner = plants.fruit[fruit]
    shade = tints(rng, count, (1, 0.9, 0.8), (0.95, 0.9, 1.25), 0.2) * rng.uniform(0.65, 1.1)
    plants.colour[fruit] *= shade[owner]
    # Each fruit has its own size, and sits at its own depth among the leaves.
    size, heart = rng.uniform(0.9, 1.25, (count, 1))[owner], planting.fruit_xyz[owner]
    plants.centre[fruit] = heart + (plants.centre[fruit] - heart) * size
    plants.centre[fruit, 2] -= rng.uniform(-0.03, 0.07, count)[owner]
    plants.along[fruit] *= size
    plants.across[fruit] *= size
    plants.across[fruit & (plants.kind == Kind.BLADE)] *= rng.uniform(0.9, 1.5)


def _eyes(planting: Planting, rng: np.random.Generator) -> Pieces:
    """The knobs of a pineapple's skin, in a spiral over its body."""
    plants = planting.pieces
    is_fruit = np.append(planting.fruit_label, 1)[plants.fruit] == 0
    bodies = np.flatnonzero((plants.kind == Kind.CONE) & is_fruit)
    each = rng.integers(50, 110)
    body, rank = plants[np.repeat(bodies, each)], np.tile(np.arange(each), len(bodies))
    out = 0.92 * np.sqrt((rank + 0.5) / each)[:, None]
    spiral = direction(rank * 2.4 + rng.normal(0, 0.05, len(rank))) * out
    centre = body.centre + spiral[:, :1] * body.along + spiral[:, 1:2] * body.across
    centre[:, 2] += rng.uniform(0.001, 0.005, len(rank))
    radius = np.linalg.norm(body.across, axis=1) * rng.uniform(0.7, 1) / np.sqrt(each)
    skin = tints(rng, len(bodies), (130, 130, 80), (145, 125, 120), 0.25).repeat(each, axis=0)
    colour = skin * tints(rng, len(rank), (1, 1, 1), (1, 1, 1), 0.15)
    plants.colour[bodies] *= rng.uniform(0.4, 0.9)
    along = any_direction(rng, len(rank)) * radius[:, None] * 1.15
    return Pieces.of(Kind.STONE, centre, along, radius * 0.85, colour, fruit=body.fruit)


def _bare_ground(rng: np.random.Generator) -> tuple[Scene, View]:
    nothing = plant_bushes(np.array([[100.0, 100.0]]), rng, fruiting=0)
    litter, soil = _any_ground(rng, 0.6)
    scene = Scene(nothing, litter, soil, Noise(rng), _any_light(rng, 0.7))
    return scene, _view_from_above(LAYOUTS["blueberry"], 0, rng)


SUBJECTS = {
    "blueberry": _bushes,
    "blueberry-noon": _bushes_at_noon,
    "pineapple": _rosettes,
    "ground": _bare_ground,
}
