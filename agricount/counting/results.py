"""Turns a count into the files that a user sees, and keeps a person's edits to them."""

import logging
from pathlib import Path
from typing import Any

from agricount import __version__
from agricount.counting.request import Request, storable_path
from agricount.counting.summary import SurveySummary, problems_of
from agricount.fields.blocks import Blocks
from agricount.runtime.errors import AgricountError
from agricount.survey import derived, publishing
from agricount.survey.derived import Contents
from agricount.survey.endings import Ending
from agricount.survey.reading import SurveyFile
from agricount.survey.schema import SurveyInfo
from agricount.survey.writing import Surveyed

log = logging.getLogger(__name__)


def publish(
    request: Request, surveyed: Surveyed, draft: Path, output: Path, overwrite: bool
) -> SurveySummary:
    """Puts a new count in place. An earlier one with edits is kept even under `overwrite`."""
    model = request.source.model
    info = SurveyInfo(
        version=__version__,
        model_sha256=model.sha256 if model else "",
        model_card=model.card if model else None,
        classes=request.source.classes,
        inputs_hash=request.key,
        photos_hash=request.imagery.pixels_hash,
        capture_dates=",".join(map(str, sorted(surveyed.dates))),
        scale_sigma=surveyed.scale_sigma,
        position_sigma_m=surveyed.position_sigma_m,
        residual_px=surveyed.residual_px,
        unverified_share=surveyed.unverified_share,
        **_changeable_fields(request, surveyed.blocks),
    )
    contents = Contents.of(SurveyFile(draft, info), surveyed.blocks)
    tables = contents.tables(derived.complete_new(draft, contents))

    earlier = _opened(output)
    edited = earlier is not None and derived.was_edited(earlier)
    same_flight = earlier is not None and earlier.info.capture_dates == info.capture_dates
    kept = publishing.publish_new(draft, tables, output, edited or not overwrite, same_flight)
    if kept and edited:
        log.warning(
            "The photos, the model or the settings changed, so %s was counted again. Any edits "
            "that you made to it are not in the new count; they are kept in %s.",
            output,
            kept,
        )
    elif kept:
        log.info("The earlier %s is kept as %s.", output.name, kept.name)
    return SurveySummary.of(SurveyFile(output, contents.info), contents, kept=kept)


def refresh(request: Request, output: Path, draft: Path, overwrite: bool) -> SurveySummary | None:
    """Brings the rest of `output` up to date with its own detections, edits included.

    None if it does not hold this request's detections, which must then be counted.
    """
    earlier = _opened(output)
    if earlier is None or earlier.info.inputs_hash != request.key:
        return None
    given = request.blocks.read(earlier.crs, earlier.coverage)
    given = request.blocks.or_whole(given, earlier.coverage, earlier.crs)
    info = earlier.info.model_copy(update=_changeable_fields(request, given))
    new_blocks = info.blocks_hash != earlier.info.blocks_hash
    try:
        stored = earlier.blocks()
        contents = Contents.of(SurveyFile(output, info), given if new_blocks else stored)
    except AgricountError as error:
        if overwrite:
            return None
        raise AgricountError(
            f"{error} Mend the file, or give --overwrite to count anew."
        ) from error
    request.enforce_strict(problems_of(earlier.photos))

    kept = None
    if not _outdated(earlier.info, contents.info):
        publishing.publish_tables(contents.tables(earlier), output)
    else:
        redrawn = derived.blocks_hash(stored) != earlier.info.blocks_hash
        kept = _revise(earlier, contents, draft, keep_earlier=new_blocks and redrawn)
    return SurveySummary.of(SurveyFile(output, contents.info), contents, True, kept)


def _outdated(stored: SurveyInfo, wanted: SurveyInfo) -> bool:
    """Whether the file must be rewritten. A copy of its inputs elsewhere is no reason."""
    if Path(stored.input).exists():
        paths = {"input": stored.input, "settings": stored.settings, "model": stored.model}
        wanted = wanted.model_copy(update=paths)
    return stored != wanted


def _revise(
    earlier: SurveyFile, contents: Contents, draft: Path, keep_earlier: bool
) -> Path | None:
    output = earlier.path
    tables = contents.tables(derived.revise(earlier, draft, contents))
    try:
        kept = publishing.publish_revised(draft, tables, output, keep_earlier)
    except publishing.OpenElsewhereError:
        before, after = earlier.info, contents.info
        if (before.crop_profile, before.blocks_hash) != (after.crop_profile, after.blocks_hash):
            raise
        publishing.publish_tables(tables, output)
        log.warning(
            "%s is open in another program. The counts follow your edits, but its clusters and "
            "block names will do so only when you close it and run this again.",
            output,
        )
        return None
    if kept:
        log.warning("The blocks that you redrew in %s are replaced, and kept in %s.", output, kept)
    if output.with_suffix(Ending.YIELD_TABLE).exists():
        log.info(
            "%s has changed. Run `agricount yield` again to bring its tonnes up to date.", output
        )
    return kept


def _changeable_fields(request: Request, blocks: Blocks) -> dict[str, Any]:
    """The fields of the `survey` row that can change while the detections stay."""
    model = request.source.model
    return {
        "crop_profile": request.crop,
        "model": model.path.stem if model else "boxes from another detector",
        "settings": request.settings,
        "input": storable_path(request.imagery.path),
        "blocks_hash": derived.blocks_hash(blocks),
    }


def _opened(output: Path) -> SurveyFile | None:
    try:
        return SurveyFile.open(output)
    except AgricountError:
        return None
