"""The picture of the whole survey that its GeoPackage holds."""

import base64
import json
from dataclasses import dataclass

import numpy as np
import simplejpeg

from agricount.geometry.orthophoto import Canvas
from agricount.survey.reading import SurveyFile


@dataclass(frozen=True)
class Overview:
    """A north-up JPEG, and its west, south, east and north edges on the map."""

    jpeg_base64: str
    bounds: tuple[float, float, float, float]

    @classmethod
    def of(cls, survey: SurveyFile) -> "Overview | None":
        """None if the user has deleted it."""
        if not survey.has_layer("pictures"):
            return None
        found = survey.layer("pictures", where="kind = 'overview'")
        if not len(found):
            return None
        return cls(found["jpeg_base64"].iloc[0], tuple(json.loads(found["layout"].iloc[0])))

    def decoded(self) -> tuple[np.ndarray, Canvas]:
        """Its RGB pixels, and where they lie."""
        rgb = simplejpeg.decode_jpeg(base64.b64decode(self.jpeg_base64))
        height, width = rgb.shape[:2]
        west, _, east, north = self.bounds
        return rgb, Canvas(west, north, (east - west) / width, (width, height))
