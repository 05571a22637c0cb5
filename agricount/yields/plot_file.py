"""out.plots.gpkg, which keeps the polygon of each sample plot under its name.

A name such as KD7 begins with a code for the flight, so one week's sheet or bag cannot pass for
another's. Each plot also notes where a photo of it lay. If the flight is placed again, say with
control points, the plot moves with that photo.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from agricount.runtime.errors import AgricountError
from agricount.runtime.sheets import Row
from agricount.survey.endings import Ending
from agricount.survey.geopackage import write_layer
from agricount.survey.reading import SurveyFile
from agricount.yields.map_shift import translated

LETTERS = "BCDFGHJKLMNPQRSTVWXZ"  # with no vowels, two of them spell no word
ANCHOR_COLUMNS = "photo_taken", "photo_x", "photo_y"
LAYER, EARLIER_LAYER = "plots", "earlier_plots"


def flight_code(survey: SurveyFile) -> str:
    """Two letters, which differ for any two days within 400 of each other."""
    info = survey.info
    number = info.dates[0].toordinal() if info.dates else int(info.photos_hash or "0", 16)
    # Any factor that shares no divisor with 400 will do. This one changes both letters each day.
    first, second = divmod(number * 143 % len(LETTERS) ** 2, len(LETTERS))
    return LETTERS[first] + LETTERS[second]


def anchored(plots: gpd.GeoDataFrame, survey: SurveyFile) -> gpd.GeoDataFrame:
    """The plots, with the time and place of the photo nearest to each."""
    photos = _photo_places(survey)
    nearest = shapely.STRtree(shapely.points(photos[["photo_x", "photo_y"]])).nearest(
        plots.centroid.to_numpy()
    )
    return plots.assign(**photos.iloc[nearest].to_dict("list"))


def write_plot_file(path: Path, plots: gpd.GeoDataFrame, earlier: gpd.GeoDataFrame) -> None:
    """`earlier` plots of the same flight are kept, since their sheet may still be in use."""
    write_layer(path, LAYER, plots, "Polygon")
    if len(earlier):
        write_layer(path, EARLIER_LAYER, earlier, "Polygon")


def stored_plots(survey: SurveyFile) -> gpd.GeoDataFrame:
    """The plots that have been drawn for this flight, as they lie on its map now."""
    path, photos = survey.path.with_suffix(Ending.PLOT_LAYERS), _photo_places(survey)
    if not path.is_file():
        return gpd.GeoDataFrame({"plot": []}, geometry=[], crs=survey.crs)
    try:
        layers = [name for name, _ in pyogrio.list_layers(path) if name in (LAYER, EARLIER_LAYER)]
        plots = pd.concat([gpd.read_file(path, layer=name) for name in layers], ignore_index=True)
        plots = plots.dropna(subset=["plot", "geometry", *ANCHOR_COLUMNS]).to_crs(survey.crs)
    except (DataSourceError, DataLayerError, KeyError, ValueError) as error:
        raise AgricountError(f"{path} is damaged, or was not made by `yield --plots`.") from error
    is_own = plots["plot"].str.startswith(flight_code(survey))
    plots = plots[is_own & plots["photo_taken"].isin(photos["photo_taken"])].copy()
    if not survey.photos["pose"].notna().any():
        return plots  # an orthomosaic is never placed again
    for number, plot in plots.iterrows():
        then = plot[["photo_x", "photo_y"]].to_numpy(float)
        now = photos.loc[photos["photo_taken"] == plot["photo_taken"], ["photo_x", "photo_y"]]
        shift = min(now.to_numpy() - then, key=lambda move: move @ move)
        plots.loc[number, "geometry"] = translated(plot.geometry, shift)
        plots.loc[number, ["photo_x", "photo_y"]] = then + shift
    return plots


def polygons_named(
    rows: Sequence[Row], survey: SurveyFile, required: bool
) -> list[shapely.Geometry]:
    """The polygon of each row's `plot`. Unless `required`, none if these are not our plots."""
    names = [re.sub(r"[\s-]", "", row.cells.get("plot", "")).upper() for row in rows]
    plots, code = stored_plots(survey), flight_code(survey)
    known = dict(zip(plots["plot"], plots.geometry, strict=True))
    if not required and known.keys().isdisjoint(names):
        return []
    path, polygons = survey.path.with_suffix(Ending.PLOT_LAYERS), []
    for row, name in zip(rows, names, strict=True):
        if name.isdigit() and row.cells.get("date"):  # the date then tells the flight
            name = code + name
        if name in known:
            polygons.append(known[name])
        elif re.fullmatch(rf"[{LETTERS}]{{2}}\d+", name) and not name.startswith(code):
            raise AgricountError(
                f"{row.place}: plot {name} was drawn for another flight than that of "
                f"{survey.info.date_text}. Draw new --plots, or give the --calibration that this "
                "sheet made."
            )
        elif not known:
            raise AgricountError(
                f"{row.place} names a plot, but {path} has none for this flight. Put back the file "
                "that --plots wrote. A sheet of your own needs a column `detected`."
            )
        else:
            raise AgricountError(
                f"{row.place}: there is no plot {name!r} in {path}. Write its whole name, such as "
                f"{next(iter(known))}."
            )
    return polygons


def _photo_places(survey: SurveyFile) -> pd.DataFrame:
    """When each photo was taken, and the middle of its footprint."""
    photos = survey.photos[survey.photos.area > 0]
    taken = photos.get("taken", pd.Series("", photos.index))  # an orthomosaic's row has no time
    values = taken.fillna("").astype(str), photos.centroid.x, photos.centroid.y
    return pd.DataFrame(dict(zip(ANCHOR_COLUMNS, values, strict=True)))
