"""Tells the totals and averages that people put in a sheet from the samples round them."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from agricount.runtime.sheets import Row

TOTAL = re.compile(r"((grand|sub)[ -]?)?(totals?|sum|suma):?", re.IGNORECASE)
MEAN = re.compile(r"(mean|average|avg|media|promedio):?", re.IGNORECASE)
NAMING_COLUMNS = "plot", "block"
STRICT_COLUMNS = "detected", "date", "class"  # in which such words are out of place too
FEWEST_IN_UNLABELLED_TOTAL = 5


def without_summaries(rows: Sequence[Row], measured: Sequence[str]) -> list[Row]:
    """The rows that are samples. `measured` names the columns of weights and counts.

    A word such as "average" marks a summary where a name or a number should be. In any other
    column, such as one for vigour, the line's numbers must bear it out.
    """
    uses = Counter(cell for row in rows for cell in row.cells.items())
    samples: list[Row] = []
    total, subtotal, filled = np.zeros(len(measured)), np.zeros(len(measured)), 0
    for row in rows:
        totals, means = ([c for c in row.cells.items() if w.fullmatch(c[1])] for w in (TOTAL, MEAN))
        is_unnamed = not any(map(row.cells.get, NAMING_COLUMNS))
        expected = []
        if totals or (is_unnamed and filled >= FEWEST_IN_UNLABELLED_TOTAL):
            expected += [total, subtotal]
        if filled and any(uses[cell] == 1 for cell in means):
            expected.append(total / filled)
        values = np.array([_loose_number(row.cells[column]) for column in measured])
        misplaced = dict(totals + means).keys() & {*NAMING_COLUMNS, *measured, *STRICT_COLUMNS}
        if misplaced or any(_is_rounded(values, exact) for exact in expected):
            subtotal = np.zeros(len(measured))
        else:
            samples.append(row)
            total, subtotal = total + values, subtotal + values
            filled += int(values.any())
    return samples


def _is_rounded(values: np.ndarray, exact: np.ndarray) -> bool:
    given = values > 0
    return bool(given.any() and np.allclose(values[given], exact[given], rtol=0.005, atol=0.005))


def _loose_number(text: str) -> float:
    """Good enough to recognise a total by. Anything else is 0."""
    return float(text.replace(",", ".")) if re.fullmatch(r"\d{1,12}([.,]\d+)?", text) else 0
