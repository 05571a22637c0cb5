"""Crop profiles: a TOML file for each crop, and its weights beside it."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from agricount.runtime.errors import AgricountError
from agricount.runtime.validation import Checked

SHIPPED = Path(__file__).parent


class Assumption(Checked):
    typical: float = Field(gt=0)
    low: float = Field(gt=0)
    high: float = Field(gt=0)

    @model_validator(mode="after")
    def ordered(self) -> Self:
        if not self.low <= self.typical <= self.high:
            raise ValueError("typical must lie from low to high")
        return self


class FruitClass(Checked):
    mass_g: Assumption | None = None
    needs_samples: bool = False  # gives no tonnes until samples of this class have checked it
    colour: str | None = Field(default=None, pattern=r"^#[0-9a-fA-F]{6}$")


class Crop(Checked):
    name: str = Field(min_length=1)
    model: str | None = None  # a path from the profile's folder
    fruit_height_m: float = Field(default=0.5, ge=0, le=30)
    closed_canopy: bool = False
    visible_share: Assumption | None = None
    classes: dict[str, FruitClass] = Field(default_factory=dict)
    clusters: dict[str, int] = Field(default_factory=dict)  # the fewest fruit in each class

    @model_validator(mode="after")
    def share_is_no_percentage(self) -> Self:
        if self.visible_share and self.visible_share.high > 1.5:
            raise ValueError("visible_share is a share, such as 0.2, not a percentage")
        return self


def shipped_crops() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def shipped_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SHIPPED.glob("*.safetensors"))}


def load_crop(crop: str | Path | None, model: str | Path | None = None) -> tuple[Crop, Path | None]:
    """The profile, and the weights to use with it. A model alone is a crop of its own."""
    weights = model_path(model) if model else None
    if crop is None:
        if weights is None:
            raise AgricountError(
                f"Give --crop ({', '.join(shipped_crops())} or a TOML file) or --model."
            )
        return Crop(name=weights.stem), weights
    path = (
        SHIPPED / f"{str(crop).lower()}.toml"
        if str(crop).lower() in shipped_crops()
        else Path(crop)
    )
    if not path.is_file():
        raise AgricountError(
            f"{crop} is neither a TOML file nor one of: {', '.join(shipped_crops())}."
        )
    profile = Crop.from_toml(path)
    return profile, weights or (model_path(profile.model, path.parent) if profile.model else None)


def model_path(name: str | Path, folder: Path = Path()) -> Path:
    """A shipped model's name, or a file."""
    path = shipped_models().get(str(name), folder / name)
    if not path.is_file():
        raise AgricountError(f"{path} is neither a file nor one of: {', '.join(shipped_models())}.")
    return path
