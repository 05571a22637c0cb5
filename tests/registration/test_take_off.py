import numpy as np
import pytest

from agricount.registration.map_error import survey_position_sigma_m, survey_scale_sigma
from agricount.registration.take_off import pool_offsets
from pipelines.generated_flight import GeneratedFlight, bursts


@pytest.mark.parametrize("shared_m", [0, 1, -5])
@pytest.mark.parametrize("unevenness_m", [0.1, 0.5, 8])
def test_pooled_offsets_are_nearly_the_best_possible_and_as_sure_as_they_say(
    shared_m, unevenness_m
):
    rng, errors, sigmas, pulls = np.random.default_rng(0), [], [], []
    for _ in range(100):
        true = rng.normal(shared_m, unevenness_m, 15)
        measured = rng.normal(true, 0.5)
        offsets = pool_offsets(measured, np.full(15, 0.5), 0.5)
        pulls.append(offsets.mean_m - measured)
        errors.append(offsets.mean_m - true)
        sigmas.append(offsets.sigma_m)
    assert abs(np.mean(pulls)) < 0.05  # the bias, since the measurements have none
    own_share = unevenness_m**2 / (unevenness_m**2 + 0.5**2)
    best_possible_m = 0.5 * np.sqrt(own_share + (1 - own_share) / 15)  # knowing the unevenness
    assert np.std(errors) < best_possible_m + 0.08
    assert np.mean(abs(np.divide(errors, sigmas)) < 2) > 0.92


def test_each_battery_has_its_own_take_off_point():
    flight = GeneratedFlight(bursts(8, photos=3), take_off_z=np.repeat([1.2, -1.2], 12))
    poses = flight.register()
    assert abs(flight.scale_errors(poses).reshape(2, -1).mean(axis=1)).max() < 0.06
    assert survey_scale_sigma(poses, np.ones(24)) < 0.8 * poses[0].scale_sigma
    assert survey_position_sigma_m(poses, np.ones(24)) == pytest.approx(1.5, abs=0.05)


def test_a_lone_photo_takes_the_offset_of_its_sortie():
    flight = GeneratedFlight(bursts(5)[:21], take_off_z=2.5)
    poses = flight.register()
    assert not poses[-1].matched and abs(flight.scale_errors(poses)[-1]) < 0.08


def test_a_lone_photo_on_a_hillside_has_no_known_height():
    flight = GeneratedFlight(bursts(5)[:21], slope=(0.06, 0))
    *matched, lone = flight.register()
    assert lone is None and abs(flight.scale_errors([*matched, lone])[:-1]).max() < 0.12
