"""A review while it is being served: what the page shows of it, and the page's changes to it."""

import logging
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field, StringConstraints

from agricount.labels.labelled import UNSURE_CLASS
from agricount.review.folder import Mark
from agricount.review.improve import Improver
from agricount.review.review import Review
from agricount.review.tasks import Tasks
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import fingerprint
from agricount.runtime.progress import Progress
from agricount.runtime.validation import Checked

log = logging.getLogger(__name__)


class Edit(Checked):
    """One change to a patch. `shown` is what the page showed before it."""

    id: Annotated[str, StringConstraints(max_length=64)]
    image: str
    shown: list[Mark] | None = None
    add: list[Mark] = Field(default_factory=list)
    remove: list[Mark] = Field(default_factory=list)
    checked: bool | None = None


@dataclass
class Session:
    """`wanted` is the number of patches to draw up to, until they have been drawn."""

    review: Review
    improver: Improver
    wanted: int | None = None
    tasks: Tasks = field(default_factory=Tasks)
    applied: set[str] = field(default_factory=set)  # edits that two tabs might both send

    def begin(self, patches: int | None = None) -> None:
        """Gets the first patch ready, so that a fault ends the command, and then the others."""
        self.wanted = self.review.patches_wanted(patches)
        self.review.prepare(1)
        self.prepare()

    def end(self) -> None:
        if self.tasks.status()["name"] == "detecting":
            log.info("Waiting for the detection. Ctrl+C again leaves the survey as it was.")
        self.tasks.stop()
        self.tasks.wait()

    def prepare(self) -> bool:
        return self.tasks.start("drawing", self._prepare)

    def _prepare(self, on_progress: Progress) -> None:
        try:
            self.review.prepare(self.wanted, on_progress)
        finally:
            self.wanted = None

    def classes(self) -> list[str]:
        """The model's classes, then any others that the points have, then `unsure`."""
        spellings: dict[str, str] = {}
        for name in (*self.review.ground.classes, *self.review.folder.points()["class"].unique()):
            spellings.setdefault(name.casefold(), name)
        spellings.pop(UNSURE_CLASS, None)
        return [*spellings.values(), UNSURE_CLASS]

    def state(self) -> dict[str, Any]:
        """All that the page shows, except the estimate, which can take longer."""
        review, folder = self.review, self.review.folder
        if review.is_stale():
            self.prepare()
        task = self.tasks.status()  # first, so that "done" is never sent with the files of before
        patches, marks = review.patches(), folder.marks()
        rows = [
            {
                "image": patch.image,
                "photo": patch.photo,
                "block": patch.block,
                "size": [patch.width, patch.height],
                "fruit_px": patch.side_px,
                "checked": patch.checked,
                "marks": marks.get(patch.image, []),
            }
            for patch in patches
        ]
        checked = [row for row in rows if row["checked"]]
        return {
            "id": fingerprint(folder.path.resolve(), patches[:1] and patches[0].drawn_from),
            "name": review.input.resolve().name,
            "is_survey": review.is_survey,
            "has_detector": review.is_survey or review.ground.card is not None,
            "needs_size": self.improver.needs_size(),
            "classes": self.classes(),
            "patches": rows,
            "coming": max((self.wanted or 0) - len(review.vouching()), 0),
            "estimate_key": fingerprint(review.ground.state, checked),
            "task": task,
            "improve": self.improver.status(),
        }

    def apply(self, edit: Edit) -> None:
        folder, classes = self.review.folder, {name.casefold() for name in self.classes()}
        with folder.locked():
            if edit.id in self.applied:
                return
            patch = folder.patch(edit.image)
            as_shown = edit.shown is not None and edit.image in folder.untouched()
            shown = edit.shown if as_shown and edit.shown else []
            for mark in (*edit.add, *shown):
                if not patch.shows(mark.x, mark.y) or mark.name.casefold() not in classes:
                    raise AgricountError(f"That point is off {edit.image}, or of no known class.")
            # A person vouches for the dots that they saw, even if detecting again has moved them.
            if as_shown and set(shown) != set(folder.marks().get(edit.image, [])):
                folder.propose({edit.image: shown})
            folder.edit(edit.image, edit.add, edit.remove, edit.checked)
            self.applied.add(edit.id)
