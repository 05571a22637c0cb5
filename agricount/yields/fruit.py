"""A survey's detections as its file holds them now, edits included."""

from dataclasses import dataclass

import numpy as np

from agricount.fields.polygons import points_inside
from agricount.survey.reading import SurveyFile


@dataclass(frozen=True)
class Fruit:
    """`xy` is (n, 2) on the survey's map, and `labels` gives each one's index in `classes`."""

    xy: np.ndarray
    labels: np.ndarray
    classes: tuple[str, ...]

    @classmethod
    def of(cls, survey: SurveyFile) -> "Fruit":
        classes = survey.info.classes
        none = np.empty((0, 2)), np.empty(0, int)
        xy, labels = zip(none, *survey.labelled_points("detections", classes), strict=True)
        return cls(np.concatenate(xy), np.concatenate(labels), classes)

    def within(self, polygons: np.ndarray) -> list["Fruit"]:
        """The fruit in each polygon."""
        inside = dict(points_inside(polygons, self.xy))
        members = (inside.get(number, np.empty(0, int)) for number in range(len(polygons)))
        return [Fruit(self.xy[own], self.labels[own], self.classes) for own in members]

    @property
    def counts(self) -> np.ndarray:
        """Of each class."""
        return np.bincount(self.labels, minlength=len(self.classes))
