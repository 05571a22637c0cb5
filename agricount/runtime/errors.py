"""The errors that a user can act on."""


class AgricountError(Exception):
    """Its message gives the cause and the remedy, and is shown without a traceback."""


class UnusablePhotoError(AgricountError):
    """One photo cannot be used; the rest of the flight still can."""
