"""Surveys of made-up fields, written without photos, and a picker who works through their plots."""

from dataclasses import dataclass, replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

import agricount
from agricount.crops import load_crop
from agricount.detection.model_file import load_model
from agricount.survey.geopackage import write_layer
from agricount.survey.schema import SurveyInfo
from pipelines.simulated_fields import Flown, grow, whole

CRS, ORIGIN = "EPSG:32632", np.array([676000.0, 5152000.0])
RIPE_G = 2.4  # heavier than the profile assumes


def layer(shapes, **fields):
    return gpd.GeoDataFrame(fields, geometry=shapely.transform(shapes, ORIGIN.__add__), crs=CRS)


@dataclass(frozen=True)
class MadeUp:
    """Each point of the field is one fruit of the class in `names`."""

    path: Path
    flown: Flown
    names: np.ndarray
    date: str = "2026-07-04"
    crop: str = "blueberry"

    @classmethod
    def grown(cls, folder, flown=None, ripe_share=0.4, seed=0):
        rng = np.random.default_rng(seed)
        flown = flown or whole(grow(rng, rows=5, length_m=24, per_m2=60, shown_share=0.25, row_m=3))
        names = np.where(rng.random(len(flown.field.xy)) < ripe_share, "ripe", "unripe")
        return cls(folder / "out.gpkg", flown, names)

    def but(self, **changes):
        return replace(self, **changes)

    def write(self, blocks=None, false_per_megapixel=None, detected=None, **info):
        """`blocks` maps names to bounds, and `detected` marks the fruit that the model finds."""
        field, shift = self.flown.field, np.array(self.flown.shift)
        frames = shapely.transform(self.flown.frames, shift.__add__)
        coverage, xy = shapely.union_all(frames), field.xy + shift
        seen = (field.shows if detected is None else detected) & shapely.contains_xy(
            coverage, *xy.T
        )
        blocks = blocks or {"A": field.outline.bounds}
        card = load_model(self.crop, None).card
        usual = {
            "version": agricount.__version__,
            "crop_profile": load_crop(self.crop)[0],
            "model": self.crop,
            "model_sha256": "first",
            "model_card": card.model_copy(update={"false_per_megapixel": false_per_megapixel}),
            "classes": tuple(load_crop(self.crop)[0].classes),
            "settings": {"confidence": 0.5},
            "input": str(self.path.with_name("photos")),
            "inputs_hash": "abc",
            "capture_dates": self.date,
            "scale_sigma": 0.005,
            "residual_px": 1,
            "unverified_share": 0,
            "position_sigma_m": self.flown.sigma_m,
        }
        photo = {"photo": "a.jpg", "status": "matched", "reason": "", "gsd_mm": 1.0, "pose": None}
        layers = {
            "detections": layer(shapely.points(xy[seen]), **{"class": self.names[seen]}),
            "coverage": layer([coverage]),
            "photos": layer(frames).assign(**photo, taken=f"{self.date}T10:00:00"),
            "blocks": layer([shapely.box(*box) for box in blocks.values()], name=list(blocks)),
            "survey": SurveyInfo(**usual | info).to_row(),
        }
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.unlink(missing_ok=True)
        for name, frame in layers.items():
            write_layer(self.path, name, frame.astype({"pose": str} if name == "photos" else {}))
        return self

    def beside(self, ending):
        return self.path.with_suffix(ending)

    def estimate(self, **options):
        return agricount.estimate_yield(self.path, **options)

    def true_t(self, name=None):
        """At harvest."""
        return (len(self.names) if name is None else (self.names == name).sum()) * RIPE_G / 1e6

    def pick(self):
        """Does as the cards say, fills in the sheet, and returns its path."""
        sheet = pd.read_csv(self.beside(".plots.csv"))
        plots = gpd.read_file(self.beside(".plots.gpkg"), layer="plots").set_index("plot")
        xy = self.flown.field.xy + self.flown.shift + ORIGIN
        held = [self.names[shapely.contains_xy(plots.geometry[n], *xy.T)] for n in sheet["plot"]]
        for column in sheet.filter(regex="_(kg|counted)$"):
            name, unit = column.split("_")
            counts = np.array([(names == name).sum() for names in held])
            sheet[column] = counts if unit == "counted" else (counts * RIPE_G / 1000).round(3)
        sheet.to_csv(self.beside(".plots.csv"), index=False)
        return self.beside(".plots.csv")


def holds(row, true_t, label="yield"):
    return row[f"{label}_low_t"] <= true_t <= row[f"{label}_high_t"]
