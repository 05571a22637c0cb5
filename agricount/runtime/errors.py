"""The errors that a user can act on."""

from pathlib import Path


class AgricountError(Exception):
    """Its message gives the cause and the remedy, and is shown without a traceback."""


class UnusablePhotoError(AgricountError):
    """One photo cannot be used; the rest of the flight still can."""


class ChangedFileError(AgricountError):
    """An input was written to while it was being read."""

    @classmethod
    def of(cls, path: Path) -> "ChangedFileError":
        return cls(
            f"{path} changed while it was being counted. Let any copying finish, and run the same "
            "command again."
        )
