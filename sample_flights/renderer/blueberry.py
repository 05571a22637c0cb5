"""Highbush blueberries: canes, leafy shoots, and clusters that ripen berry by berry."""

import numpy as np

from .scene import Kind, Pieces, Planting, any_direction, direction, tints

LEAVES_PER_SHOOT = 11


def plant_bushes(spots: np.ndarray, rng: np.random.Generator, fruiting: float = 0.3) -> Planting:
    """`fruiting` is the share of shoots that carry a cluster."""
    bush = np.repeat(np.arange(len(spots)), rng.integers(170, 300))
    count, vigour = len(bush), rng.uniform(0.8, 1.1, len(spots))[bush]
    out, azimuth = np.sqrt(rng.random(count)), rng.uniform(0, 2 * np.pi, count)
    roots = np.column_stack([spots[bush], np.zeros(count)])
    tips = roots + direction(azimuth) * (0.62 * vigour * out)[:, None]
    tips[:, 2] = 1.35 * vigour * (1 - 0.35 * out**2) * (1 - 0.45 * rng.random(count))
    shoots = direction(azimuth + rng.normal(0, 0.9, count), rng.uniform(0, 1.1, count))
    shoots *= rng.uniform(0.1, 0.2, (count, 1))

    bases, cane = tips - shoots, rng.random(count) < 0.07
    bark = tints(rng, count, (150, 130, 110), (130, 70, 50))
    wood = [
        Pieces.of(Kind.STEM, tips - shoots / 2, shoots / 2, 0.0016, bark),
        Pieces.of(Kind.STEM, (bases + roots) / 2, (bases - roots) / 2, 0.005, bark, bend=4)[cane],
    ]
    bearing = rng.random(count) < fruiting
    berries, labels = _berries(tips[bearing], rng)
    pieces = Pieces.join([*wood, _leaves(tips, shoots, rng), berries])
    return Planting(pieces, ("ripe", "unripe"), berries.centre, labels)


def _leaves(tips: np.ndarray, shoots: np.ndarray, rng: np.random.Generator) -> Pieces:
    shoot = np.repeat(np.arange(len(tips)), LEAVES_PER_SHOOT)
    count = len(shoot)
    side = rng.choice([-1, 1], count) * rng.uniform(0.3, 1.6, count)
    heading = np.arctan2(shoots[shoot, 1], shoots[shoot, 0]) + side
    half_length = rng.uniform(0.021, 0.03) * rng.uniform(0.55, 1.25, count)
    along = direction(heading, rng.normal(0.2, 0.5, count)) * half_length[:, None]
    centre = tips[shoot] - shoots[shoot] * rng.uniform(0.05, 1.1, (count, 1)) + along
    cultivar = tints(rng, 1, (58, 108, 48), (95, 135, 105), 0.08)
    colour = tints(rng, len(tips), cultivar, cultivar * (1.35, 1.2, 0.95), 0.08)[shoot]
    colour *= tints(rng, count, (1, 1, 1), (1.1, 1, 1.1))
    for share, odd in (0.06, (150, 175, 140)), (0.01, (150, 90, 65)):  # undersides, old leaves
        colour[rng.random(count) < share] = odd
    half_width = half_length * rng.uniform(0.4, 0.56, count)
    roll, bend = rng.normal(0, 0.6, count), rng.normal(0, 0.2, count)
    return Pieces.of(Kind.LEAF, centre, along, half_width, colour, roll, bend)


def _berries(tips: np.ndarray, rng: np.random.Generator) -> tuple[Pieces, np.ndarray]:
    sizes = 1 + rng.poisson(rng.uniform(2, 9, len(tips)))
    cluster = np.repeat(np.arange(len(tips)), sizes)
    count = len(cluster)
    rank = np.arange(count) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    # A sunflower's spiral packs the berries so that they touch without crossing.
    turn = rank * 2.4 + rng.uniform(0, 2 * np.pi, len(tips))[cluster]
    pitch = rng.uniform(0.007, 0.0098, len(tips))[cluster]
    centre = tips[cluster] + direction(turn) * (pitch * np.sqrt(rank + 0.4))[:, None]
    centre += rng.normal(0, (0.0018, 0.0018, 0.008), (count, 3)) + np.array([0, 0, 0.015])

    ripeness = rng.uniform(0.2, 0.6) + rng.normal(0, 0.2, len(tips))[cluster]
    ripeness += rng.normal(0, 0.18, count)
    ripe, turning = ripeness > 0.6, ripeness > 0.46
    colour = tints(rng, count, (150, 182, 120), (215, 225, 195), 0.08)
    colour[turning] = tints(rng, count, (210, 180, 172), (150, 108, 132))[turning]
    colour[ripe] = tints(rng, count, (58, 66, 92), (135, 152, 188))[ripe]
    radius = np.where(turning, 0.0078, 0.0064) * np.exp(rng.normal(0, 0.12, count))
    along = any_direction(rng, count) * radius[:, None]
    eye = rng.uniform(0, 1.3, count)  # how far the calyx has turned from the camera
    berries = Pieces.of(Kind.BERRY, centre, along, radius, colour, bend=eye, fruit=np.arange(count))
    return berries, np.where(ripe, 0, 1)
