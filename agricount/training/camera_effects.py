"""What light, a lens, a sensor and compression do to a picture. None of them moves the fruit."""

from collections.abc import Callable, Mapping, Sequence

import cv2
import numpy as np

from agricount.imagery.pixels import decode_jpeg, encode_jpeg

GAMMA = 2.2
LINEAR = (np.arange(256)[:, None, None] / 255) ** GAMMA  # the light that each level stands for
Effect = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def with_light(pixels: np.ndarray, light: np.ndarray) -> np.ndarray:
    """Gives each level the amount of light in a table shaped like LINEAR, or (256, 1, 3)."""
    return cv2.LUT(pixels, (255 * light.clip(0, 1) ** (1 / GAMMA)).round().astype(np.uint8))


def saturated(pixels: np.ndarray, factor: float) -> np.ndarray:
    return cv2.transform(pixels, factor * np.eye(3) + (1 - factor) * np.array([0.3, 0.59, 0.11]))


def patches(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """A mask from 0 to 1, of random blobs with crisp edges that cover about half of it."""
    cell = int(rng.integers(12, 60))
    noise = rng.standard_normal((shape[0] // cell + 2, shape[1] // cell + 2), np.float32)
    field = cv2.resize(noise, shape[1::-1], interpolation=cv2.INTER_CUBIC)
    return (field * cell / 3 + 0.5).clip(0, 1)


def any_light(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Exposure, white balance, contrast and saturation, and at times patches of sun and shade."""
    pixels = saturated(pixels, np.exp(rng.normal(0, 0.18)))
    gain = 2 ** (rng.triangular(-1.6, 0, 1.4) + rng.normal(0, (0.2, 0.08, 0.2)))
    light = 0.2 * (LINEAR / 0.2) ** np.exp(rng.normal(0, 0.15)) * gain
    if rng.random() < 0.2:
        sun = patches(pixels.shape, rng)
        bright, dark = (with_light(pixels, light * f) for f in rng.uniform((1, 0.2), (2.8, 0.8)))
        return cv2.blendLinear(bright, dark, sun, 1 - sun)
    return with_light(pixels, light)


def any_tone(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A camera's tone curve, from flat with open shadows to hard with black ones."""
    levels, hardness = np.arange(256) / 255, rng.uniform(-1, 1)
    curve = levels - 0.08 * hardness * np.sin(2 * np.pi * levels)
    black = rng.uniform(0, 0.16) * hardness
    curve = (curve - black) / (1 - black)
    return cv2.LUT(pixels, (255 * curve.clip(0, 1)).round().astype(np.uint8))


def white_balance(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    warmth = rng.choice([-1, 1]) * rng.uniform(0.15, 0.45)
    return with_light(
        pixels, LINEAR * np.exp(np.array([warmth, 0, -warmth]) + rng.normal(0, 0.06, 3))
    )


def exposure(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return with_light(pixels, LINEAR * 2 ** (rng.choice([-1, 1]) * rng.uniform(0.5, 1.3)))


def haze(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    veil = rng.uniform(0.01, 0.07)
    return with_light(pixels, LINEAR * (1 - veil) + veil)


def soft_lens(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.5, 1.4))


def motion(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    kernel = np.zeros((7, 7), np.float32)
    turn, length = rng.uniform(0, np.pi), rng.uniform(2, 5.2)
    path = 3 + np.linspace(-0.5, 0.5, 16)[:, None] * length * [np.cos(turn), np.sin(turn)]
    np.add.at(kernel, tuple(path.round().astype(int).T), 1 / 16)
    return cv2.filter2D(pixels, -1, kernel)


def sharpening(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    amount, soft = rng.uniform(0.3, 1.3), cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.8, 2))
    return cv2.addWeighted(pixels, 1 + amount, soft, -amount, 0)


def noise(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    grain, strength = rng.integers(0, 33, pixels.shape, np.uint8), rng.uniform(0.2, 0.8)
    return cv2.addWeighted(pixels, 1, grain, strength, -16 * strength)


def compression(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    top, left = rng.integers(16, size=2)  # a tile can start anywhere in the JPEG's blocks
    padded = np.pad(pixels, ((top, 0), (left, 0), (0, 0)), "edge")
    return decode_jpeg(encode_jpeg(padded, int(rng.integers(42, 92))))[top:, left:]


def higher_flight(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Fewer pixels on the same ground, enlarged again as the detector does."""
    scale = 1 / rng.uniform(1.1, 1.65)
    coarse = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    coarse = compression(coarse, rng) if rng.random() < 0.4 else coarse
    return cv2.resize(coarse, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC)


def small_sensor(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A drone's camera: a soft lens, detail smeared by denoising, and edges sharpened again."""
    soft = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.4, 1.2))
    smeared = cv2.bilateralFilter(soft, 5, rng.uniform(10, 45), 2)
    return sharpening(smeared, rng)


# How often each differs between two flights, in the order in which a camera applies them.
CHANGES: dict[Effect, float] = {
    haze: 0.08,
    white_balance: 0.18,
    exposure: 0.14,
    soft_lens: 0.1,
    motion: 0.09,
    higher_flight: 0.11,
    noise: 0.06,
    sharpening: 0.08,
    compression: 0.16,
}


def some_changes(rng: np.random.Generator, odds: Mapping[Effect, float] = CHANGES) -> list[Effect]:
    """One effect, drawn by its odds, and at times two."""
    count, shares = 1 + (rng.random() < 0.25), np.array(list(odds.values()))
    numbers = rng.choice(len(shares), count, False, shares / shares.sum())
    return [list(odds)[number] for number in sorted(numbers)]


def retaken(
    pixels: np.ndarray, rng: np.random.Generator, changes: Sequence[Effect] = ()
) -> np.ndarray:
    """The same view on another day: after the `changes`, or else after some that are drawn."""
    for change in changes or some_changes(rng):
        pixels = change(pixels, rng)
    return pixels
