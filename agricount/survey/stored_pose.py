"""A photo's pose as JSON, as the `photos` layer holds it.

This schema is a released format, and stays as it is when the classes in memory change. A field
that is added needs a default, so that older files still load.
"""

from functools import lru_cache
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from agricount.geometry.camera import Camera, Lens
from agricount.geometry.shots import Pose, Relief

Triple = tuple[float, float, float]


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, ser_json_inf_nan="constants")


class _StoredLens(_Stored):
    size: tuple[int, int]
    focal_px: tuple[float, float]
    centre_px: tuple[float, float]
    focal_sigma: float
    brown: Annotated[tuple[float, ...], Field(max_length=5)]
    refinement: Triple


class _StoredCamera(_Stored):
    lens: _StoredLens
    position: Triple
    rotation: tuple[Triple, Triple, Triple]


class _StoredRelief(_Stored):
    ground_z: float
    fruit_z: float
    low_z: float
    high_z: float


class _StoredPose(_Stored):
    camera: _StoredCamera
    relief: _StoredRelief
    scale_sigma: float
    ties: int
    residual_mrad: float
    sway_mrad: float
    group: int
    group_size: int
    own_scale_sigma: float = 0.0
    position_sigma_m: float | None = None


def pose_to_json(pose: Pose) -> str:
    return _StoredPose.model_validate(pose, from_attributes=True).model_dump_json()


def pose_from_json(text: str) -> Pose:
    """Raises ValueError if `text` is no pose."""
    stored = _StoredPose.model_validate_json(text)
    camera = Camera(
        _lens(stored.camera.lens),
        np.array(stored.camera.position),
        np.array(stored.camera.rotation),
    )
    figures = stored.model_dump(exclude={"camera", "relief"})
    return Pose(camera, Relief(**dict(stored.relief)), **figures)


@lru_cache(64)
def _lens(stored: _StoredLens) -> Lens:
    """One object for equal lenses, so that its rim is worked out once."""
    return Lens(**dict(stored))
