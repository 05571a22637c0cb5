"""`yield`: a survey's GeoPackage in; tonnes per block, maps and the report out."""

from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from agricount.reports import maps
from agricount.reports.report import render_report
from agricount.reports.wording import Units
from agricount.runtime.csv_files import write_csv
from agricount.runtime.errors import AgricountError
from agricount.runtime.outputs import exclusive, whole_file
from agricount.survey.publishing import require_closed
from agricount.survey.reading import SurveyFile
from agricount.yields.block_figures import PlacedBlocks, block_figures
from agricount.yields.calibration import Calibration, Fit
from agricount.yields.density import tally
from agricount.yields.fruit import Fruit
from agricount.yields.rates import Rates, kg_per_fruit
from agricount.yields.result import YieldEstimate
from agricount.yields.samples import Samples
from agricount.yields.table import YieldTable, in_imperial

PathName = str | PathLike[str]
ENDINGS = ".yield.csv", ".yield.gpkg", ".yield.tif", ".html"


def estimate_yield(
    density: PathName = "out.gpkg",
    *,
    blocks: PathName | None = None,
    block_field: str | None = None,
    samples: PathName | None = None,
    calibration: PathName | None = None,
    cell: float | None = None,
    fruit_mass: float | None = None,
    visible_share: float | None = None,
    units: str = "metric",
    plots: int = 0,
) -> YieldEstimate:
    """Does what `agricount yield` does; the arguments are its options. Raises AgricountError."""
    _check_options(cell, fruit_mass, visible_share, units, samples, calibration)
    survey = SurveyFile.open(Path(density))
    info, farm = survey.info, survey.blocks(Path(blocks) if blocks else None, block_field)
    fruit = Fruit.of(survey)
    placed = PlacedBlocks.fit(survey, farm, fruit)
    farm = placed.blocks
    sampled = Samples.read(Path(samples), survey) if samples else None
    tallied = tally(survey, farm, cell, sampled.plots if sampled else np.empty(0, object))
    figures = block_figures(survey, placed, fruit, [None] * len(farm.names))

    rates = Rates(info.crop_profile, fruit_mass_g=fruit_mass, visible_share=visible_share)
    fits: list[Fit] = []
    if sampled:
        whole = {b.name: getattr(b.whole, "counts", None) for b in figures}
        fits = sampled.fit(
            info.classes, rates.usual_classes(info.classes), tallied.plot_counts, whole
        )
        rates = replace(rates, ratios=tuple(fit.ratio for fit in fits))
    elif calibration:
        rates = replace(
            rates, ratios=Calibration.read(Path(calibration), info).ratios, carried=True
        )
    rates.check_varieties(set(farm.frame["variety"]), samples or calibration)
    per_block = rates.for_blocks(farm, info.classes)
    # Whole blocks' weights calibrate the scale along with the rest.
    scale_matters = farm.drawn and not (sampled and sampled.by_block)
    table = YieldTable(info, figures, per_block, scale_matters).frame(farm.drawn, tallied.outside)

    total = table.iloc[-1]
    result = YieldEstimate(
        in_imperial(table) if units == "imperial" else table,
        info.classes,
        rates.ratios,
        _notes(survey, table, tallied.block_counts.sum(axis=0)),
        Units.choose(units, total["yield_t"], total["area_ha"]),
        [survey.path.with_suffix(ending) for ending in ENDINGS],
    )
    inputs = {Path(name).resolve() for name in (blocks, samples) if name}
    if clash := inputs & {path.resolve() for path in result.outputs}:
        raise AgricountError(f"{min(clash)} would be replaced by an output. Give it another name.")
    grid = maps.grid_layer(tallied, kg_per_fruit(per_block), info.classes, survey.crs)
    with exclusive(survey.path), ExitStack() as drafts:
        if result.outputs[1].exists():
            require_closed(result.outputs[1])
        csv, layers, raster, page = (
            drafts.enter_context(whole_file(path)) for path in result.outputs
        )
        write_csv(result.table, csv)
        maps.write_layers(layers, farm, result.table, grid)
        maps.write_raster(raster, grid, tallied.cell_m, total)
        page.write_text(render_report(survey, farm, result, grid, fits), encoding="utf-8")
        if fits:
            result.outputs.append(survey.path.with_suffix(".calibration.toml"))
            Calibration.of(info, list(rates.ratios)).write(result.outputs[-1])
        if plots:
            from agricount.yields.plots import propose_plots

            result.outputs.extend(propose_plots(survey, farm, tallied.seen, plots))
    return result


def _check_options(
    cell: float | None,
    fruit_mass: float | None,
    visible_share: float | None,
    units: str,
    samples: object,
    calibration: object,
) -> None:
    for name, value, most in (
        ("cell", cell, 1e5),
        ("fruit-mass", fruit_mass, 1e6),
        ("visible-share", visible_share, 1),
    ):
        if value is not None and not 1e-3 <= value <= most:
            raise AgricountError(f"--{name} must lie from 0.001 to {most:,.0f}.")
    if units not in ("metric", "imperial"):
        raise AgricountError("--units takes metric or imperial.")
    if sum(map(bool, (samples, calibration, visible_share))) > 1:
        raise AgricountError(
            "Give one of --samples, --calibration and --visible-share: each replaces the others."
        )


def _notes(survey: SurveyFile, table: pd.DataFrame, counts: np.ndarray) -> list[str]:
    info, total = survey.info, table.iloc[-1]
    notes = [f"{row.block}: {row.note}" for row in table.itertuples() if row.note]
    notes += filter(None, [total["assumptions"]])
    for name, count in zip(info.classes, counts, strict=True):
        if (
            count
            and table[f"{name}_t"].isna().all()
            and (total["basis"] or not table["basis"].any())
        ):
            details = info.crop_profile.classes.get(name)
            remedy = (
                f"until --samples of the class {name} have checked them"
                if details and details.needs_samples
                else "without weighed --samples, or a fruit mass and a visible share"
            )
            notes.append(f"{count:,} of the class {name} are counted, but give no tonnes {remedy}.")
    if info.unverified_share:
        notes.append(
            f"{info.unverified_share:.0%} of the count is from overlapping photos that "
            "could not be matched."
        )
    if info.scale_sigma > 0.01:
        notes.append(
            f"The map's scale is known to {info.scale_sigma:.1%}, so areas and densities "
            f"to {2 * info.scale_sigma:.1%}."
        )
    return notes
