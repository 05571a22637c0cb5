"""Drone photos to fruit on a map, counts per block, and tonnes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from agricount.runtime.errors import AgricountError

if TYPE_CHECKING:
    from agricount.counting.detect import detect
    from agricount.planning.plan import plan
    from agricount.review.review import open_review
    from agricount.yields.estimate import estimate_yield

__version__ = "0.3.0"
__all__ = ["AgricountError", "detect", "estimate_yield", "open_review", "plan"]

_HOMES = {
    "detect": "agricount.counting.detect",
    "estimate_yield": "agricount.yields.estimate",
    "open_review": "agricount.review.review",
    "plan": "agricount.planning.plan",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, which keeps `agricount --help` quick."""
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(_HOMES[name]), name)
