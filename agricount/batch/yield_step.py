"""Runs `yield` on a flight: with its own samples, or else with the farm's latest calibration."""

import logging
from datetime import date
from functools import partial
from pathlib import Path

from agricount.batch.inbox import InboxFlight
from agricount.batch.markers import Marker
from agricount.fields.polygons import polygon_file_hashes
from agricount.labels.points import PATCHES_FILE, POINTS_FILE
from agricount.review.estimate import review_estimate
from agricount.review.folder import folder_for
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import file_hash, file_stamp, fingerprint, with_open_log
from agricount.survey.endings import PLOT_FILES, Ending
from agricount.survey.reading import SurveyFile
from agricount.yields.calibration import Calibration
from agricount.yields.carrying import carry
from agricount.yields.estimate import estimate_yield
from agricount.yields.plot_drawing import NoRoomError
from agricount.yields.table import published_table

log = logging.getLogger(__name__)

STEP = "yield"
WATCHED = Ending.YIELD_TABLE, Ending.REPORT, Ending.CALIBRATION  # a GIS may touch the others
REQUIRED = Ending.YIELD_TABLE, Ending.REPORT, Ending.YIELD_LAYERS, Ending.YIELD_RASTER

Dated = list[tuple[date, Path]]


def update_yield(flight: InboxFlight, samples: Path | None, season: Dated) -> bool:
    """Whether the flight's results are other than at the last run.

    `season` has the calibrations of the farm's flights, as `season_calibrations` gives them.
    """
    survey = SurveyFile.open(flight.survey)
    candidates = [] if samples else _candidates(flight, survey, season)
    key = _inputs_key(flight, samples, candidates)
    marker, outputs = Marker.read(flight.survey, STEP), _outputs_key(flight)
    is_whole = all(flight.survey.with_suffix(ending).exists() for ending in REQUIRED)
    if is_whole and (marker.inputs, marker.outputs) == (key, outputs):
        return False
    is_rewritten = is_whole and marker.outputs not in ("", outputs)
    if is_whole and (is_rewritten or marker.by_hand) and not samples and _is_sampled(flight):
        if is_rewritten:
            log.warning("%s: its yield was calibrated by hand, and is kept.", flight.label)
        Marker(inputs=key, outputs=outputs, by_hand=True).write(flight.survey, STEP)
        return is_rewritten
    if is_rewritten or (is_whole and marker.by_hand):
        log.warning("%s: its yield was rewritten by hand, and is made again.", flight.label)
    _run(flight, samples, _first_that_holds(flight, survey, candidates))
    Marker(inputs=key, outputs=_outputs_key(flight)).write(flight.survey, STEP)
    return True


def season_calibrations(results: Path) -> Dated:
    """The calibration of each of a farm's flights whose report rests on its own samples."""
    dated = []
    for path in sorted(results.glob(f"*/out{Ending.CALIBRATION}")):
        try:
            if is_calibrated(path.with_name("out.gpkg")) and (
                day := Calibration.from_toml(path).day
            ):
                dated.append((day, path))
        except AgricountError as error:
            log.warning("%s", error)
    return dated


def is_calibrated(survey: Path) -> bool:
    table = published_table(survey)
    return table is not None and bool((table["basis"] == "calibrated").any())


def _is_sampled(flight: InboxFlight) -> bool:
    """Whether the published yield rests on samples, and the survey is unchanged since."""
    written = flight.survey.with_suffix(Ending.YIELD_TABLE).stat().st_mtime
    is_current = all(path.stat().st_mtime <= written for path in with_open_log(flight.survey))
    return is_current and is_calibrated(flight.survey)


def _candidates(flight: InboxFlight, survey: SurveyFile, season: Dated) -> list[Path]:
    """The calibrations that might be carried to this flight, the latest first."""
    flown = survey.info.dates
    earlier = [
        (day, path)
        for day, path in season
        if flown and day <= flown[0] and path.parent != flight.survey.parent
    ]
    if named := flight.farm.calibration:
        earlier.append((Calibration.from_toml(named).day or date.min, named))
    return [path for _, path in sorted(earlier, reverse=True)]


def _first_that_holds(
    flight: InboxFlight, survey: SurveyFile, candidates: list[Path]
) -> Path | None:
    """None leaves the yield assumed, unless the farm names a calibration: that is an error."""
    if not candidates:
        return None
    farm, review, refusals = flight.farm, review_estimate(survey), {}
    varieties = set(survey.blocks(farm.blocks, farm.block_field).frame["variety"])
    for path in candidates:
        try:
            carry(path, survey.info, review, varieties)
        except AgricountError as error:
            refusals[path] = error
        else:
            return path
    if farm.calibration:
        raise refusals[farm.calibration]
    log.warning("%s: its yield is assumed. %s", flight.label, refusals[candidates[0]])
    return None


def _run(flight: InboxFlight, samples: Path | None, calibration: Path | None) -> None:
    farm = flight.farm
    run = partial(
        estimate_yield,
        flight.survey,
        blocks=farm.blocks,
        block_field=farm.block_field,
        rows=farm.rows,
        samples=samples,
        calibration=calibration,
        cell=farm.cell,
        fruit_mass=farm.fruit_mass,
        visible_share=None if samples or calibration else farm.visible_share,
        pick_rate=farm.pick_rate,
        units=farm.units,
        language=farm.language,
        farm=farm.farm or flight.path.parent.name,
        note=farm.note,
    )
    has_plots = any(flight.survey.with_suffix(ending).exists() for ending in PLOT_FILES)
    if not farm.plots or samples or has_plots:
        run()
        return
    if not calibration and published_table(flight.survey) is not None:
        run()  # a run for plots alone would spare a report whose samples are gone
    try:
        run(plots=farm.plots)
    except NoRoomError as error:
        log.warning("%s: no plots were drawn. %s", flight.label, error)
        run()


def _inputs_key(flight: InboxFlight, samples: Path | None, calibrations: list[Path]) -> str:
    farm, review = flight.farm, folder_for(flight.survey)
    files = [farm.blocks, farm.rows, samples, review / PATCHES_FILE, review / POINTS_FILE]
    hashes = [path and polygon_file_hashes(path) for path in (*files, *calibrations)]
    return fingerprint(
        farm.model_dump(), hashes, list(map(file_stamp, with_open_log(flight.survey)))
    )


def _outputs_key(flight: InboxFlight) -> str:
    paths = map(flight.survey.with_suffix, WATCHED)
    return fingerprint([file_hash(path) for path in paths if path.is_file()])
