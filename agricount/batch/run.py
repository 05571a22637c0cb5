"""One pass over the inbox."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from agricount.batch.detect_step import update_survey
from agricount.batch.inbox import InboxFlight, flights_of, unmatched_samples, visible_entries
from agricount.batch.settings import BatchSettings
from agricount.batch.yield_step import Dated, is_calibrated, season_calibrations, update_yield
from agricount.reports.season import write_season
from agricount.runtime.errors import AgricountError
from agricount.runtime.language import speaking
from agricount.runtime.outputs import exclusive

log = logging.getLogger(__name__)


@dataclass
class Outcome:
    """Each list has labels such as FARM/FLIGHT."""

    done: list[str] = field(default_factory=list)
    waiting: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)

    @contextmanager
    def attempt(self, label: str) -> Iterator[None]:
        """Reports a failure in its block and goes on, so that the other flights get their turn."""
        try:
            yield
        except Exception as error:
            is_expected = isinstance(error, AgricountError | OSError)
            log.error("%s: %s", label, error if is_expected else repr(error))
            self.failed.append(label)


def run_batch(plan: BatchSettings) -> Outcome:
    """A flight that fails is reported, and the rest still run."""
    outcome = Outcome()
    with exclusive(plan.results / "batch"):
        for entry in visible_entries(plan.inbox):
            if entry.is_dir() and entry.name not in plan.farms:
                log.error("%s is not one of the farms: %s.", entry, ", ".join(plan.farms))
                outcome.failed.append(entry.name)
        for name in plan.farms:
            with outcome.attempt(name):
                _run_farm(plan, name, outcome)
    return outcome


def _run_farm(plan: BatchSettings, name: str, outcome: Outcome) -> None:
    flights, results = flights_of(plan, name), plan.results / name
    known = [*(flight.path for flight in flights), *visible_entries(results)]
    for path in unmatched_samples(plan.farms[name], known):
        log.warning("%s is named after none of the flights of %s, so it is not used.", path, name)

    # Flights that have, or had, samples of their own go first, since the rest carry from them.
    sampled: list[tuple[InboxFlight, Path | None]] = []
    unsampled: list[InboxFlight] = []
    for flight in flights:
        with outcome.attempt(flight.label):
            if flight.is_arriving(plan.settle_minutes):
                outcome.waiting.append(flight.label)
            elif (samples := flight.samples()) or is_calibrated(flight.survey):
                sampled.append((flight, samples))
            else:
                unsampled.append(flight)
    for flight, samples in sampled:
        _update(plan, flight, samples, [] if samples else season_calibrations(results), outcome)
    season = season_calibrations(results)
    for flight in unsampled:
        _update(plan, flight, None, season, outcome)
    farm, current = plan.farms[name], {flight.survey.parent.name for flight in flights}
    with speaking(farm.language):
        damaged = write_season(
            results, farm=farm.farm or name, note=farm.note or "", units=farm.units, current=current
        )
    outcome.failed += [f"{name}/{path.parent.name}" for path in damaged]


def _update(
    plan: BatchSettings, flight: InboxFlight, samples: Path | None, season: Dated, outcome: Outcome
) -> None:
    with outcome.attempt(flight.label):
        is_counted = update_survey(plan, flight)
        if update_yield(flight, samples, season) or is_counted:
            outcome.done.append(flight.label)
