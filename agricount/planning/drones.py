"""A drone and its camera: one that is shipped, a TOML file, or the one that took a photo."""

import math
import tomllib
from pathlib import Path
from typing import Annotated, Literal, Self

from PIL.ExifTags import Base
from pydantic import Field, model_validator

from agricount.flight.tags import read_tags
from agricount.geometry.camera import MAX_FOCAL_SIGMA, Lens
from agricount.imagery.pixels import open_image
from agricount.runtime.errors import AgricountError, UnusablePhotoError
from agricount.runtime.validation import Checked

SAME_LENS = 0.1  # fields of view within this share of each other belong to one lens
USABLE_BATTERY = 0.65  # of the advertised minutes, which are for still air and a flat battery
Pixels = Annotated[int, Field(ge=1000, le=30_000)]


class DjiCodes(Checked):
    """How a DJI Pilot 2 mission names the aircraft and its camera."""

    aircraft: int = Field(ge=0)  # droneEnumValue
    variant: int = Field(default=0, ge=0)  # droneSubEnumValue
    payload: int = Field(ge=0)  # payloadEnumValue
    lens: Literal["wide", "zoom", "visable"] = "wide"
    zoom_mm: float | None = Field(default=None, gt=0)  # the 35 mm equivalent, to pick a tele lens


class Drone(Checked):
    """What a plan needs to know of a drone. The defaults are cautious."""

    name: str = "your drone"
    pixels: tuple[Pixels, Pixels]  # the long side first
    focal_px: float = Field(ge=300, le=200_000)
    interval_s: float = Field(default=2, gt=0, le=30)  # the least time between photos
    flight_minutes: float = Field(default=25, ge=5, le=240)  # as advertised
    mechanical_shutter: bool = False
    format: str = "litchi"
    exif_model: str | None = None
    set_by_hand: str = ""  # what the pilot must do that no mission can
    dji: DjiCodes | None = None

    @model_validator(mode="after")
    def long_side_first(self) -> Self:
        if self.pixels[0] < self.pixels[1]:
            raise ValueError("pixels must give the long side first, such as [5280, 3956]")
        return self

    @property
    def battery_s(self) -> float:
        """The longest that a plan flies on one battery."""
        return USABLE_BATTERY * self.flight_minutes * 60

    @property
    def lens(self) -> Lens:
        width, height = self.pixels
        return Lens(self.pixels, (self.focal_px, self.focal_px), (width / 2, height / 2))


def shipped_drones() -> dict[str, Drone]:
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {name: Drone.parse(table, name) for name, table in tables.items()}


def load_drone(drone: str | Path) -> Drone:
    """From a shipped drone's name, a TOML file, or a photo."""
    shipped, path = shipped_drones(), Path(drone)
    if known := shipped.get("-".join(str(drone).lower().split())):
        return known
    if not path.is_file():
        raise AgricountError(
            f"{drone} is neither a TOML file, a photo, nor one of: {', '.join(shipped)}."
        )
    return Drone.from_toml(path) if path.suffix.lower() == ".toml" else _from_photo(path)


def _from_photo(path: Path) -> Drone:
    """The lens is the photo's. The aircraft is a shipped one, if that has the same camera."""
    try:
        lens = read_tags(path).lens
        with open_image(path) as image:
            model = str(image.getexif().get(Base.Model, "")).strip("\0 ")
    except UnusablePhotoError as error:
        raise AgricountError(f"{path} cannot describe the camera: {error}.") from error
    if lens.focal_sigma > MAX_FOCAL_SIGMA:
        raise AgricountError(
            f"{path} has no tag for its focal length. Give a photo straight from the card."
        )
    long_px, short_px = sorted(lens.size, reverse=True)
    aircraft: dict[str, object] = {"name": model or path.name}
    for known in shipped_drones().values():
        same_view = math.isclose(
            known.focal_px / known.pixels[0], lens.focal_px[0] / long_px, rel_tol=SAME_LENS
        )
        if known.exif_model == model and same_view:
            aircraft = known.model_dump()
    camera = {"pixels": (long_px, short_px), "focal_px": lens.focal_px[0]}
    return Drone.parse(aircraft | camera, path)
