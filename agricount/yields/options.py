"""The options of `yield`, checked before any work is done."""

from dataclasses import dataclass
from pathlib import Path

from agricount.runtime.errors import AgricountError
from agricount.runtime.language import parse_language
from agricount.yields.plot_drawing import MAX_PLOTS

LEAST_NUMBER = 1e-3


@dataclass(frozen=True)
class YieldOptions:
    blocks: Path | None
    block_field: str | None
    rows: Path | None
    samples: Path | None
    calibration: Path | None
    cell: float | None
    fruit_mass: float | None
    visible_share: float | None
    pick_rate: float | None
    plots: int
    units: str
    language: str
    farm: str
    note: str

    def __post_init__(self) -> None:
        for name, value, most in (
            ("cell", self.cell, 1e5),
            ("fruit-mass", self.fruit_mass, 1e6),
            ("visible-share", self.visible_share, 1),
            ("pick-rate", self.pick_rate, 1e6),
        ):
            if value is not None and not LEAST_NUMBER <= value <= most:
                raise AgricountError(f"--{name} must lie from {LEAST_NUMBER} to {most:,.0f}.")
        if not 0 <= self.plots <= MAX_PLOTS:
            raise AgricountError(f"--plots must lie from 0 to {MAX_PLOTS}.")
        if self.units not in ("metric", "imperial"):
            raise AgricountError("--units takes metric or imperial.")
        if sum(map(bool, (self.samples, self.calibration, self.visible_share))) > 1:
            raise AgricountError(
                "Give one of --samples, --calibration and --visible-share: each replaces the "
                "others."
            )
        parse_language(self.language)
        for path in self.inputs:
            if not path.exists():
                raise AgricountError(f"{path} does not exist.")

    @property
    def inputs(self) -> list[Path]:
        return list(filter(None, [self.blocks, self.rows, self.samples, self.calibration]))

    @property
    def is_imperial(self) -> bool:
        return self.units == "imperial"
