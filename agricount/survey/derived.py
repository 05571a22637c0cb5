"""The parts of a survey that follow from its detections, its blocks and the crop's profile.

They are made in the same way for a new survey, and for one whose detections a person has edited.
"""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from agricount.fields.blocks import Blocks
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import fingerprint
from agricount.survey import styles
from agricount.survey.cluster_layer import write_clusters
from agricount.survey.endings import Ending
from agricount.survey.geopackage import editing, write_layer
from agricount.survey.publishing import Tables
from agricount.survey.reading import SurveyFile
from agricount.survey.schema import SurveyInfo
from agricount.survey.tables import LayerCounts, count_layer


@dataclass(frozen=True)
class Contents:
    """A survey's detections as they are now, counted in `blocks`.

    `info` is the `survey` row that goes with them.
    """

    info: SurveyInfo
    blocks: Blocks
    detections: LayerCounts

    @classmethod
    def of(cls, survey: SurveyFile, blocks: Blocks) -> "Contents":
        info, crop = survey.info, survey.info.crop_profile
        detections = count_layer(survey, blocks, "detections", info.classes)
        sources = detections.digest, blocks_hash(blocks), crop.clusters, crop.fruit_name
        hashes = {
            "detections_hash": info.detections_hash or detections.digest,
            "derived_hash": fingerprint(sources),
        }
        return cls(info.model_copy(update=hashes), blocks, detections)

    def tables(self, survey: SurveyFile) -> Tables:
        """out.csv, and out.clusters.csv from the `clusters` layer of `survey`."""
        tables = {Ending.COUNTS: self.detections.table}
        if sizes := list(self.info.crop_profile.clusters):
            clusters = count_layer(survey, self.blocks, "clusters", sizes)
            tables[Ending.CLUSTER_COUNTS] = clusters.table
        return tables


def complete_new(draft: Path, contents: Contents) -> SurveyFile:
    """Adds the remaining layers to what SurveyWriter wrote."""
    survey = SurveyFile(draft, contents.info)
    write_layer(draft, "blocks", contents.blocks.frame, "MultiPolygon")
    write_layer(draft, "survey", contents.info.to_row())
    if contents.info.crop_profile.clusters:
        write_clusters(survey, contents.blocks)
    styles.write_styles(draft, _styles(contents.info))
    return survey


def revise(earlier: SurveyFile, draft: Path, contents: Contents) -> SurveyFile:
    """Makes `draft` a copy of `earlier` that agrees with `contents`.

    All else stays: the detections and their ids, and any layer or field that a person added.
    """
    with closing(sqlite3.connect(earlier.path)) as source, editing(draft) as copy:
        source.backup(copy)  # unlike a copy of the file, this has the edits in an open log
    before, info = earlier.info, contents.info
    survey = SurveyFile(draft, info)
    write_layer(draft, "survey", info.to_row())
    if info.blocks_hash != before.blocks_hash:
        write_layer(draft, "blocks", contents.blocks.frame, "MultiPolygon")
    if info.derived_hash != before.derived_hash:
        _rename_blocks_of_detections(survey, contents.blocks)
        if info.crop_profile.clusters:
            write_clusters(survey, contents.blocks)
    if survey.has_layer("layer_styles"):
        styles.replace_styles(draft, _styles(before), _styles(info))
    return survey


def was_edited(survey: SurveyFile) -> bool:
    """Whether a person may have changed its detections or blocks. Format 1 cannot rule it out."""
    try:
        blocks = survey.blocks()
        digest = count_layer(survey, blocks, "detections", survey.info.classes).digest
    except AgricountError:  # a layer has been removed or reprojected
        return True
    return (digest, blocks_hash(blocks)) != (survey.info.detections_hash, survey.info.blocks_hash)


def blocks_hash(blocks: Blocks) -> str:
    """Of the blocks themselves, so that it is the same whatever file they were read from."""
    if not blocks.drawn:
        return ""
    polygons = blocks.polygons
    centres = shapely.get_coordinates(shapely.centroid(polygons))
    shapes = np.column_stack([centres, shapely.area(polygons), shapely.length(polygons)])
    details = pd.DataFrame(blocks.frame).drop(columns="geometry").sort_index(axis=1)
    return fingerprint(details.to_csv(index=False), shapes.round(3).tolist())


def _rename_blocks_of_detections(survey: SurveyFile, blocks: Blocks) -> None:
    changes = []
    for xy, fields in survey.points("detections", ["block"]):
        names = blocks.names_at(xy)
        differ = fields["block"].fillna("").to_numpy() != pd.Series(names).fillna("").to_numpy()
        changes.append((names[differ], fields.index[differ]))
    with editing(survey.path) as database:
        for names, ids in changes:
            rows = zip(names, ids, strict=True)
            database.executemany("UPDATE detections SET block = ? WHERE rowid = ?", rows)


def _styles(info: SurveyInfo) -> dict[str, str]:
    crop = info.crop_profile
    by_layer = {
        "detections": styles.point_style(styles.class_colours(crop, info.classes), 1.2),
        "photos": styles.outline_style("#9aa5b1", 0.1),
        "coverage": styles.outline_style("#18b7a0", 0.4),
        "blocks": styles.outline_style("#1d2733", 0.6, label="name"),
    }
    if crop.clusters:
        colours = styles.class_colours(crop, list(crop.clusters))
        by_layer["clusters"] = styles.point_style(colours, 2)
    return by_layer
