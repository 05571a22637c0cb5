"""The one row of a GeoPackage's `survey` table, which says how the survey was made."""

import json
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any, Self

import pandas as pd

from agricount.crops import Crop
from agricount.detection.model_file import ModelCard
from agricount.runtime.errors import AgricountError
from agricount.runtime.validation import Checked

FORMAT_VERSION = 2
JSON_FIELDS = "crop_profile", "model_card", "classes", "settings"


class SurveyInfo(Checked):
    """Format 1 lacks the fields that have defaults here."""

    format_version: int = FORMAT_VERSION
    version: str
    crop_profile: Crop
    model: str
    model_sha256: str
    model_card: ModelCard | None
    classes: tuple[str, ...]
    settings: dict[str, Any]
    input: str
    inputs_hash: str  # of all that the detections depend on
    capture_dates: str  # ISO dates, with commas between; empty if the input has none
    scale_sigma: float  # of lengths on the map, as a share
    residual_px: float  # the median residual of a tie point
    unverified_share: float  # of the count: from overlapping photos that could not be matched
    position_sigma_m: float | None = None  # of the whole map, east or north; None if unknown
    photos_hash: str = ""  # of the input's pixels alone
    # These tell what a person has edited since.
    detections_hash: str = ""  # as detected
    blocks_hash: str = ""  # as given
    derived_hash: str = ""  # of what the clusters and each detection's block were made from

    @property
    def dates(self) -> list[date]:
        return [date.fromisoformat(day) for day in self.capture_dates.split(",") if day]

    @property
    def date_text(self) -> str:
        return " to ".join(dict.fromkeys(map(str, self.dates[:1] + self.dates[-1:]))) or "unknown"

    def to_row(self) -> pd.DataFrame:
        values = self.model_dump(mode="json")
        values |= {field: json.dumps(values[field], ensure_ascii=False) for field in JSON_FIELDS}
        return pd.DataFrame([values]).astype({"position_sigma_m": float})

    @classmethod
    def from_row(cls, row: Mapping[str, Any], path: Path) -> Self:
        """Columns that a user has added are ignored."""
        if row["format_version"] > FORMAT_VERSION:
            raise AgricountError(f"{path} is from a newer agricount. Upgrade to read it.")
        values = {name: row[name] for name in cls.model_fields if pd.notna(row.get(name))}
        return cls.parse(values | {name: json.loads(row[name]) for name in JSON_FIELDS}, path)
