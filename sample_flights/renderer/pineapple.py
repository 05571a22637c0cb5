"""Pineapples: a rosette of long leaves round a crowned fruit, a red bud, or nothing yet."""

import numpy as np

from .scene import Kind, Pieces, Planting, any_direction, direction, tints

LEAVES, CROWN_LEAVES, BRACTS = 30, 60, 16


def plant_rosettes(
    spots: np.ndarray, rng: np.random.Generator, fruiting: float = 0.6, budding: float = 0.2
) -> Planting:
    stage = rng.random(len(spots))
    bearing = stage < fruiting + budding
    labels = (stage[bearing] >= fruiting).astype(int)
    hearts = np.column_stack([spots[bearing], rng.uniform(0.58, 0.72, len(labels))])
    fruit, buds = np.flatnonzero(labels == 0), np.flatnonzero(labels == 1)
    pieces = [_leaves(spots, rng), *_fruit(hearts, fruit, rng), *_buds(hearts, buds, rng)]
    return Planting(Pieces.join(pieces), ("pineapple", "bud"), hearts, labels)


def _leaves(spots: np.ndarray, rng: np.random.Generator) -> Pieces:
    plant = np.repeat(np.arange(len(spots)), LEAVES)
    count, youth = len(plant), rng.random(len(plant))
    half_length = rng.uniform(0.24, 0.42, count)
    along = any_direction(rng, count, 0.1 + 0.7 * youth) * half_length[:, None]
    centre = np.column_stack([spots[plant], 0.1 + 0.32 * youth]) + along * 1.1
    green = tints(rng, 1, (88, 120, 78), (105, 135, 100), 0.08)
    colour = tints(rng, count, green * (0.85, 0.92, 1.05), green * (1.25, 1.17, 0.9))
    for share, odd in (0.05, (160, 172, 85)), (0.03, (185, 198, 180)), (0.004, (170, 120, 85)):
        colour[rng.random(count) < share] = odd
    half_width, roll = rng.uniform(0.012, 0.024, count), rng.normal(0, 0.5, count)
    return Pieces.of(Kind.BLADE, centre, along, half_width, colour, roll, rng.normal(0, 1.5, count))


def _fruit(hearts: np.ndarray, ids: np.ndarray, rng: np.random.Generator) -> list[Pieces]:
    count = len(ids)
    radius = rng.uniform(0.048, 0.062) * np.exp(rng.normal(0, 0.1, count))
    leaning, lean = any_direction(rng, count), rng.uniform(0, 0.9, count) ** 1.5
    skin = tints(rng, count, (95, 108, 62), (105, 82, 66), 0.2)
    along = leaning * (radius * (1 + 0.2 * lean))[:, None]
    body = Pieces.of(Kind.CONE, hearts[ids], along, radius, skin, fruit=ids)
    tops = hearts[ids] + leaning * (lean * radius)[:, None] + [0, 0, 0.01]
    reach = radius * rng.uniform(0.8, 1.15, count)
    green = tints(rng, count, (112, 150, 62), (88, 122, 74), 0.2)
    return [body, _whorl(tops, reach, CROWN_LEAVES, green, ids, rng)]


def _buds(hearts: np.ndarray, ids: np.ndarray, rng: np.random.Generator) -> list[Pieces]:
    count = len(ids)
    radius = rng.uniform(0.02, 0.033, count)
    red = tints(rng, count, (200, 50, 55), (205, 95, 105))
    along = any_direction(rng, count) * radius[:, None]
    head = Pieces.of(Kind.CONE, hearts[ids], along, radius, red, fruit=ids)
    return [head, _whorl(hearts[ids] - [0, 0, 0.03], radius * 1.8, BRACTS, red, ids, rng)]


def _whorl(
    centres: np.ndarray,
    reach: np.ndarray,
    leaves: int,
    colour: np.ndarray,
    ids: np.ndarray,
    rng: np.random.Generator,
) -> Pieces:
    """Short pointed leaves in a spiral; the inner ones are shorter and on top."""
    owner, rank = np.divmod(np.arange(len(centres) * leaves), leaves)
    inner = rank / leaves
    outward = direction(rank * 2.4 + owner + rng.normal(0, 0.15, len(rank)))
    length = (reach[owner] * (1 - 0.8 * inner) * rng.uniform(0.8, 1.15, len(rank)))[:, None]
    centre = centres[owner] + outward * length * 0.65 + np.outer(inner, [0, 0, 0.025])
    colour = colour[owner] * tints(rng, len(rank), (0.8, 0.85, 0.8), (1.25, 1.2, 1.1), 0.2)
    half_width, roll = reach[owner] * 0.13, rng.normal(0, 0.5, len(rank))
    along = outward * length * 0.38
    return Pieces.of(Kind.BLADE, centre, along, half_width, colour, roll, fruit=ids[owner])
