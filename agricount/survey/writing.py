"""Builds a survey's GeoPackage a photo at a time, so that memory does not grow with the fruit."""

import base64
import json
from collections.abc import Sequence
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely

from agricount.crops import Crop
from agricount.fields.blocks import WHOLE_SURVEY, Blocks
from agricount.geometry.boxes import Boxes
from agricount.geometry.clusters import Clusters, find_clusters, rejoin
from agricount.geometry.orthophoto import Canvas
from agricount.imagery.pixels import encode_jpeg
from agricount.survey import geopackage, styles
from agricount.survey.reading import BATCH_ROWS, SurveyInfo
from agricount.survey.sightings import CLOSE_UPS, CloseUp, Sightings

UNSEEN_GREY = 238


class SurveyWriter:
    def __init__(
        self, path: Path, crs: pyproj.CRS, crop: Crop, classes: Sequence[str], blocks: Blocks | None
    ) -> None:
        self.path, self.crs, self.crop, self.blocks = path, crs, crop, blocks
        self.classes = np.array(classes, object)
        self.detections, self.clusters = (
            _PointLayer(path, "detections", crs),
            _PointLayer(path, "clusters", crs),
        )
        self.split_clusters: list[Clusters] = []
        self.close_ups: list[tuple[str, CloseUp]] = []
        # A model that was trained on whole clusters leaves nothing to group.
        self.finds_clusters = bool(set(classes) & set(crop.clusters))
        self.add("", Sightings(Boxes(), np.empty((0, 3)), np.empty(0, bool), np.empty(0, bool)))

    def add(self, photo: str, sightings: Sightings) -> None:
        boxes, xyz = sightings.boxes[sightings.owned], sightings.xyz[sightings.owned]
        fields = {
            "class": self.classes[boxes.label],
            "confidence": boxes.confidence.round(4),
            "photo": np.full(len(boxes), photo, object),
            **dict(zip(("xmin", "ymin", "xmax", "ymax"), boxes.xyxy.round(2).T, strict=True)),
            "block": self._block_names(xyz[:, :2]),
            "z_m": xyz[:, 2].round(3),
        }
        self.detections.add(xyz[:, :2], fields)
        if self.finds_clusters:
            whole = np.isin(fields["class"], list(self.crop.clusters))
            unknown = np.full(whole.sum(), np.nan)
            counts = dict.fromkeys(("berries", "ripe"), unknown)
            self.clusters.add(
                xyz[whole, :2], {k: fields[k][whole] for k in ("class", "block")} | counts
            )
        elif self.crop.clusters:
            found = find_clusters(
                sightings.boxes, sightings.xyz[:, :2], sightings.owned, len(self.classes)
            )
            self._add_clusters(found[~found.split])
            self.split_clusters.append(found[found.split])
        if sightings.close_up:
            self.close_ups.append((photo, sightings.close_up))

    def finish(
        self,
        photos: gpd.GeoDataFrame,
        coverage: shapely.Geometry,
        overview: tuple[Canvas, np.ndarray],
        info: SurveyInfo,
    ) -> None:
        self.detections.flush()
        by_layer = {
            "detections": styles.point_style(
                styles.class_colours(self.crop, list(self.classes)), 1.2
            ),
            "photos": styles.outline_style("#9aa5b1", 0.1),
            "coverage": styles.outline_style("#18b7a0", 0.4),
            "blocks": styles.outline_style("#1d2733", 0.6, label="name"),
        }
        if self.crop.clusters:
            if self.split_clusters:
                self._add_clusters(rejoin(self.split_clusters))
            self.clusters.flush()
            colours = styles.class_colours(self.crop, list(self.crop.clusters))
            by_layer["clusters"] = styles.point_style(colours, 2)
        blocks = self.blocks or Blocks.whole(coverage, self.crs)
        ground = gpd.GeoDataFrame({"area_m2": [coverage.area]}, geometry=[coverage], crs=self.crs)
        for name, frame in ("photos", photos), ("coverage", ground), ("blocks", blocks.frame):
            geopackage.write_layer(self.path, name, frame, "MultiPolygon")
        geopackage.write_layer(self.path, "survey", info.to_row())
        geopackage.write_layer(self.path, "pictures", self._pictures(*overview))
        styles.write_styles(self.path, by_layer)

    def _block_names(self, xy: np.ndarray) -> np.ndarray:
        if self.blocks is None:
            return np.full(len(xy), WHOLE_SURVEY, object)
        return np.array([*self.blocks.names, None], object)[self.blocks.locate(xy)]

    def _add_clusters(self, clusters: Clusters) -> None:
        names = np.array(sorted(self.crop.clusters, key=self.crop.clusters.__getitem__), object)
        berries = clusters.counts.sum(axis=1)
        size_class = np.searchsorted(sorted(self.crop.clusters.values()), berries, "right") - 1
        fields = {
            "class": names[size_class],
            "block": self._block_names(clusters.xy),
            "berries": berries,
            "ripe": clusters.counts[:, self.classes == "ripe"].sum(axis=1),
        }
        large_enough = size_class >= 0
        self.clusters.add(
            clusters.xy[large_enough], {k: v[large_enough] for k, v in fields.items()}
        )

    def _pictures(self, canvas: Canvas, rgba: np.ndarray) -> pd.DataFrame:
        """What the report shows, kept here so that it needs no photos."""
        overview = np.where(rgba[..., 3:] > 0, rgba[..., :3], np.uint8(UNSEEN_GREY))
        rows = [("overview", "", encode_jpeg(overview, 80), list(canvas.bounds))]
        count = len(self.close_ups)
        for number in np.linspace(0, count - 1, min(count, CLOSE_UPS)).astype(int):
            photo, picture = self.close_ups[number]
            boxes = np.column_stack([picture.boxes.label, picture.boxes.xyxy]).round(1)
            rows.append(("close_up", photo, picture.jpeg, boxes.tolist()))
        return pd.DataFrame(
            [
                (kind, photo, base64.b64encode(jpeg.data).decode(), json.dumps(at))
                for kind, photo, jpeg, at in rows
            ],
            columns=["kind", "photo", "jpeg_base64", "layout"],
        )


class _PointLayer:
    def __init__(self, path: Path, name: str, crs: pyproj.CRS) -> None:
        self.path, self.name, self.crs = path, name, crs
        self.waiting: list[tuple[np.ndarray, dict[str, np.ndarray]]] = []
        self.rows, self.started = 0, False

    def add(self, xy: np.ndarray, fields: dict[str, np.ndarray]) -> None:
        if self.rows >= BATCH_ROWS:
            self.flush()
        self.waiting.append((xy, fields))
        self.rows += len(xy)

    def flush(self) -> None:
        places, parts = zip(*self.waiting, strict=True)
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        frame = gpd.GeoDataFrame(columns, geometry=shapely.points(np.vstack(places)), crs=self.crs)
        texts = {name: "str" for name, values in columns.items() if values.dtype == object}
        geopackage.write_layer(self.path, self.name, frame.astype(texts), "Point", self.started)
        self.waiting, self.rows, self.started = [], 0, True
