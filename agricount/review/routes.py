"""What the page may ask of the server."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from flask import Blueprint, Response, abort, request, send_file, send_from_directory
from pydantic import Field

from agricount.imagery.pixels import IMAGE_SUFFIXES
from agricount.review.notes import ClassNames, FruitPx
from agricount.review.session import Edit, Session
from agricount.runtime.errors import AgricountError
from agricount.runtime.progress import Progress
from agricount.runtime.validation import Checked

PAGE = Path(__file__).with_name("page")
# Python asks the system, and Windows may say that a script is plain text.
PAGE_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
MORE_PATCHES = 10


class NewCrop(Checked):
    fruit_px: FruitPx
    classes: ClassNames = Field(min_length=1)


def routes(session: Session) -> Blueprint:
    page, review, improver = Blueprint("review", __name__), session.review, session.improver

    def start(name: str, work: Callable[[Progress], object]) -> dict[str, Any]:
        if not session.tasks.start(name, work):
            raise AgricountError("Wait until the work under way has finished.")
        return {}

    @page.errorhandler(AgricountError)
    def refused(error: Exception) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 409

    @page.errorhandler(OSError)
    def failed(error: Exception) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 503

    @page.get("/")
    @page.get("/page/<name>")
    def own_file(name: str = "index.html") -> Response:
        return send_from_directory(PAGE, name, mimetype=PAGE_TYPES.get(Path(name).suffix))

    @page.get("/patch/<path:image>")
    def picture(image: str) -> Response:
        if image not in {patch.image for patch in review.folder.patches()}:
            abort(404)
        path = (review.folder.path / image).resolve()
        inside = path.is_relative_to(review.folder.path.resolve())
        if not (inside and path.suffix.lower() in IMAGE_SUFFIXES and path.is_file()):
            abort(404)
        return send_file(path)

    @page.get("/state")
    def state() -> dict[str, Any]:
        return session.state()

    @page.get("/estimate")
    def estimate() -> dict[str, Any]:
        summary = review.summary()
        return summary.to_dict() | {"verdict": summary.verdict()}

    @page.post("/edit")
    def edit() -> dict[str, Any]:
        session.apply(Edit.parse(request.get_json(), "The change"))
        return {}

    @page.post("/more")
    def more() -> dict[str, Any]:
        def draw(on_progress: Progress) -> None:
            before = len(review.vouching())
            review.prepare(before + MORE_PATCHES, on_progress)
            if len(review.vouching()) == before:
                raise AgricountError("The patches already cover all the ground.")

        return start("drawing", draw)

    @page.post("/crop")
    def describe_crop() -> dict[str, Any]:
        crop = NewCrop.parse(request.get_json(), "The crop")
        if not improver.needs_size():
            raise AgricountError("The crop has been described already.")
        return start("drawing", lambda _: review.describe_crop(crop.fruit_px, crop.classes))

    @page.post("/improve")
    def improve() -> dict[str, Any]:
        return start("training", improver.improve)

    @page.post("/adopt")
    def adopt() -> dict[str, Any]:
        return start("detecting", lambda _: improver.adopt())

    @page.post("/stop")
    def stop() -> dict[str, Any]:
        session.tasks.stop()
        return {}

    return page
