"""`yield --plots`: the polygons, the cards, the places for a phone, and the sheet to fill in."""

from pathlib import Path

import geopandas as gpd
import pandas as pd

from agricount.fields import site
from agricount.reports.plot_cards import FieldWork, render_cards, write_places
from agricount.runtime.csv_files import write_csv
from agricount.runtime.errors import AgricountError
from agricount.runtime.outputs import Drafts
from agricount.survey.endings import Ending
from agricount.survey.publishing import require_closed
from agricount.yields.assessment import Assessment
from agricount.yields.options import YieldOptions
from agricount.yields.plot_drawing import draw_plots
from agricount.yields.plot_file import stored_plots, write_plot_file

ENDINGS = (
    Ending.PLOT_CARDS,
    Ending.PLOT_SHEET,
    Ending.PLOT_LAYERS,
    Ending.PLOT_PLACES,
    Ending.PLOT_WAYPOINTS,
)
FEWEST_FOR_OWN_RATIO = 8  # plots in every variety, which leaves room for a few to go unpicked


def require_no_sheet(survey: Path) -> None:
    if (sheet := survey.with_suffix(Ending.PLOT_SHEET)).exists():
        raise AgricountError(f"{sheet} may hold weights already. Move it away to draw new plots.")


def draft_plots(drafts: Drafts, found: Assessment, options: YieldOptions) -> None:
    """Draws the plots, and drafts their files."""
    survey, placed = found.survey, found.placed
    cards, sheet, layers, kml, gpx = map(survey.path.with_suffix, ENDINGS)
    require_closed(layers)
    earlier = stored_plots(survey)
    plots = draw_plots(survey, placed, found.rows, options.plots, earlier)
    centres = plots.centroid.to_crs(site.WGS84)
    plots = plots.assign(lat=centres.y.round(7), lon=centres.x.round(7))
    work = FieldWork.of(survey.info, options.is_imperial)
    page = render_cards(survey, placed.blocks, plots, work, options.farm)
    drafts.of(cards).write_text(page, encoding="utf-8")
    write_csv(_blank_sheet(plots, work), drafts.of(sheet), digits=10)
    write_plot_file(drafts.of(layers), plots, earlier)
    write_places(drafts.of(kml), drafts.of(gpx), plots, work)


def _blank_sheet(plots: gpd.GeoDataFrame, work: FieldWork) -> pd.DataFrame:
    columns = ["plot", "block", "row", "lat", "lon"]
    per_variety = plots["variety"].value_counts()
    if len(per_variety) > 1 and per_variety.min() >= FEWEST_FOR_OWN_RATIO:
        columns.insert(2, "variety")
    return pd.DataFrame(plots[columns]).assign(**dict.fromkeys(["date", *work.columns], ""))
