"""Progress bars: on stderr, only on a terminal, and never under `-q`."""

import logging
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    wanted = logging.getLogger("agricount").isEnabledFor(logging.INFO)
    return tqdm(items, label, total, leave=False, disable=None if wanted else True)
