"""Decoding image files, and EXIF's turns and flips."""

import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image

from agricount.geometry.boxes import Boxes
from agricount.imagery import jpeg
from agricount.runtime.errors import AgricountError, UnusablePhotoError
from agricount.runtime.outputs import whole_file

JPEG_SUFFIXES = {".jpg", ".jpeg"}
IMAGE_SUFFIXES = JPEG_SUFFIXES | {".png", ".tif", ".tiff", ".bmp", ".webp"}
# The EXIF orientations that need each step, in this order, to bring a picture upright.
MIRRORED_LEFT_RIGHT, MIRRORED_TOP_BOTTOM, TRANSPOSED = (2, 3, 7, 8), (3, 4, 6, 7), (5, 6, 7, 8)
SPARE_ROWS = 32  # to decode beyond those wanted: the last rows lack the colour of those below
MAX_MEGAPIXELS = 160
MAX_FILE_MB = 1000
TOO_LARGE = f"larger than the limit of {MAX_MEGAPIXELS} megapixels and {MAX_FILE_MB} MB for a photo"

warnings.filterwarnings("ignore", module="PIL")  # odd tags and large photos get our own messages


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """Reads the header alone. Whatever fails inside the block is blamed on the file."""
    try:
        with Image.open(path) as image:
            too_many = image.width * image.height > MAX_MEGAPIXELS * 1e6
            if too_many or path.stat().st_size > MAX_FILE_MB << 20:
                raise UnusablePhotoError(TOO_LARGE)
            yield image
    except Image.DecompressionBombError as error:
        raise UnusablePhotoError(TOO_LARGE) from error
    except Image.UnidentifiedImageError as error:
        raise UnusablePhotoError("not a readable image; copy it from the card again") from error
    except PermissionError as error:
        raise UnusablePhotoError("no permission to read it") from error
    except (OSError, ValueError, SyntaxError, IndexError, struct.error) as error:
        reason = f"truncated or damaged ({error}); copy it from the card again"
        raise UnusablePhotoError(reason) from error


def decode(path: Path, shrink: int = 1, rows: int | None = None) -> np.ndarray:
    """An image file's RGB pixels, as stored. `shrink` is 1, 2, 4 or 8, and sizes round up.

    Given `rows`, it may stop after so many stored rows, and no longer notices damage.
    """
    with open_image(path) as image:
        if image.format in ("JPEG", "MPO"):
            data = path.read_bytes()
            if rows is not None and rows < image.height:
                with suppress(ValueError):  # a quirk in the header needs the slower way
                    return decode_jpeg(jpeg.top_rows(data, rows), shrink, strict=False)
            return _decode_intact_jpeg(data, shrink)
        if image.mode.startswith(("I", "F")):
            raise UnusablePhotoError("a thermal or multispectral band, not a colour photo")
        return np.asarray(image.convert("RGB").reduce(shrink))


def _decode_intact_jpeg(data: bytes, shrink: int) -> np.ndarray:
    """Decodes a JPEG whose pixels are all there, even if the file bends the standard."""
    try:
        return decode_jpeg(data, shrink)
    except ValueError:
        # The decoder reports only its first warning, so a harmless one could hide real damage.
        for tidied in jpeg.without_quirks(data):
            with suppress(ValueError):
                return decode_jpeg(tidied, shrink)
        raise


def shrink_for(scale: float) -> int:
    """The most that decoding may shrink an image which is wanted at `scale`."""
    return max(shrink for shrink in (1, 2, 4, 8) if shrink == 1 or shrink * scale <= 1.05)


def decode_jpeg(
    data: bytes | np.ndarray, shrink: int = 1, grey: bool = False, strict: bool = True
) -> np.ndarray:
    """RGB or grey pixels. Unless `strict`, a damaged part is grey, and would pass for ground."""
    height, width, *_ = simplejpeg.decode_jpeg_header(data, strict=strict)
    least = {"min_height": -(-height // shrink), "min_width": -(-width // shrink)}
    pixels = simplejpeg.decode_jpeg(
        data, "gray" if grey else "rgb", min_factor=shrink, strict=strict, **least
    )
    return pixels[..., 0] if grey else pixels


def encode_jpeg(rgb: np.ndarray, quality: int = 90) -> np.ndarray:
    data = simplejpeg.encode_jpeg(np.ascontiguousarray(rgb), quality, colorsubsampling="420")
    return np.frombuffer(data, np.uint8)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Where a photo cannot just be skipped, its problem becomes an error that names it."""
    try:
        yield
    except UnusablePhotoError as error:
        raise AgricountError(f"{path}: {error}.") from error


def read_upright(path: Path) -> np.ndarray:
    """RGB as viewers and labelling tools show it."""
    with naming(path):
        with open_image(path) as image:
            orientation = orientation_of(image)
        return upright_pixels(decode(path), orientation)


def upright_pixels(stored: np.ndarray, orientation: int) -> np.ndarray:
    """A picture after the turn or flip that its EXIF orientation asks for."""
    if orientation in MIRRORED_LEFT_RIGHT:
        stored = stored[:, ::-1]
    if orientation in MIRRORED_TOP_BOTTOM:
        stored = stored[::-1]
    return np.ascontiguousarray(stored.swapaxes(0, 1) if orientation in TRANSPOSED else stored)


def write_jpeg(path: Path, rgb: np.ndarray) -> None:
    with whole_file(path) as scratch:
        scratch.write_bytes(simplejpeg.encode_jpeg(np.ascontiguousarray(rgb), 95))


def orientation_of(image: Image.Image) -> int:
    """The turn that is still to be made: Pillow makes a TIFF's as it reads."""
    value = None if image.format == "TIFF" else image.getexif().get(ExifTags.Base.Orientation)
    return int(value) if value in range(1, 9) else 1  # type: ignore[arg-type]


def upright_size(stored_size: tuple[int, int], orientation: int) -> tuple[int, int]:
    return stored_size[::-1] if orientation in TRANSPOSED else stored_size


def to_upright(boxes: Boxes, stored_size: tuple[int, int], orientation: int) -> Boxes:
    xyxy = boxes.xyxy.copy()
    if orientation in MIRRORED_LEFT_RIGHT:
        xyxy[:, [0, 2]] = stored_size[0] - xyxy[:, [2, 0]]
    if orientation in MIRRORED_TOP_BOTTOM:
        xyxy[:, [1, 3]] = stored_size[1] - xyxy[:, [3, 1]]
    return replace(boxes, xyxy=xyxy[:, [1, 0, 3, 2]] if orientation in TRANSPOSED else xyxy)


def to_stored(boxes: Boxes, stored_size: tuple[int, int], orientation: int) -> Boxes:
    undoing = {6: 8, 8: 6}.get(orientation, orientation)
    return to_upright(boxes, upright_size(stored_size, orientation), undoing)


def draw_boxes(rgb: np.ndarray, boxes: Boxes, colour: tuple[int, int, int]) -> None:
    for x0, y0, x1, y1 in boxes.xyxy.round().astype(int).tolist():
        cv2.rectangle(rgb, (x0, y0), (x1, y1), colour)
