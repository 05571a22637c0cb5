"""The yield as GIS layers: out.yield.gpkg and out.yield.tif."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import rasterio
import shapely
from rasterio.windows import Window

from agricount.fields.blocks import Blocks
from agricount.reports.ticks import round_ticks
from agricount.survey import geopackage, styles

if TYPE_CHECKING:
    from agricount.yields.density import CellCounts
    from agricount.yields.row_figures import RowFigures

LEAST_CELL_SEEN = 0.2  # the density of a smaller sliver is mostly chance
LEAST_SPREAD = 0.3  # of the highest block's yield, that the colours of blocks cover
GAP_COLOUR = "#e0182d"
TILE = 256
NO_DATA = -1


def grid_layer(
    tallied: CellCounts, kg: np.ndarray, classes: tuple[str, ...], crs: pyproj.CRS
) -> gpd.GeoDataFrame:
    """A row per cell, with its density over the ground seen in it."""
    pieces, cell_m = tallied.pieces, tallied.cell_m
    amounts = {
        "seen_m2": shapely.area(pieces["polygon"].to_numpy()),
        "count": tallied.piece_counts.sum(axis=1),
        **{f"{name}_count": tallied.piece_counts[:, n] for n, name in enumerate(classes)},
        "yield_t": (tallied.piece_counts * kg[pieces["block"]]).sum(axis=1) / 1000,
    }
    grid = (
        pieces[["column", "row"]].assign(**amounts).groupby(["column", "row"], as_index=False).sum()
    )
    grid["yield_t"] = grid["yield_t"] if kg.any() else np.nan
    seen_m2 = grid["seen_m2"].where(
        grid["seen_m2"] >= min(LEAST_CELL_SEEN * cell_m**2, grid["seen_m2"].max() / 2)
    )
    grid = grid.assign(per_m2=grid["count"] / seen_m2, t_per_ha=grid["yield_t"] / seen_m2 * 1e4)
    west, south = grid["column"] * cell_m, grid["row"] * cell_m
    return gpd.GeoDataFrame(
        grid, geometry=shapely.box(west, south, west + cell_m, south + cell_m), crs=crs
    )


def colour_steps(values: pd.Series) -> list[float]:
    """Round edges for at most five colours. The last stretches over the few highest cells, which
    would otherwise leave the rest all one colour."""
    usual, top = np.nan_to_num(values[values > 0].quantile([0.97, 1])).clip(1e-6)
    edges = np.array(round_ticks(0, usual, len(styles.YIELD_COLOURS)))
    edges[-1] = max(edges[-1], np.ceil(top / edges[1]) * edges[1])
    return edges.round(9).tolist()


def even_steps(values: pd.Series) -> list[float]:
    """Round edges from the lowest block to the highest. Blocks nearly alike get like colours."""
    low, high = np.nan_to_num([values.min(), values.max()])
    return round_ticks(min(low, (1 - LEAST_SPREAD) * high), high, len(styles.YIELD_COLOURS))


def write_layers(
    path: Path, blocks: Blocks, table: pd.DataFrame, grid: gpd.GeoDataFrame, rows: RowFigures
) -> None:
    per_block = gpd.GeoDataFrame(table.iloc[:-1], geometry=blocks.polygons, crs=grid.crs)
    total = table.iloc[-1]
    geopackage.write_layer(path, "blocks", per_block, "MultiPolygon")
    geopackage.write_layer(
        path, "grid", grid.drop(columns=["column", "row"]).assign(basis=total["basis"]), "Polygon"
    )
    geopackage.write_layer(path, "rows", rows.table, "LineString")
    geopackage.write_layer(path, "gaps", rows.gaps, "LineString")
    field = "t_per_ha" if grid["t_per_ha"].notna().any() else "per_m2"
    by_layer = {
        "blocks": styles.outline_style("#1d2733", 0.6, label="block"),
        "grid": styles.graded_style(field, colour_steps(grid[field])),
        "rows": styles.line_style("#1d2733", 0.3, label="row"),
        "gaps": styles.line_style(GAP_COLOUR, 1.2),
    }
    styles.write_styles(path, by_layer)


def write_raster(path: Path, grid: gpd.GeoDataFrame, cell_m: float, total: pd.Series) -> None:
    """Only tiles that hold cells are written, so fields far apart cost nothing."""
    west, north = grid["column"].min(), grid["row"].max()
    x, y = (grid["column"] - west).to_numpy(), (north - grid["row"]).to_numpy()
    values = grid[["per_m2", "t_per_ha"]].fillna(NO_DATA).to_numpy("f4").T
    width, height = int(x.max() + 1), int(y.max() + 1)
    transform = rasterio.Affine(cell_m, 0, west * cell_m, 0, -cell_m, (north + 1) * cell_m)
    layout = {"tiled": True, "compress": "deflate", "sparse_ok": True, "nodata": NO_DATA}
    with rasterio.open(
        path, "w", "GTiff", width, height, 2, grid.crs, transform, "float32", **layout
    ) as raster:
        raster.descriptions = "per_m2", "t_per_ha"
        raster.update_tags(**total[["date", "basis", "assumptions"]].to_dict())
        for (column, row), cells in grid.groupby(
            [x // TILE * TILE, y // TILE * TILE]
        ).indices.items():
            window = Window(column, row, min(TILE, width - column), min(TILE, height - row))
            tile = np.full((2, window.height, window.width), NO_DATA, "f4")
            tile[:, y[cells] - row, x[cells] - column] = values[:, cells]
            raster.write(tile, window=window)
