"""Turns a scene into a picture: paint which piece is on top, then shade each pixel."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from .ground import Noise
from .scene import Kind, Pieces, Planting

STRIP_ROWS = 128
MIN_VISIBLE_SHARE = 0.35  # of a fruit, for it to be labelled
_S = np.array([-1, -0.85, -0.5, 0, 0.5, 0.85, 1])
_ROUND = np.sqrt(1 - _S**2)
HALF_WIDTHS = np.array(  # at each of _S, by Kind
    [
        [0, 0.4, 0.85, 1, 0.78, 0.3, 0],
        [0.8, 0.9, 1, 0.95, 0.7, 0.3, 0],
        np.ones(7),
        [0.3, 0.7, 0.8, 1, 0.9, 0.4, 0.2],
        _ROUND,
        _ROUND,
        _ROUND * [1, 1.2, 0.8, 1.15, 0.8, 1.2, 1],
    ]
)


@dataclass(frozen=True)
class View:
    """A pinhole with one radial term. It is apart from the product's camera, so as to check it."""

    position: np.ndarray
    to_world: np.ndarray  # its columns are the image's right, down and forward
    focal_px: float
    size: tuple[int, int]
    k1: float = 0.0

    def project(self, xyz: np.ndarray) -> np.ndarray:
        local = (xyz - self.position) @ self.to_world
        flat = local[..., :2] / local[..., 2:].clip(0.01)
        spread = (flat**2).sum(axis=-1, keepdims=True).clip(max=1.5)
        return flat * (1 + self.k1 * spread) * self.focal_px + np.divide(self.size, 2)

    def rays(self, x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
        u, v = (x - self.size[0] / 2) / self.focal_px, (y - self.size[1] / 2) / self.focal_px
        shrink = np.ones_like(u)
        for _ in range(8 if self.k1 else 0):
            shrink = 1 / (1 + self.k1 * (u * u + v * v) * shrink**2)
        return [(a * u + b * v) * shrink + c for a, b, c in self.to_world.tolist()]


@dataclass(frozen=True)
class Light:
    sun: tuple[float, float, float] = (0.3, -0.35, 0.89)
    hardness: float = 0.55  # the sun's share of the light
    exposure: float = 1.25
    crevices: float = 0.0  # how much a piece is darkened beside a higher one


@dataclass
class Scene:
    """The ground is z = slope_east * x. Pieces are given above flat ground and lifted onto it."""

    planting: Planting
    litter: Pieces
    soil: tuple[float, float, float]
    noise: Noise
    light: Light = field(default_factory=Light)
    slope_east: float = 0.0

    def __post_init__(self) -> None:
        pieces = Pieces.join([self.planting.pieces, self.litter])
        pieces = pieces[np.argsort(pieces.centre[:, 2], kind="stable")]
        self.top_m = float(np.percentile(self.planting.pieces.centre[:, 2], 90))
        self.pieces = replace(pieces, centre=self.lifted(pieces.centre))
        self.fruit_xyz = self.lifted(self.planting.fruit_xyz)

    def lifted(self, xyz: np.ndarray) -> np.ndarray:
        return xyz + np.outer(xyz[:, 0], [0, 0, self.slope_east])


def photograph(scene: Scene, view: View) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The RGB picture, and the ids and xyxy boxes of the fruit that show in it."""
    pixels = view.project(scene.pieces.centre)
    reach = np.linalg.norm(view.project(scene.pieces.centre + scene.pieces.along) - pixels, axis=1)
    near = abs(pixels - np.divide(view.size, 2)) < np.divide(view.size, 2) + reach[:, None] + 9
    pieces = scene.pieces[near.all(axis=1)]
    world_outlines = _outlines(pieces)
    outlines = view.project(world_outlines)
    on_top = _paint(outlines, view.size)
    shader = _Shader(scene, view, pieces, world_outlines)
    strips = range(0, view.size[1], STRIP_ROWS)
    picture = np.vstack([shader.shade(on_top[y : y + STRIP_ROWS], y) for y in strips])
    if scene.light.crevices:
        heights = np.append(pieces.centre[:, 2], 0).astype("f4")[on_top]
        picture = _with_crevices(picture, heights, scene.light.crevices)

    count, part = len(scene.fruit_xyz), pieces.fruit >= 0
    low, high = np.full((count, 2), np.inf), np.full((count, 2), -np.inf)
    np.minimum.at(low, pieces.fruit[part], outlines[part].min(axis=1))
    np.maximum.at(high, pieces.fruit[part], outlines[part].max(axis=1))
    shown = np.bincount(on_top.ravel() + 1, minlength=len(outlines) + 1)[1:]
    shown = np.bincount(pieces.fruit[part], shown[part], count)
    ids = np.flatnonzero(shown > MIN_VISIBLE_SHARE * np.pi / 4 * (high - low).prod(axis=1))
    ids = ids[
        ((low[ids] + high[ids] > 0) & (low[ids] + high[ids] < np.multiply(view.size, 2))).all(1)
    ]
    return picture, ids, np.hstack([low[ids], high[ids]])


def _with_crevices(picture: np.ndarray, heights: np.ndarray, strength: float) -> np.ndarray:
    """Contact shadows: each pixel loses light for the share of its surroundings that is higher."""
    rows, columns = heights.shape
    around, hidden = np.pad(heights, 8, "edge"), np.zeros_like(heights)
    steps = [(2, 0), (0, 2), (3, 3), (3, -3), (8, 2), (-2, 8)]
    for x, y in np.vstack([steps, np.negative(steps)]) + 8:
        hidden += around[y : y + rows, x : x + columns] > heights
    light = 1 - strength * cv2.blur(hidden, (3, 3)) / (2 * len(steps))
    return (picture * light[..., None]).astype(np.uint8)


def _outlines(pieces: Pieces) -> np.ndarray:
    s = np.concatenate([_S, _S[::-1]])
    t = np.hstack([HALF_WIDTHS, -HALF_WIDTHS[:, ::-1]])[pieces.kind]
    t += _curve(pieces)[:, None] * (s * s - 1)
    along, across = pieces.along[:, None], pieces.across[:, None]
    return pieces.centre[:, None] + s[:, None] * along + t[..., None] * across


def _curve(pieces: Pieces) -> np.ndarray:
    return np.where(pieces.kind < Kind.STONE, pieces.bend, 0)


def _paint(outlines: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The index of the last outline over each pixel, or -1."""
    on_top = np.full(size[::-1], -1, np.int32)
    for index, outline in enumerate(((outlines - 0.5) * 16).round().astype(np.int32)):
        cv2.fillPoly(on_top, [outline], (index,), cv2.LINE_8, 4)
    return on_top


class _Shader:
    def __init__(self, scene: Scene, view: View, pieces: Pieces, outlines: np.ndarray) -> None:
        self.scene, self.view, self.sun = scene, view, np.array(scene.light.sun, "f4")
        centre = view.project(pieces.centre)
        axes = [view.project(pieces.centre + a) - centre for a in (pieces.along, pieces.across)]
        to_local = np.linalg.inv(np.stack(axes, axis=2) + 1e-6 * np.eye(2)).reshape(-1, 4)
        normal = np.cross(pieces.along, pieces.across)
        units = [
            a / np.linalg.norm(a, axis=1)[:, None] for a in (pieces.along, pieces.across, normal)
        ]
        sun_local = np.column_stack([unit @ self.sun for unit in units])
        columns = [pieces.kind, _curve(pieces), centre, to_local, sun_local]
        columns += [pieces.centre, pieces.along, pieces.across, pieces.colour]
        table = np.column_stack(columns)
        self.table = np.vstack([table, np.zeros(table.shape[1])]).T.astype("f4", order="C")

        # The shadow map holds the height of the first piece that each ray of sun meets.
        self.cell_m = float(view.position[2] / view.focal_px) * 2
        cast = outlines[..., :2] - outlines[..., 2:] * self.sun[:2] / self.sun[2]
        self.corner = (cast.min(axis=(0, 1), initial=np.inf) - 0.01).clip(max=1e4).astype("f4")
        cells = (cast - self.corner) / self.cell_m
        width, height = (cells.max(axis=(0, 1), initial=0) + 3).clip(max=8000).astype(int)
        heights = np.append(pieces.centre[:, 2] - abs(pieces.along[:, 2]), -1e3).astype("f4")
        self.shadow_z = heights[_paint(cells, (width, height))]

    def shade(self, on_top: np.ndarray, first_row: int) -> np.ndarray:
        scene, light, noise = self.scene, self.scene.light, self.scene.noise
        y, x = np.indices(on_top.shape, "f4") + 0.5
        y += first_row
        values = self.table.take(on_top, axis=1)
        kind, curve, cx, cy, m0, m1, m2, m3, sun_s, sun_t, sun_n = values[:11]
        centre, along, across, colour = values[11:].reshape(4, 3, *on_top.shape)
        s = (m0 * (x - cx) + m1 * (y - cy)).clip(-1, 1)
        t = (m2 * (x - cx) + m3 * (y - cy) - curve * (s * s - 1)).clip(-1, 1)
        east, north, up = centre + s * along + (t + curve * (s * s - 1)) * across

        bare = on_top < 0
        ray, (x0, y0, z0) = self.view.rays(x, y), self.view.position.tolist()
        reach = (scene.slope_east * x0 - z0) / (ray[2] - scene.slope_east * ray[0]).clip(max=-0.05)
        east, north = (
            np.where(bare, x0 + reach * ray[0], east),
            np.where(bare, y0 + reach * ray[1], north),
        )
        up = np.where(bare, scene.slope_east * east, up)
        fine, coarse = noise(east, north, 0.004), noise(east, north, 0.023)
        soil = 1 + 0.08 * (fine + coarse + noise(east, north, 0.11) + noise(east, north, 0.9))
        colour = np.where(bare, np.array(scene.soil, "f4")[:, None, None] * soil, colour)

        ball, radial = kind >= Kind.STONE, (s * s + t * t).clip(max=1)
        fold = np.where(ball, t, 0.3 * np.tanh(t * 6) + 0.2 * t)
        facing = sun_s * s * np.where(ball, 1, np.float32(0.25)) + sun_t * fold
        facing += sun_n * np.where(ball, np.sqrt(1 - 0.85 * radial), np.float32(0.92))
        facing = np.where(bare, self.sun[2], facing).clip(0, 1)
        pattern = self._pattern(kind, s, t, radial) + 0.03 * fine + 0.04 * coarse
        colour = colour * np.where(bare, 1, pattern)

        under = (
            (place - up * sun / self.sun[2] - corner) / self.cell_m
            for place, sun, corner in zip((east, north), self.sun, self.corner, strict=False)
        )
        blocker = cv2.remap(self.shadow_z, next(under), next(under), cv2.INTER_NEAREST)
        lit = cv2.blur((blocker < up + 0.03).astype("f4"), (3, 3))
        depth = (1 - (up - scene.slope_east * east) / scene.top_m).clip(0, 1)
        sky = 1 - depth * (0.62 - 0.5 * lit * (depth > 0.85))
        glow = (1 - light.hardness) * sky * (0.7 + 0.3 * facing) + light.hardness * lit * facing
        gloss = np.where(bare | ball, 15, np.float32(70)) * light.hardness * lit * facing**24
        shaded = (colour * glow + gloss) * light.exposure
        return np.moveaxis(shaded.clip(0, 255).astype(np.uint8), 0, 2)

    @staticmethod
    def _pattern(kind: np.ndarray, s: np.ndarray, t: np.ndarray, radial: np.ndarray) -> np.ndarray:
        """Midribs, pale leaf margins, a berry's calyx, and a pineapple's eyes."""
        bulge = 1 + 0.35 * radial
        by_kind = {
            Kind.LEAF: 1 + 0.2 * np.exp(-t * t * 120),
            Kind.BLADE: 0.88 + 0.3 * t * t + 0.2 * s,
            Kind.BERRY: 1.08 - 0.3 * radial**2,
            Kind.CALYX: 1 - 0.6 * np.exp(-radial * radial * 6),
            Kind.CONE: 1 + 0.5 * np.cos(7 * (s + t) * bulge) * np.cos(7 * (s - t) * bulge),
        }
        return np.select([kind == k for k in by_kind], list(by_kind.values()), np.float32(1))
