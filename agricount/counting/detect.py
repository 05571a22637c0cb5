"""`detect`: photos or an orthomosaic in, a GeoPackage and its counts out."""

import contextlib
import logging
import shutil
from os import PathLike
from pathlib import Path

import pandas as pd

from agricount.counting.given_boxes import GivenBoxes
from agricount.counting.job import Job, input_files, is_orthomosaic
from agricount.counting.summary import SurveySummary
from agricount.crops import load_crop
from agricount.detection.engines import DetectorSpec
from agricount.detection.model_file import load_model
from agricount.runtime.csv_files import write_csv
from agricount.runtime.errors import AgricountError
from agricount.runtime.outputs import exclusive, work_folder
from agricount.runtime.store import Store
from agricount.runtime.workers import Workers, start_workers
from agricount.survey import publishing
from agricount.survey.reading import SurveyFile
from agricount.survey.tables import count_table

log = logging.getLogger(__name__)

PathName = str | PathLike[str]


def detect(
    input: PathName,
    crop: PathName | None = None,
    output: PathName = "out.gpkg",
    *,
    model: PathName | None = None,
    boxes: PathName | None = None,
    blocks: PathName | None = None,
    block_field: str | None = None,
    height: float | None = None,
    geo: PathName | None = None,
    gcps: PathName | None = None,
    confidence: float | None = None,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    strict: bool = False,
    overwrite: bool = False,
) -> SurveySummary:
    """Does what `agricount detect` does; the arguments are its options. Raises AgricountError."""
    input, output = Path(input), Path(output)
    crop, model, blocks, geo, gcps = (
        Path(p) if p else None for p in (crop, model, blocks, geo, gcps)
    )
    if output.suffix.lower() != ".gpkg" or output.is_dir():
        raise AgricountError(f"The output must be a file that ends in .gpkg, not {output}.")
    profile, files = load_crop(crop, model)[0], input_files(input)
    with exclusive(output), start_workers(workers, scheduler) as pool:
        source = (
            GivenBoxes.open(Path(boxes), confidence)
            if boxes
            else DetectorSpec(load_model(crop, model), confidence, device, pool.cores_each)
        )
        job = Job(input, files, profile, source, blocks, block_field, height, geo, gcps, strict)
        result = _already_done(job, output) or _run(job, output, pool, overwrite)
        shutil.rmtree(work_folder(output), ignore_errors=True)
    return result


def _run(job: Job, output: Path, pool: Workers, overwrite: bool) -> SurveySummary:
    if is_orthomosaic(job.input):
        from agricount.counting.orthomosaic import survey_orthomosaic as count
    else:
        from agricount.counting.photos import survey_flight as count

    if job.card and not job.card.gsd_mm:
        log.warning("The model was trained without --gsd-mm, so it suits only that flight height.")
    with publishing.drafting(output) as draft:
        with Store.open(work_folder(output) / "done.sqlite") as store:
            count(job, draft, pool, store)
        tables = _tables(SurveyFile.open(draft))
        for ending, table in tables.items():
            write_csv(table, draft.with_suffix(ending))
        kept = publishing.publish(draft, list(tables), output, overwrite)
    result = SurveySummary.of(SurveyFile.open(output), tables[".csv"], up_to_date=False, kept=kept)
    result.warn()
    return result


def _already_done(job: Job, output: Path) -> SurveySummary | None:
    wanted = job.inputs_hash  # taken now, so that a file that changes during the run is noticed
    with contextlib.suppress(AgricountError):
        survey = SurveyFile.open(output)
        if survey.info.inputs_hash == wanted:
            tables = _tables(survey)
            result = SurveySummary.of(survey, tables[".csv"], up_to_date=True)
            if not job.strict or (result.exact and not result.skipped):
                for ending, table in tables.items():
                    if not output.with_suffix(ending).exists():
                        write_csv(table, output.with_suffix(ending))
                return result
    return None


def _tables(survey: SurveyFile) -> dict[str, pd.DataFrame]:
    blocks, clusters = survey.blocks(), list(survey.info.crop_profile.clusters)
    tables = {".csv": count_table(survey, blocks, "detections", survey.info.classes)}
    if clusters:
        tables[".clusters.csv"] = count_table(survey, blocks, "clusters", clusters)
    return tables
