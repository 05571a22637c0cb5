"""`detect`: photos or an orthomosaic in, a GeoPackage and its counts out."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agricount.counting import results
from agricount.counting.given_boxes import GivenBoxes
from agricount.counting.own_detector import OwnDetector
from agricount.counting.request import BlocksFile, BoxSource, Imagery, Placing, Request
from agricount.counting.summary import SurveySummary
from agricount.crops import load_crop, model_path
from agricount.detection.engines import DetectorSpec
from agricount.detection.model_file import load_model, read_model
from agricount.flight.intake import is_orthomosaic
from agricount.geometry.shots import Canopy
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import PathName
from agricount.runtime.outputs import exclusive, work_folder
from agricount.runtime.store import Store
from agricount.runtime.workers import start_workers
from agricount.survey.publishing import drafting
from agricount.survey.reading import SurveyFile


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
    output = Path(output)
    crop, model, blocks, geo, gcps = (
        Path(p) if p else None for p in (crop, model, blocks, geo, gcps)
    )
    if output.suffix.lower() != ".gpkg" or output.is_dir():
        raise AgricountError(f"The output must be a file that ends in .gpkg, not {output}.")
    for path in Path(input), blocks, geo, gcps:
        if path and not path.exists():
            raise AgricountError(f"{path} does not exist.")
    profile = load_crop(crop, model)[0]
    placing = Placing(Canopy.of(profile), height, geo, gcps)
    source: BoxSource = (
        GivenBoxes.open(Path(boxes), confidence)
        if boxes
        else OwnDetector(DetectorSpec(load_model(crop, model), confidence, device))
    )
    with _working_on(output, workers, scheduler) as store:
        imagery = _open_imagery(Path(input), placing, store)
        request = Request(imagery, source, profile, BlocksFile(blocks, block_field), strict)
        return _survey(request, output, store, overwrite)


def detect_again(survey_path: Path, model: Path, input: Path | None = None) -> SurveySummary:
    """Counts a survey's ground with another model, at that model's own confidence.

    The profile, the blocks and the registration are the survey's. The earlier survey is kept.
    `input` is where the photos or the raster are now, if they have moved.
    """
    survey = SurveyFile.open(survey_path)
    profile = survey.info.crop_profile
    source = OwnDetector(DetectorSpec(read_model(model_path(model))))
    blocks = BlocksFile(survey_path if survey.blocks().drawn else None)
    with _working_on(survey_path) as store:
        imagery = _open_imagery(input or Path(survey.info.input), Placing.of(survey), store)
        return _survey(Request(imagery, source, profile, blocks), survey_path, store)


def _survey(request: Request, output: Path, store: Store, overwrite: bool = False) -> SurveySummary:
    """Counts only if the detections in `output` came from other inputs."""
    with drafting(output) as draft:
        summary = results.refresh(request, output, draft, overwrite)
        if summary is None:
            surveyed = request.imagery.survey(request, draft, store)
            summary = results.publish(request, surveyed, draft, output, overwrite)
            store.drop_unwanted()
    summary.warn()
    return summary


def _open_imagery(input: Path, placing: Placing, store: Store) -> Imagery:
    # Each kind of input has heavy libraries that the other does without.
    if is_orthomosaic(input):
        from agricount.counting.orthomosaic import Orthomosaic

        return Orthomosaic.open(input, placing, store)
    from agricount.counting.photos import Flight

    return Flight.open(input, placing, store)


@contextmanager
def _working_on(
    output: Path, workers: int | None = None, scheduler: str | None = None
) -> Iterator[Store]:
    with (
        exclusive(output),
        start_workers(workers, scheduler) as pool,
        Store.open(work_folder(output) / "done.sqlite", pool) as store,
    ):
        yield store
