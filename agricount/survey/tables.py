"""The counts per block, as out.csv and out.clusters.csv give them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
import xxhash

from agricount.fields.blocks import Blocks
from agricount.survey.reading import SurveyFile

LEAST_SEEN_M2 = 0.01


@dataclass(frozen=True)
class LayerCounts:
    """What one pass over a layer of points finds."""

    table: pd.DataFrame
    total: int  # with the points outside every block
    unclassed_ids: list[int]
    digest: str  # changes when a point is added, moved, deleted or given another class


def seen_parts(blocks: Blocks, coverage: shapely.Geometry) -> np.ndarray:
    """The part of each block that was photographed."""
    return shapely.intersection(blocks.polygons, coverage) if blocks.drawn else blocks.polygons


def count_layer(
    survey: SurveyFile, blocks: Blocks, layer: str, classes: Sequence[str]
) -> LayerCounts:
    """Points with no known class get rows of their own, whose class is empty."""
    # The last row takes the points outside every block, and the last column those of no class.
    counts = np.zeros((len(blocks.names) + 1, len(classes) + 1), int)
    digest, unclassed_ids = xxhash.xxh3_128(), []
    for points in survey.classed_points(layer, classes):
        np.add.at(counts, (blocks.locate(points.xy), points.labels), 1)
        digest.update(np.column_stack([points.xy, points.labels]).tobytes())
        unclassed_ids += points.unclassed_ids
    columns = [*classes, ""] if unclassed_ids else list(classes)
    table = _table(counts[:-1, : len(columns)], blocks, columns, survey.coverage)
    return LayerCounts(table, int(counts.sum()), unclassed_ids, digest.hexdigest())


def _table(
    counts: np.ndarray, blocks: Blocks, classes: Sequence[str], coverage: shapely.Geometry
) -> pd.DataFrame:
    """A row per block and class. A block that was not seen has no count, rather than 0."""
    table = pd.DataFrame(
        {
            "block": np.repeat(blocks.names, len(classes)),
            "class": np.tile(classes, len(blocks.names)),
            "count": pd.array(counts.ravel(), "Int64"),
            "area_m2": np.repeat(shapely.area(blocks.polygons), len(classes)),
            "seen_m2": np.repeat(shapely.area(seen_parts(blocks, coverage)), len(classes)),
        }
    )
    table.loc[table["seen_m2"] < LEAST_SEEN_M2, "count"] = pd.NA
    table["per_m2"] = table["count"].astype(float) / table["seen_m2"]
    return table.round({"area_m2": 2, "seen_m2": 2, "per_m2": 4})
