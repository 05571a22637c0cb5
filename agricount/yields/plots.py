"""Proposes random plots to pick, each with a card by which a picker can find it."""

import base64
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from agricount.fields import site
from agricount.fields.blocks import Blocks
from agricount.fields.polygons import points_inside
from agricount.geometry.orthophoto import Canvas
from agricount.imagery.pixels import encode_jpeg
from agricount.imagery.raster import Raster
from agricount.reports.mosaic import Painter
from agricount.reports.templating import render
from agricount.runtime.csv_files import write_csv
from agricount.runtime.errors import AgricountError
from agricount.runtime.outputs import whole_file
from agricount.survey.reading import SurveyFile
from agricount.yields.rates import Rates

PLOT_M = 1.5
VIEWS_M = 16, 3.5  # the first is wider than a phone's GPS error
VIEW_PX = 640
MAX_PLOTS = 200


def propose_plots(survey: SurveyFile, blocks: Blocks, seen: np.ndarray, wanted: int) -> list[Path]:
    """Writes the cards, and a sheet to fill in and give back as `--samples`."""
    sheet, cards = survey.path.with_suffix(".plots.csv"), survey.path.with_suffix(".plots.html")
    if sheet.exists():
        raise AgricountError(f"{sheet} may hold weights already. Move it away to draw new plots.")
    info = survey.info
    painter = Painter(survey) if survey.poses() else Raster.open(Path(info.input))
    classes = Rates(info.crop_profile).usual_classes(info.classes)
    rng = np.random.default_rng(int(info.inputs_hash, 16))
    squares = _candidates(shapely.union_all(seen), 8 * min(wanted, MAX_PLOTS), rng)
    counts = np.zeros((len(squares), len(info.classes)), int)
    for xy, labels in survey.labelled_points("detections", info.classes):
        for plot, rows in points_inside(squares, xy):
            counts[plot] += np.bincount(labels[rows], minlength=len(info.classes))
    detected = counts[:, np.isin(info.classes, classes)].sum(axis=1)
    chosen = np.flatnonzero(detected)[:wanted]  # bare alleys would say nothing of the ratio
    if len(chosen) < wanted:
        raise AgricountError(
            f"{survey.path} has room for only {len(chosen)} plots with fruit. Ask for fewer."
        )

    centres = shapely.get_coordinates(shapely.centroid(squares[chosen]))
    lon, lat = site.transformer(survey.crs, site.WGS84).transform(*centres.T.tolist())
    farm = blocks.frame.iloc[blocks.locate(centres)]
    table = pd.DataFrame(
        {
            "plot": np.arange(1, wanted + 1),
            "block": farm["name"].to_numpy(),
            "lat": np.round(lat, 7),
            "lon": np.round(lon, 7),
            "detected": detected[chosen],
        }
    )
    views = [[_view(painter, centre, side_m) for side_m in VIEWS_M] for centre in centres]
    with whole_file(cards) as scratch:
        plots = zip(table.to_dict("records"), views, strict=True)
        page = render(
            "plots.html", info=info, plots=plots, classes=classes, plot_m=PLOT_M, views_m=VIEWS_M
        )
        scratch.write_text(page, encoding="utf-8")
    write_csv(table.assign(kg="", date=""), sheet, digits=10)
    return [cards, sheet]


def _candidates(ground: shapely.Geometry, count: int, rng: np.random.Generator) -> np.ndarray:
    """Squares of one grid, so that none overlap, drawn evenly from those wholly seen."""
    patches = shapely.get_parts(ground)
    bounds = shapely.bounds(patches[shapely.area(patches) > 0])
    areas = (bounds[:, 2:] - bounds[:, :2]).prod(axis=1)
    frames = rng.choice(bounds, 20 * count, p=areas / areas.sum())
    cells = pd.DataFrame(rng.uniform(frames[:, :2], frames[:, 2:]) // PLOT_M).drop_duplicates()
    corners = cells.to_numpy() * PLOT_M
    squares = shapely.box(*corners.T, *(corners + PLOT_M).T)
    shapely.prepare(ground)
    return squares[shapely.contains(ground, squares)][:count]


def _view(painter: Painter | Raster, centre: np.ndarray, side_m: float) -> str:
    canvas = Canvas(
        centre[0] - side_m / 2, centre[1] + side_m / 2, side_m / VIEW_PX, (VIEW_PX, VIEW_PX)
    )
    rgba = painter.paint(canvas)
    rgb = np.where(rgba[..., 3:] > 0, rgba[..., :3], np.uint8(255))
    return base64.b64encode(encode_jpeg(rgb, 82).data).decode()
