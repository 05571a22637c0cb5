"""`yield`: a survey's GeoPackage in; tonnes per block, maps and the report out."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from agricount.reports import maps
from agricount.reports.report import render_report
from agricount.reports.wording import Units
from agricount.runtime.csv_files import write_csv
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import PathName
from agricount.runtime.language import _, speaking
from agricount.runtime.outputs import Drafts, exclusive, publishing
from agricount.survey.endings import Ending
from agricount.survey.publishing import require_closed
from agricount.survey.reading import SurveyFile
from agricount.yields.assessment import Assessment, assess
from agricount.yields.calibration import Calibration
from agricount.yields.density import tally
from agricount.yields.notes import notes_on
from agricount.yields.options import YieldOptions
from agricount.yields.plot_outputs import draft_plots, require_no_sheet
from agricount.yields.result import YieldEstimate
from agricount.yields.row_figures import RowFigures
from agricount.yields.table import in_imperial, published_table, with_picker_days

ENDINGS = Ending.YIELD_TABLE, Ending.YIELD_LAYERS, Ending.YIELD_RASTER, Ending.REPORT


def estimate_yield(
    density: PathName = "out.gpkg",
    *,
    blocks: PathName | None = None,
    block_field: str | None = None,
    rows: PathName | None = None,
    samples: PathName | None = None,
    calibration: PathName | None = None,
    cell: float | None = None,
    fruit_mass: float | None = None,
    visible_share: float | None = None,
    pick_rate: float | None = None,
    plots: int = 0,
    units: str = "metric",
    language: str = "en",
    farm: str | None = None,
    note: str | None = None,
) -> YieldEstimate:
    """Does what `agricount yield` does; the arguments are its options. Raises AgricountError.

    The outputs are replaced all together, or not at all.
    """
    options = YieldOptions(
        blocks=_path(blocks),
        block_field=block_field,
        rows=_path(rows),
        samples=_path(samples),
        calibration=_path(calibration),
        cell=cell,
        fruit_mass=fruit_mass,
        visible_share=visible_share,
        pick_rate=pick_rate,
        plots=plots,
        units=units,
        language=language,
        farm=farm or "",
        note=note or "",
    )
    survey = SurveyFile.open(Path(density))
    with speaking(language), exclusive(survey.path), publishing() as drafts:
        if plots:
            require_no_sheet(survey.path)
        found = assess(survey, options)
        standing = _table_to_leave(survey, options)
        if standing is None:
            result = _result(found, options)
            _draft_report(drafts, found, result, options)
        else:
            left = _("The report already rests on samples, so it is left as it was.")
            result = replace(_result(found, options, standing), notes=[left])
        if found.samples:
            text = Calibration.of(survey.info, found.weighing.ratios).to_toml()
            drafts.of(survey.path.with_suffix(Ending.CALIBRATION)).write_text(text, "utf-8")
        if plots:
            draft_plots(drafts, found, options)
        _require_inputs_spared(drafts, options)
        result.outputs.extend(drafts.changes)
    return result


def _path(name: PathName | None) -> Path | None:
    return Path(name) if name else None


def _table_to_leave(survey: SurveyFile, options: YieldOptions) -> pd.DataFrame | None:
    """The published table, if the run is only for plots and would put assumptions in its place."""
    if not options.plots or options.samples or options.calibration or options.visible_share:
        return None
    table = published_table(survey.path)
    if table is None or not table["basis"].isin(["calibrated", "carried"]).any():
        return None
    return table


def _result(
    found: Assessment, options: YieldOptions, standing: pd.DataFrame | None = None
) -> YieldEstimate:
    kg = found.kg_per_fruit
    if standing is not None:
        kg = np.zeros_like(kg)  # a standing table's weights are not known row by row
    table = found.table if standing is None else standing
    if options.pick_rate:
        table = with_picker_days(table, options.pick_rate)
    if options.is_imperial:
        table = in_imperial(table)
    total, blocks = table.iloc[-1], found.placed.blocks
    rows = RowFigures.of(blocks, found.rows, found.fruit, kg, found.table, options.is_imperial)
    return YieldEstimate(
        table,
        found.fruit.classes,
        found.weighing.ratios,
        notes_on(found),
        Units.choose(options.units, total["yield_t"], total["area_ha"]),
        outputs=[],
        row_figures=rows,
        review=found.review,
        farm=options.farm,
        note=options.note,
        pick_rate=options.pick_rate,
    )


def _draft_report(
    drafts: Drafts, found: Assessment, result: YieldEstimate, options: YieldOptions
) -> None:
    survey, blocks = found.survey, found.placed.blocks
    require_closed(survey.path.with_suffix(Ending.YIELD_LAYERS))
    csv, layers, raster, page = (drafts.of(survey.path.with_suffix(end)) for end in ENDINGS)
    write_csv(result.rows, drafts.of(survey.path.with_suffix(Ending.ROWS_TABLE)))
    tallied = tally(blocks, found.placed.seen, found.fruit, options.cell)
    grid = maps.grid_layer(tallied, found.kg_per_fruit, found.fruit.classes, survey.crs)
    fits = found.samples.fits if found.samples else []
    write_csv(result.table, csv)
    maps.write_layers(layers, blocks, result.table, grid, result.row_figures)
    maps.write_raster(raster, grid, tallied.cell_m, result.total)
    page.write_text(render_report(survey, blocks, result, grid, fits), encoding="utf-8")


def _require_inputs_spared(drafts: Drafts, options: YieldOptions) -> None:
    outputs = {path.resolve() for path in drafts.changes}
    for path in options.inputs:
        if path.resolve() in outputs:
            raise AgricountError(f"{path} would be replaced by an output. Give it another name.")
