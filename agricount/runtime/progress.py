"""Progress bars: on stderr, only on a terminal, and never under `-q`."""

import logging
from collections.abc import Callable, Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
Progress = Callable[[float], None]  # is told the share that is done, and may raise to stop the work


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    wanted = logging.getLogger("agricount").isEnabledFor(logging.INFO)
    return tqdm(items, label, total, leave=False, disable=None if wanted else True)
