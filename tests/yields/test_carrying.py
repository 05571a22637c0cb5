"""A calibration that is carried to another flight."""

import numpy as np
import pytest

import agricount
from agricount.review.estimator import Tally, estimate_from
from agricount.runtime.errors import AgricountError
from agricount.survey.reading import SurveyFile
from agricount.yields import assessment
from agricount.yields.carrying import carry
from tests.review.reviewer import review_truthfully
from tests.yields.surveys import holds


def later(picked, date="2026-07-11", **options):
    return picked.but(path=picked.path.with_name("later.gpkg"), date=date).write(**options)


def carried(picked, survey):
    return carry(picked.beside(".calibration.toml"), SurveyFile.open(survey.path).info, None, {""})


def test_it_states_its_date_and_widens_with_age(picked):
    saved = picked.beside(".calibration.toml")
    week, month = (
        later(picked, day).estimate(calibration=saved).total for day in ("2026-07-11", "2026-08-03")
    )
    assert week.basis == "carried" and "flight of 2026-07-04, 7 days" in week.assumptions
    assert month.yield_t == week.yield_t and holds(week, picked.true_t())
    assert month.yield_high_t > 1.1 * week.yield_high_t


def test_an_unknown_age_counts_as_the_greatest(picked):
    undated, oldest = (carried(picked, later(picked, day))[1] for day in ("", "2026-11-01"))
    assert undated.sigma == oldest.sigma and "unknown" in undated.note


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"date": "2027-07-04"}, "one season to another"),
        ({"model_sha256": "second"}, "another model"),
        ({"settings": {"confidence": 0.3}}, "another confidence"),
    ],
)
def test_what_is_not_carried(picked, changes, cause):
    with pytest.raises(AgricountError, match=cause):
        carried(picked, later(picked, **changes))


def test_a_review_reaches_the_summary_the_report_and_the_calibration(surveyed):
    review_truthfully(surveyed, patches=8)
    samples = surveyed.folder / "samples.csv"
    samples.write_text("detected,picked\n" + "".join(f"{n}0,{n}{n}0\n" for n in range(1, 7)))
    result = agricount.estimate_yield(surveyed.output, samples=samples)
    assert result.ratios[0].review_factor == pytest.approx(1, abs=0.05)
    for text in str(result), (surveyed.folder / "out.html").read_text("utf-8"):
        assert "of the fruit that a person sees" in text


def test_reviews_carry_it_across_a_change_of_model(picked, monkeypatch):
    def reviewed(recall):
        tallies = [
            Tally(
                {"ripe": n, "unripe": n},
                {"ripe": recall * n, "unripe": recall * n},
                2 * recall * n,
                0,
            )
            for n in range(10, 40)
        ]
        found = estimate_from(tallies, np.full(30, 0.01), {"ripe": 1000, "unripe": 1000})
        monkeypatch.setattr(assessment, "review_estimate", lambda survey: found)

    shows, saved = picked.flown.field.shows, picked.beside(".calibration.toml")
    worse = later(picked, detected=shows & (np.arange(len(shows)) % 2 == 0), model_sha256="second")
    reviewed(0.45)
    with pytest.raises(AgricountError, match="`review` both flights"):
        worse.estimate(calibration=saved)
    reviewed(0.9)
    sampled = picked.estimate(samples=picked.beside(".plots.csv")).total
    reviewed(0.45)
    total = worse.estimate(calibration=saved).total
    assert total.yield_t == pytest.approx(sampled.yield_t, rel=0.03)
    assert "reviews of both flights" in total.assumptions
