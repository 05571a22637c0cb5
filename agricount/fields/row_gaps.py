"""Finds the gaps in rows: lengths that were seen and have no fruit, where the rest has some."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
from scipy import ndimage, signal

from agricount.fields.rows import Rows

STRAY_SHARE = 0.08  # of a row's usual fruit: a gap may hold this much, as false boxes
THIN_SHARE = 0.125  # where more plants than this begin an empty run, runs also come by chance
FALSE_SHARE = 0.1  # of the gaps in such a thin crop, which chance may account for
END_PLANTS = 0.2  # how much longer a gap must be at the end of the row, or of the part seen
NEIGHBOURS = 5  # rows whose ends show where the planting ends
PLANTED_SHARE = 0.6  # of a row's usual fruit, on a length that is planted
FEWEST_FRUIT = 10


@dataclass(frozen=True)
class _Plants:
    """How the plants stand along a row, as far as their fruit shows it."""

    apart_m: float
    clear_m: float  # between the fruit of two neighbours; below 0 where bushes overlap

    def empty_run_m(self, missing: float) -> float:
        return self.clear_m + missing * self.apart_m


def find_gaps(rows: Rows, row: np.ndarray, along_m: np.ndarray) -> pd.DataFrame:
    """`row`, `from_m` and `to_m` of each gap of about two plants or more.

    `row` and `along_m` place the fruit, as `Rows.locate` gives them.
    """
    fruit = _by_row(len(rows), row, along_m)
    spans = _seen_spans(rows, *headlands_m(rows, row, along_m))
    runs = [
        fruit[number][slice(*np.searchsorted(fruit[number], [from_m, to_m]))]
        for number, from_m, to_m in spans
    ]
    steps = np.concatenate([[], *map(np.diff, runs)])
    gaps = []
    if len(steps) >= FEWEST_FRUIT:
        plants = _plants(runs, steps, rows)
        least_m = _least_gap_m(steps, plants)
        per_m = np.array(list(map(len, fruit))) / rows.seen_m.clip(1e-9)
        usual_per_m = len(steps) / steps.sum()
        half_m = max(plants.clear_m, 0) / 2
        for (number, from_m, to_m), run in zip(spans, runs, strict=True):
            if not per_m[number]:
                continue
            # In a poor row, fruit lies further apart without any plant being missing.
            own_least_m = least_m * max(1, 0.35 * usual_per_m / per_m[number])
            marks = np.concatenate([[from_m - half_m], run, [to_m + half_m]])
            strays = int(STRAY_SHARE * per_m[number] * own_least_m)
            for start, stop in _empty_runs(marks, own_least_m, strays):
                # Rows do not all begin level, so a gap at an end must be a little longer.
                at_an_end = start == marks[0] or stop == marks[-1]
                if not at_an_end or stop - start > own_least_m + END_PLANTS * plants.apart_m:
                    gaps.append((number, start + half_m, stop - half_m))
    table = pd.DataFrame(gaps, columns=["row", "from_m", "to_m"])
    return table.astype({"row": int, "from_m": float, "to_m": float})


def headlands_m(rows: Rows, row: np.ndarray, along_m: np.ndarray) -> np.ndarray:
    """(2, rows): the unplanted length at the start and at the end of each row's line.

    A row that stops short of its neighbours has lost plants there, which is no headland.
    """
    fruit, line_m = _by_row(len(rows), row, along_m), shapely.length(rows.lines)
    per_m = len(row) / max(rows.seen_m.sum(), 1e-9)
    run = max(2, round(0.1 * per_m * rows.spacing_m))  # fruit that show a plant, not a stray box
    margin_m = min(0.5 / per_m, rows.spacing_m) if per_m else 0
    bare_m = np.full((2, len(rows)), np.nan)
    for number, own in enumerate(fruit):
        close = np.flatnonzero((own[run:] - own[: max(len(own) - run, 0)]) * per_m < 2.5 * run)
        if len(close):
            bare_m[:, number] = own[close[0]], line_m[number] - own[close[-1] + run]
    reach = rows.stretches.groupby("row").agg({"from_m": "min", "to_m": "max"})
    first_m, last_m = reach.reindex(range(len(rows))).to_numpy().T
    unseen_m = np.array([first_m, line_m - last_m])
    # An end counts as seen where bare ground shows beyond the last fruit.
    bare_m[~(bare_m > unseen_m + rows.spacing_m) & ~(unseen_m < rows.spacing_m)] = np.nan
    bare_m[unseen_m > 5 * rows.spacing_m] = np.nan
    # At stations few neighbours' ends are seen, and then all that are seen speak for them.
    seen_ends = pd.DataFrame(bare_m.T)
    nearby = seen_ends.rolling(NEIGHBOURS, min_periods=NEIGHBOURS // 2 + 1, center=True)
    usual_m = nearby.median().fillna(seen_ends.median()).to_numpy().T
    ends_m = np.nan_to_num(np.minimum(bare_m, usual_m))
    # A row that reaches past its neighbours with little fruit there has only a stray box.
    for end, number in np.argwhere(bare_m < usual_m):
        from_end_m = line_m[number] - fruit[number] if end else fruit[number]
        own_m, neighbours_m = bare_m[end, number], usual_m[end, number]
        beyond = ((from_end_m >= own_m) & (from_end_m < neighbours_m - margin_m)).sum()
        if beyond < PLANTED_SHARE * per_m * (neighbours_m - own_m):
            ends_m[end, number] = neighbours_m
    return (ends_m - margin_m).clip(0)


def _by_row(count: int, row: np.ndarray, along_m: np.ndarray) -> list[np.ndarray]:
    """Each row's fruit, as sorted metres along it."""
    order = np.argsort(row, kind="stable")
    parts = np.split(along_m[order], np.searchsorted(row[order], np.arange(count)))
    return list(map(np.sort, parts[1:]))


def _seen_spans(
    rows: Rows, start_m: np.ndarray, end_m: np.ndarray
) -> list[tuple[int, float, float]]:
    """The unbroken lengths of planted row that were seen across their whole width."""
    whole = rows.stretches[rows.stretches["whole"]]
    begins = (whole["row"].diff() != 0) | (whole["from_m"] - whole["to_m"].shift() > 1e-3)
    spans = whole.groupby(begins.cumsum()).agg({"row": "first", "from_m": "min", "to_m": "max"})
    row = spans["row"].to_numpy()
    from_m = np.maximum(spans["from_m"], start_m[row])
    to_m = np.minimum(spans["to_m"], (shapely.length(rows.lines) - end_m)[row])
    return [span for span in zip(row, from_m, to_m, strict=True) if span[2] > span[1]]


def _plants(runs: list[np.ndarray], steps: np.ndarray, rows: Rows) -> _Plants:
    step_m, width_m = float(np.median(steps)), rows.width_m
    if step_m > width_m / 4:  # a fruit to a plant
        return _Plants(step_m, step_m)
    apart_m = _bush_spacing_m(runs, width_m, rows.spacing_m) or 0.9 * width_m
    return _Plants(apart_m, apart_m - width_m)


def _bush_spacing_m(runs: list[np.ndarray], width_m: float, spacing_m: float) -> float | None:
    """The period with which fruit thickens and thins along the rows, if it has a clear one."""
    bin_m, bins = width_m / 8, 256
    power, pieces = np.zeros(bins // 2 + 1), 0
    for run in runs:
        counts = np.bincount(((run - run[:1]) / bin_m).astype(int))
        for piece in np.split(counts, range(bins // 2, len(counts), bins // 2)):
            if len(piece) >= 24 and pieces < 2000:
                uneven = (piece - piece.mean()) * signal.windows.tukey(len(piece))
                power, pieces = power + np.abs(np.fft.rfft(uneven, bins)) ** 2, pieces + 1
    periods_m = bins * bin_m / np.arange(len(power)).clip(1)
    usual = ndimage.median_filter(power, 25, mode="nearest")
    clear = (power > (1.3 + 5 / np.sqrt(max(pieces, 1))) * usual) & (periods_m > 0.45 * width_m)
    clear &= periods_m < max(2 * width_m, spacing_m)
    return float(periods_m[np.where(clear, power - usual, 0).argmax()]) if clear.any() else None


def _least_gap_m(steps: np.ndarray, plants: _Plants) -> float:
    """Midway between one missing plant and two, or longer where chance often leaves that bare."""
    one_m, least_m = max(plants.empty_run_m(0.5), plants.apart_m / 2), plants.empty_run_m(1.5)
    least_m = max(least_m, 0.75 * plants.apart_m)
    ones, by_chance = (steps > one_m).sum(), float((steps > least_m).sum())
    if ones < THIN_SHARE * steps.sum() / plants.apart_m:
        return least_m
    decay = min(by_chance / ones, 0.8)
    while by_chance > FALSE_SHARE * max((steps > least_m).sum(), 1):
        least_m, by_chance = least_m + plants.apart_m, by_chance * decay
    return least_m


def _empty_runs(marks: np.ndarray, least_m: float, strays: int) -> list[tuple[float, float]]:
    """The lengths of at least `least_m` between sorted marks that hold no more than `strays`."""
    reach = min(strays + 1, len(marks) - 1)
    firsts = np.flatnonzero(marks[reach:] - marks[:-reach] > least_m)
    groups = np.split(firsts, np.flatnonzero(np.diff(firsts) >= reach) + 1) if len(firsts) else []
    runs = []
    for group in groups:
        # The strays allowed for may be the fringes of the plants on either side.
        own = marks[group[0] : group[-1] + reach + 1]
        wide = np.flatnonzero(np.diff(own) >= min(least_m / reach, np.diff(own).max()))
        runs.append((float(own[wide[0]]), float(own[wide[-1] + 1])))
    return runs
