"""The nightly TOML file. Its paths start from its own folder."""

from pathlib import Path
from typing import Literal, TypeVar

from pydantic import Field

from agricount.crops import shipped_crops, shipped_models
from agricount.runtime.errors import AgricountError
from agricount.runtime.language import parse_language
from agricount.runtime.validation import Checked
from agricount.yields.plot_drawing import MAX_PLOTS

Settings = TypeVar("Settings", bound=Checked)


class Farm(Checked):
    crop: str | None = None
    model: str | None = None
    blocks: Path | None = None
    block_field: str | None = None
    samples: Path | None = None  # a folder, with a file named after each flight that has samples
    calibration: Path | None = None  # for the flights that have none, until a later one is made
    plots: int = Field(default=0, ge=0, le=MAX_PLOTS)
    rows: Path | None = None
    pick_rate: float | None = Field(default=None, gt=0)
    farm: str | None = None  # heads the pages, in place of the folder's name
    note: str | None = None
    language: str = "en"
    height: float | None = Field(default=None, gt=0)
    confidence: float | None = Field(default=None, gt=0, lt=1)
    cell: float | None = Field(default=None, gt=0)
    fruit_mass: float | None = Field(default=None, gt=0)
    visible_share: float | None = Field(default=None, gt=0, le=1)
    units: Literal["metric", "imperial"] = "metric"


class BatchSettings(Checked):
    """A flight is a folder, or a GeoTIFF, in `inbox`/FARM. Its results go to `results`/FARM."""

    inbox: Path
    results: Path
    settle_minutes: float = Field(default=15, ge=0)  # until then, a flight is still arriving
    workers: int | None = Field(default=None, ge=1)
    device: str = "auto"
    scheduler: str | None = None
    farms: dict[str, Farm] = Field(min_length=1)

    @classmethod
    def read(cls, path: Path) -> "BatchSettings":
        plan, folder = cls.from_toml(path), path.absolute().parent
        farms = {name: _anchored(farm, folder) for name, farm in plan.farms.items()}
        plan = _anchored(plan, folder).model_copy(update={"farms": farms})
        if not plan.inbox.is_dir():
            raise AgricountError(f"{path}: the inbox {plan.inbox} is not a folder.")
        if plan.results.resolve().is_relative_to(plan.inbox.resolve()):
            raise AgricountError(f"{path}: results must lie outside the inbox.")
        for farm in farms.values():
            parse_language(farm.language)
        return plan


def _anchored(settings: Settings, folder: Path) -> Settings:
    changes: dict[str, object] = {
        k: folder / v.expanduser() for k, v in settings if isinstance(v, Path)
    }
    for key, shipped in ("crop", shipped_crops()), ("model", shipped_models()):
        if (name := getattr(settings, key, None)) and name.lower() not in shipped:
            changes[key] = str(folder / Path(name).expanduser())
    return settings.model_copy(update=changes)
