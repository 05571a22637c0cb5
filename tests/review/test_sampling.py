"""The draws, against the chances that they state."""

import itertools
from collections import Counter

import numpy as np
import pytest

from agricount.review.ground import is_within
from agricount.review.sampling import Sampler
from agricount.review.survey_ground import FlightGround
from agricount.survey.reading import SurveyFile


def ground_of(flight):
    return FlightGround(SurveyFile.open(flight.output))


def test_weighted_draws_add_up_to_all_the_detections(surveyed):
    """That holds only if every cell can be drawn, as often as its stated chance says."""
    ground = ground_of(surveyed)
    sampler, found = Sampler(ground), surveyed.layer("detections")
    centres = np.column_stack([found.xmin + found.xmax, found.ymin + found.ymax]) / 2
    by_photo = {photo: centres[rows] for photo, rows in found.groupby("photo").indices.items()}
    draws = [draw for seed in range(200) for draw in itertools.islice(sampler.draws(seed), 10)]
    counts = np.array([is_within(by_photo[draw.photo], draw.cell).sum() for draw in draws])
    weights = 1 / np.array([draw.chance for draw in draws])
    assert np.mean(counts * weights) == pytest.approx(len(found), rel=0.05)
    assert 0.05 < np.mean(counts == 0) < 0.25  # bare ground is drawn too, but less often


def test_a_small_block_is_not_passed_over(surveyed):
    surveyed.detect(blocks=surveyed.blocks(large=(-4, -3, 7, 3), small=(-4, 3, 1.3, 6)))
    sampler = Sampler(ground_of(surveyed))
    for seed in range(5):
        draws = itertools.islice(sampler.draws(seed), 30)
        blocks = Counter(sampler.patch(draw, "").block for draw in draws)
        assert blocks["small"] >= 2 and blocks["large"] >= 10


def test_later_draws_carry_on_from_earlier_ones(surveyed):
    sampler = Sampler(ground_of(surveyed))
    at_once = list(itertools.islice(sampler.draws(3), 40))
    earlier = [sampler.patch(draw, "") for draw in at_once[:25]]
    assert list(itertools.islice(sampler.draws(3, earlier), 15)) == at_once[25:]
    assert len({(draw.photo, draw.cell) for draw in at_once}) == 40
