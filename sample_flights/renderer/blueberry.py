"""Highbush blueberries: canes, leafy shoots, and clusters that ripen berry by berry."""

from dataclasses import dataclass

import numpy as np

from .scene import Kind, Pieces, Planting, any_direction, direction, tints

LEAVES_PER_SHOOT = 11


@dataclass(frozen=True)
class Habit:
    """How a planting's bushes grow. The defaults are those of the sample flight."""

    shoots: tuple[int, int] = (170, 300)  # the fewest and most on a bush
    canes: float = 0.07  # the share of shoots whose cane is drawn
    leaf_size: float = 1.0
    green_radius_m: float = 0.0071
    pitch_m: tuple[float, float] = (0.0058, 0.0098)  # from the tightest cluster to the loosest
    cluster_size: float = 2.8
    ripeness: tuple[float, float] = (0.15, 0.6)


def plant_bushes(
    spots: np.ndarray, rng: np.random.Generator, fruiting: float = 0.3, habit: Habit | None = None
) -> Planting:
    """`fruiting` is the share of shoots that carry a cluster."""
    habit = habit or Habit()
    bush = np.repeat(np.arange(len(spots)), rng.integers(*habit.shoots))
    count, vigour = len(bush), rng.uniform(0.8, 1.1, len(spots))[bush]
    out, azimuth = np.sqrt(rng.random(count)), rng.uniform(0, 2 * np.pi, count)
    roots = np.column_stack([spots[bush], np.zeros(count)])
    tips = roots + direction(azimuth) * (0.62 * vigour * out)[:, None]
    tips[:, 2] = 1.35 * vigour * (1 - 0.35 * out**2) * (1 - 0.45 * rng.random(count))
    shoots = direction(azimuth + rng.normal(0, 0.9, count), rng.uniform(0, 1.1, count))
    shoots *= rng.uniform(0.1, 0.2, (count, 1))

    bases, cane = tips - shoots, rng.random(count) < habit.canes
    bark = tints(rng, count, (150, 130, 110), (130, 70, 50))
    wood = [
        Pieces.of(Kind.STEM, tips - shoots / 2, shoots / 2, 0.0016, bark),
        Pieces.of(Kind.STEM, (bases + roots) / 2, (bases - roots) / 2, 0.005, bark, bend=4)[cane],
    ]
    bearing = rng.random(count) < fruiting
    berries, labels = _berries(tips[bearing], habit, rng)
    pieces = Pieces.join([*wood, _leaves(tips, shoots, habit.leaf_size, rng), berries])
    return Planting(pieces, ("ripe", "unripe"), berries.centre[: len(labels)], labels)


def _leaves(tips: np.ndarray, shoots: np.ndarray, size: float, rng: np.random.Generator) -> Pieces:
    shoot = np.repeat(np.arange(len(tips)), LEAVES_PER_SHOOT)
    count = len(shoot)
    side = rng.choice([-1, 1], count) * rng.uniform(0.3, 1.6, count)
    heading = np.arctan2(shoots[shoot, 1], shoots[shoot, 0]) + side
    half_length = size * rng.uniform(0.021, 0.038) * rng.uniform(0.55, 1.25, count)
    along = direction(heading, rng.normal(0.2, 0.5, count)) * half_length[:, None]
    centre = tips[shoot] - shoots[shoot] * rng.uniform(0.05, 1.1, (count, 1)) + along
    cultivar = tints(rng, 1, (58, 108, 40), (105, 142, 120), 0.08)
    colour = tints(rng, len(tips), cultivar, cultivar * (1.35, 1.2, 0.95), 0.08)[shoot]
    colour *= tints(rng, count, (1, 1, 1), (1.1, 1, 1.1))
    for share, odd in (0.06, (150, 175, 140)), (0.01, (150, 90, 65)):  # undersides, old leaves
        colour[rng.random(count) < share] = odd
    half_width = half_length * rng.uniform(0.4, 0.56, count)
    roll, bend = rng.normal(0, 0.6, count), rng.normal(0, 0.2, count)
    return Pieces.of(Kind.LEAF, centre, along, half_width, colour, roll, bend)


def _berries(tips: np.ndarray, habit: Habit, rng: np.random.Generator) -> tuple[Pieces, np.ndarray]:
    sizes = 1 + rng.poisson(rng.gamma(2, habit.cluster_size, len(tips)))
    cluster = np.repeat(np.arange(len(tips)), sizes)
    count = len(cluster)
    rank = np.arange(count) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    # A sunflower's spiral packs the berries so that they touch without crossing.
    turn = rank * 2.4 + rng.uniform(0, 2 * np.pi, len(tips))[cluster]
    pitch = rng.uniform(*habit.pitch_m, len(tips))[cluster]
    centre = tips[cluster] + direction(turn) * (pitch * np.sqrt(rank + 0.4))[:, None]
    centre += rng.normal(0, (0.0018, 0.0018, 0.008), (count, 3)) + np.array([0, 0, 0.015])

    ripeness = rng.uniform(*habit.ripeness) + rng.normal(0, 0.2, len(tips))[cluster]
    ripeness += rng.normal(0, 0.18, count)
    ripe, turning = ripeness > 0.6, ripeness > 0.46
    green = tints(rng, count, (135, 172, 100), (205, 220, 190), 0.08)
    blush = rng.random() ** 3 * rng.uniform(0.5, 1, (count, 1))  # some cultivars are pink early
    colour = green + blush * ((212, 178, 196) - green)
    colour[turning] = tints(rng, count, (215, 185, 172), (150, 92, 128))[turning]
    colour[ripe] = tints(rng, count, (48, 54, 80), (130, 148, 190))[ripe]
    radius = np.where(turning, 0.0082, habit.green_radius_m) * np.exp(rng.normal(0, 0.14, count))
    along, ids = any_direction(rng, count) * radius[:, None], np.arange(count)
    girth = radius * rng.uniform(0.76, 1, count)  # berries are squat
    bodies = Pieces.of(Kind.BERRY, centre, along, girth, colour, fruit=ids)
    return Pieces.join([bodies, _calyces(bodies, ripe, rng)]), np.where(ripe, 0, 1)


def _calyces(berries: Pieces, ripe: np.ndarray, rng: np.random.Generator) -> Pieces:
    """The crown at a berry's tip: wide and often red while the berry is young."""
    count = len(ripe)
    turned = rng.uniform(0, 1.15, (count, 1))  # from facing the sky to hidden
    size = np.where(ripe, 0.36, rng.uniform(0.38, 0.56)) * rng.uniform(0.85, 1.15, count)
    redness = (rng.random() * rng.random(count) * 1.5).clip(0, 1)[:, None] * ~ripe[:, None]
    colour = berries.colour * rng.uniform(0.55, 1, (count, 1)) * (1 - redness * (0, 0.5, 0.45))
    centre = berries.centre + berries.along * turned * 0.85 + np.array([0, 0, 1e-4])
    along = berries.along * size[:, None] * np.sqrt(1 - 0.7 * turned**2)
    half_width = np.linalg.norm(berries.along, axis=1) * size
    crowns = Pieces.of(Kind.CALYX, centre, along, half_width, colour, fruit=berries.fruit)
    return crowns[turned[:, 0] < 1]
