"""The one record that is kept for each photo, and the photos that are set aside."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np

from agricount.flight.tags import Tags
from agricount.geometry.shots import Pose
from agricount.runtime.errors import AgricountError, ChangedFileError
from agricount.runtime.files import file_hash


@dataclass(frozen=True, eq=False)
class Photo:
    """A file and its tags. `name` is its path from the flight's folder.

    `digest` is the hash of its bytes. `inspect` reads no pixels, and leaves it empty.
    """

    path: Path
    name: str
    tags: Tags
    digest: str = field(default="", kw_only=True)

    def with_pose(self, pose: Pose) -> "PosedPhoto":
        return PosedPhoto(self.path, self.name, self.tags, pose, digest=self.digest)

    def require_unchanged(self) -> None:
        """Call this after reading the pixels, which must be those that the tags came with."""
        if file_hash(self.path) != self.digest:
            raise ChangedFileError.of(self.path)


@dataclass(frozen=True, eq=False)
class PosedPhoto(Photo):
    """A photo whose camera has been placed on the map."""

    pose: Pose


AnyPhoto = TypeVar("AnyPhoto", bound=Photo)


@dataclass
class Skips:
    """The photos in `folder` that have been set aside: the reason for each, by name."""

    folder: Path
    reasons: dict[str, str] = field(default_factory=dict)
    originals: dict[str, str] = field(default_factory=dict)  # the name of each copy's original

    def apply(
        self, photos: Sequence[AnyPhoto], reasons: Mapping[str, str | None]
    ) -> list[AnyPhoto]:
        """Sets aside each photo whose name has a reason, and returns the rest.

        Raises AgricountError if none is left.
        """
        self.reasons |= {name: reason for name, reason in reasons.items() if reason}
        left = [photo for photo in photos if photo.name not in self.reasons]
        if not left:
            raise AgricountError(f"No photo in {self.folder} can be used. {self._commonest()}")
        return left

    def _commonest(self) -> str:
        examples = {reason: name for name, reason in reversed(self.reasons.items())}
        sentences = []
        for reason, count in Counter(self.reasons.values()).most_common(3):
            others = f" and {count - 1} more" if count > 1 else ""
            sentences.append(f"{examples[reason]}{others}: {reason}.")
        return " ".join(sentences)


def lonlats(photos: Sequence[Photo]) -> np.ndarray:
    """The longitudes and latitudes in the photos' tags, as (2, n)."""
    return np.array([photo.tags.lonlat for photo in photos]).T
