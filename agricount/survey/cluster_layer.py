"""Makes the `clusters` layer from the detections that a survey holds now."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd
import pyogrio

from agricount.fields.blocks import Blocks
from agricount.geometry.clusters import Clusters, find_clusters
from agricount.survey.geopackage import BATCH_ROWS, PointLayer
from agricount.survey.reading import ClassedPoints, SurveyFile

BOX_FIELDS = "photo", "xmin", "ymin", "xmax", "ymax"
FAR_M = 1e9  # beyond any map
MARGIN_M = 1.0  # read beyond each strip, so that the clusters on its edge are whole


def write_clusters(survey: SurveyFile, blocks: Blocks) -> None:
    """A cluster has its size class, its block, and its fruit: in all, and of each class."""
    crop, classes = survey.info.crop_profile, survey.info.classes
    layer = PointLayer(survey.path, "clusters", survey.crs)
    for west, east, points in _strips(survey):
        if set(classes) & set(crop.clusters):
            names, clusters = _detected_whole(survey, points)
        else:
            names, clusters = _grouped(survey, points)
        kept = (clusters.xy[:, 0] >= west) & (clusters.xy[:, 0] < east) & pd.notna(names)
        clusters = clusters[kept]
        fields = {
            "class": names[kept],
            "block": blocks.names_at(clusters.xy),
            crop.fruit_name: clusters.counts.sum(axis=1),
        }
        by_class = {name: clusters.counts[:, n] for n, name in enumerate(classes)}
        layer.add(clusters.xy, fields | {k: v for k, v in by_class.items() if k not in fields})
    layer.flush()


def _strips(survey: SurveyFile) -> Iterator[tuple[float, float, ClassedPoints]]:
    """The detections in strips from west to east, so that memory does not grow with the farm."""
    count = pyogrio.read_info(survey.path, "detections", force_feature_count=True)["features"]
    strips = math.ceil(count / BATCH_ROWS)
    first, _, last, _ = survey.coverage.bounds
    edges = [-FAR_M, *np.linspace(first, last, strips + 1)[1:-1], FAR_M]
    for west, east in pairwise(edges):
        bbox = (west - MARGIN_M, -FAR_M, east + MARGIN_M, FAR_M) if strips > 1 else None
        batches = survey.classed_points("detections", survey.info.classes, BOX_FIELDS, bbox)
        yield west, east, ClassedPoints.join(batches, BOX_FIELDS)


def _grouped(survey: SurveyFile, points: ClassedPoints) -> tuple[np.ndarray, Clusters]:
    """Clusters of touching fruit, and the size class of each; None if it is too small for any."""
    fields, classes = points.fields, survey.info.classes
    photo, names = pd.factorize(fields["photo"], use_na_sentinel=False)
    gsd_mm = survey.photos.groupby("photo")["gsd_mm"].first().reindex(names).to_numpy(float)
    width_px = (fields["xmax"] - fields["xmin"] + fields["ymax"] - fields["ymin"]) / 2
    width_m = width_px.astype(float) * gsd_mm[photo] / 1000
    width_m = width_m.fillna(width_m.median()).fillna(0)  # a point that a person added has no box
    members = np.eye(len(classes) + 1, dtype=np.int8)[points.labels]  # the last is for no class
    clusters = find_clusters(points.xy, width_m.to_numpy(), photo, members)

    fewest = pd.Series(survey.info.crop_profile.clusters).sort_values()
    size_class = np.searchsorted(fewest, clusters.counts.sum(axis=1), "right")
    return np.array([None, *fewest.index], object)[size_class], clusters


def _detected_whole(survey: SurveyFile, points: ClassedPoints) -> tuple[np.ndarray, Clusters]:
    """A model that was trained on whole clusters leaves nothing to group, and no fruit to count."""
    info = survey.info
    names = [name if name in info.crop_profile.clusters else None for name in (*info.classes, "")]
    unknown = np.full((len(points.xy), len(info.classes)), np.nan)
    return np.array(names, object)[points.labels], Clusters(points.xy, unknown)
