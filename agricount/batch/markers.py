"""Small hidden files beside a flight's results, which say what those were made from."""

import contextlib
from pathlib import Path

from agricount.runtime.errors import AgricountError
from agricount.runtime.outputs import whole_file
from agricount.runtime.validation import Checked


class Marker(Checked):
    """Fingerprints of a step's inputs, and of the outputs as the step left them."""

    inputs: str = ""
    outputs: str = ""
    by_hand: bool = False  # a person made the outputs, and they were let stand

    @classmethod
    def read(cls, survey: Path, step: str) -> "Marker":
        """An empty one if there is none that can be read."""
        with contextlib.suppress(FileNotFoundError, UnicodeDecodeError, AgricountError):
            return cls.parse(marker_path(survey, step).read_text(encoding="utf-8"), survey)
        return cls()

    def write(self, survey: Path, step: str) -> None:
        with whole_file(marker_path(survey, step)) as scratch:
            scratch.write_text(self.model_dump_json(), encoding="utf-8")


def marker_path(survey: Path, step: str) -> Path:
    return survey.with_name(f".{step}.done")
