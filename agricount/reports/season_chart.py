"""Lays out a small chart of figures and their ranges over the days of a season."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

import numpy as np
from babel.dates import format_skeleton

from agricount.reports.ticks import round_ticks
from agricount.runtime.language import current_locale, local_number

WIDTH, HEIGHT = 330, 130  # SVG units, inside the axes
MARGIN = 15
DAY_LABELS = 4


def season_chart(
    days: Sequence[date], series: Sequence[np.ndarray], span: tuple[date, date]
) -> dict[str, Any] | None:
    """Each series is (days, 3): a value, its low end and its high end. None if all are NaN."""
    if not np.isfinite(series).any():
        return None
    first, length = span[0], (span[1] - span[0]).days
    ticks = round_ticks(0, np.nanmax(series), 4)

    def x_of(day: date) -> float:
        share = (day - first).days / length if length else 0.5
        return round(MARGIN + share * (WIDTH - 2 * MARGIN), 1)

    def y_of(values: Any) -> Any:
        return (HEIGHT * (1 - np.asarray(values) / ticks[-1])).round(1).tolist()

    labelled = {first + timedelta(round(n)) for n in np.linspace(0, length, DAY_LABELS)}
    if len(set(days)) <= DAY_LABELS and (np.diff(sorted(map(x_of, set(days)))) > 70).all():
        labelled = set(days)
    skeleton = "MMMd" if length < 330 else "yMMM"
    return {
        "size": (WIDTH, HEIGHT),
        "y_ticks": [(local_number(tick, ",g"), y_of(tick)) for tick in ticks],
        "x_ticks": [
            (format_skeleton(skeleton, day, locale=current_locale()), x_of(day))
            for day in sorted(labelled)
        ],
        "series": [
            [
                (x_of(day), *y)
                for day, y in zip(days, y_of(own), strict=True)
                if np.isfinite(y).all()
            ]
            for own in series
        ],
    }
