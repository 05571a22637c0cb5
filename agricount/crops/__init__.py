"""Crop profiles: a TOML file for each crop, and its weights beside it."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from agricount.runtime.errors import AgricountError
from agricount.runtime.validation import Checked

SHIPPED = Path(__file__).parent
MOST_T_PER_HA = 400  # for a profile that gives no limit: more than any fruit yields in the open


class Assumption(Checked):
    """A figure that was not measured on this farm, and the range in which it should lie."""

    typical: float = Field(gt=0)
    low: float = Field(gt=0)
    high: float = Field(gt=0)

    @model_validator(mode="after")
    def ordered(self) -> Self:
        if not self.low <= self.typical <= self.high:
            raise ValueError("typical must lie from low to high")
        return self


class FruitClass(Checked):
    """What a profile says of one of the detector's classes."""

    mass_g: Assumption | None = None  # at harvest
    at_harvest_mass: bool | None = None  # False while it still grows; None if the profile is silent
    count_on_plant: bool = False  # plot cards ask for a count, even where it could be weighed
    needs_samples: bool = False  # gives no tonnes until samples of this class have checked it
    colour: str | None = Field(default=None, pattern=r"^#[0-9a-fA-F]{6}$")


class Crop(Checked):
    """A crop's profile. Surveys store theirs, so each field added later needs a safe default."""

    name: str = Field(min_length=1)
    model: str | None = None  # a path from the profile's folder
    fruit_name: str = Field(default="fruit", min_length=1)  # in the plural
    fruit_height_m: float = Field(default=0.5, ge=0, le=30)
    closed_canopy: bool = False
    visible_share: Assumption | None = None
    most_t_per_ha: float | None = Field(default=None, gt=0)  # more than this is a mistake
    plot_length_m: float = Field(default=1.5, ge=0.3, le=30)  # of row, in one sample plot
    classes: dict[str, FruitClass] = Field(default_factory=dict)
    clusters: dict[str, int] = Field(default_factory=dict)  # the fewest fruit in each class

    @model_validator(mode="after")
    def share_is_no_percentage(self) -> Self:
        if self.visible_share and self.visible_share.high > 1.5:
            raise ValueError("visible_share is a share, such as 0.2, not a percentage")
        return self

    def details(self, name: str) -> FruitClass:
        """What the profile says of a class, which may be nothing."""
        return self.classes.get(name) or FruitClass()

    def at_harvest_mass(self, name: str) -> bool | None:
        """Whether fruit of this class weighs now what it will at harvest. None if unknown.

        Where the profile is silent, a shipped class of the same name answers for it. Failing that,
        a crop's only class with a mass is the one that is harvested.
        """
        details = self.details(name)
        shipped = (crop.details(name.casefold()) for crop in _shipped_profiles())
        for source in details, *shipped:
            if source.at_harvest_mass is not None:
                return source.at_harvest_mass
        if details.needs_samples:
            return False
        with_mass = [n for n, c in self.classes.items() if c.mass_g and not c.needs_samples]
        return True if with_mass == [name] else None

    def ready_classes(self, classes: Sequence[str]) -> tuple[str, ...]:
        """Those of a survey's `classes` that are at harvest mass, and so ready to pick."""
        if len(classes) == 1 and self.at_harvest_mass(classes[0]) is None:
            return tuple(classes)
        return tuple(name for name in classes if self.at_harvest_mass(name))

    def usual_classes(self, classes: Sequence[str]) -> tuple[str, ...]:
        """Those of a survey's `classes` that a sample covers if it names none."""
        usual = [name for name in classes if not self.details(name).needs_samples]
        return tuple([name for name in usual if self.details(name).mass_g] or usual or classes)

    def yield_limit_t_per_ha(self) -> float:
        """The most that the crop can yield: its own figure, or that of its shipped namesake."""
        namesakes = (crop for crop in _shipped_profiles() if crop.name == self.name.casefold())
        limits = (crop.most_t_per_ha for crop in (self, *namesakes))
        return next(filter(None, limits), MOST_T_PER_HA)


@cache
def _shipped_profiles() -> list[Crop]:
    return [Crop.from_toml(SHIPPED / f"{name}.toml") for name in shipped_crops()]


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
