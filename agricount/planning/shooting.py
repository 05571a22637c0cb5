"""How to photograph a crop with a camera: the height, the spacing, the speed and the shutter."""

import math

import numpy as np

from agricount.crops import Crop
from agricount.detection.model_file import ModelCard
from agricount.geometry.camera import STRAIGHT_DOWN, Camera
from agricount.geometry.shots import Canopy, Pose, Relief
from agricount.planning.drones import Drone
from agricount.runtime.errors import AgricountError
from agricount.runtime.validation import Checked

LEAST_CLEARANCE_M = 3.0  # over the tallest plants: room for the barometer's drift, and downwash
HIGHEST_M = 100.0  # leaves room to travel under the usual legal ceiling
HEIGHT_STEP_M = 0.5
OVERLAP = 0.65  # between one photo and the next, at the height of the fruit
DRIFT_M = 3.0  # how far GPS may put the drone from where it was sent
SHORTEST_LEG_M = 0.7  # DJI's aircraft refuse waypoints under 0.6 m apart
SLOWEST_M_S, FASTEST_M_S = 1.0, 3.0
MAX_BLUR_PX = 1.0
SHUTTERS = 1000, 1250, 1600, 2000, 2500, 3200, 4000, 5000, 6400, 8000  # as in 1/1000 s
SETTLE_S = 2.0  # for the drone to stop swinging, and the lens to focus


class Shooting(Checked):
    """The settings for every photo of a plan. Sizes on the ground are at the fruit's height."""

    height_m: float  # above the ground
    clearance_m: float  # above the tallest plants
    gsd_mm: float
    across_m: float  # the photo's long side, which lies across the heading
    along_m: float
    step_m: float  # from one photo to the next
    speed_m_s: float  # from one photo to the next
    hold_s: float  # at each photo
    shutter: int  # as in 1/1000 s

    @property
    def photo_m2(self) -> float:
        return self.across_m * self.along_m

    def margin_m(self, share_of_photo: float) -> float:
        """How far inside a block the drone stays, clear of the hedges and poles along its edge.

        It is a share of the photo's short side, so that the photos still reach the edge.
        """
        return min(share_of_photo * self.along_m, DRIFT_M)


def choose_shooting(crop: Crop, card: ModelCard, drone: Drone, settle_s: float) -> Shooting:
    """The settings that give the model its own scale, or the nearest that is safe to fly."""
    if not card.gsd_mm:
        raise AgricountError(
            "The model does not know its scale, so no height can be chosen. Train it with --gsd-mm."
        )
    relief = Relief.assumed(0, Canopy.of(crop))
    best_m = min(relief.fruit_z + card.gsd_mm / 1000 * drone.focal_px, HIGHEST_M)
    safe_m = max(best_m, relief.high_z + LEAST_CLEARANCE_M)
    height_m = math.ceil(safe_m / HEIGHT_STEP_M) * HEIGHT_STEP_M
    camera = Camera(drone.lens, np.array([0, 0, height_m]), STRAIGHT_DOWN)
    gsd_m = Pose(camera, relief, scale_sigma=0).gsd_mm / 1000
    if fault := card.too_coarse(gsd_m * 1000):
        raise AgricountError(
            f"From the lowest safe height, {height_m:g} m, the photos of {drone.name} are {fault}. "
            "Use the camera's largest photo size, or a longer lens."
        )
    across_m, along_m = (side * gsd_m for side in drone.pixels)
    step_m = max((1 - OVERLAP) * along_m, SHORTEST_LEG_M)
    if step_m > along_m / 2:
        raise AgricountError(
            f"A photo from {drone.name} would show only {across_m:.1f} x {along_m:.1f} m, too "
            "little to overlap the next. Use a camera with more pixels."
        )
    # The drone stops for each photo, but the shutter is quick enough even if it has not.
    sharp_m_s = MAX_BLUR_PX * gsd_m * SHUTTERS[0]
    speed_m_s = max(min(step_m / drone.interval_s, sharp_m_s, FASTEST_M_S), SLOWEST_M_S)
    speed_m_s = math.floor(speed_m_s * 10) / 10
    sharp_shutters = [shutter for shutter in SHUTTERS if speed_m_s / shutter <= MAX_BLUR_PX * gsd_m]
    return Shooting(
        height_m=height_m,
        clearance_m=height_m - relief.high_z,
        gsd_mm=gsd_m * 1000,
        across_m=across_m,
        along_m=along_m,
        step_m=step_m,
        speed_m_s=speed_m_s,
        hold_s=max(settle_s, math.ceil(drone.interval_s - SHORTEST_LEG_M / speed_m_s)),
        shutter=min(sharp_shutters, default=SHUTTERS[-1]),
    )
