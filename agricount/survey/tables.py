"""The counts per block, as out.csv and out.clusters.csv give them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import shapely

from agricount.fields.blocks import Blocks
from agricount.survey.reading import SurveyFile

LEAST_SEEN_M2 = 0.01


def seen_parts(blocks: Blocks, coverage: shapely.Geometry) -> np.ndarray:
    return shapely.intersection(blocks.polygons, coverage) if blocks.drawn else blocks.polygons


def count_table(
    survey: SurveyFile, blocks: Blocks, layer: str, classes: Sequence[str]
) -> pd.DataFrame:
    """A row per block and class. A block that was not seen has no count, rather than 0."""
    counts = np.zeros((len(blocks.names) + 1, len(classes)), int)  # the last row is outside
    for xy, labels in survey.labelled_points(layer, classes):
        np.add.at(counts, (blocks.locate(xy), labels), 1)
    table = pd.DataFrame(
        {
            "block": np.repeat(blocks.names, len(classes)),
            "class": np.tile(classes, len(blocks.names)),
            "count": pd.array(counts[:-1].ravel(), "Int64"),
            "area_m2": np.repeat(shapely.area(blocks.polygons), len(classes)),
            "seen_m2": np.repeat(shapely.area(seen_parts(blocks, survey.coverage)), len(classes)),
        }
    )
    table.loc[table["seen_m2"] < LEAST_SEEN_M2, "count"] = pd.NA
    table["per_m2"] = table["count"].astype(float) / table["seen_m2"]
    return table.round({"area_m2": 2, "seen_m2": 2, "per_m2": 4})
