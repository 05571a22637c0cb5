import numpy as np
import pytest

from pipelines.generated_flight import GeneratedFlight, lines


@pytest.mark.parametrize(
    ("stations", "tilt_deg", "slope"),
    [
        (lines(2, 20), (15, 0), (0, 0)),
        (lines(1, 6), (-20, 0), (0, 0)),
        (lines(1, 6), (0, 15), (0, 0)),
        (lines(2, 5), (0, 0), (0.12, 0.05)),  # a slope is no tilt
    ],
)
def test_the_map_lands_true_with_no_angles_in_the_tags(stations, tilt_deg, slope):
    flight = GeneratedFlight(stations, rtk=True, slope=slope, untagged_tilt_deg=tilt_deg)
    poses = flight.register()
    assert np.hypot(*flight.map_errors_m(poses).T).mean() < 0.2
    assert abs(flight.scale_errors(poses).mean()) < 0.02
