import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agricount.reports.figures import Figures
from agricount.reports.ticks import round_ticks
from agricount.reports.wording import Units

UNITS = Units.choose("metric", 0.5, 1)


def table_of(ripe_kg, green_kg):
    """Blocks with those weights, and their total."""
    ripe, green = (np.append(kg, sum(kg)) / 1000 for kg in (ripe_kg, green_kg))
    weights = {"yield": ripe + green, "ripe": ripe, "green": green, "ready": ripe}
    ends = {"_t": 1, "_low_t": 0.8, "_high_t": 1.3}
    return pd.DataFrame({n + end: t * k for n, t in weights.items() for end, k in ends.items()})


def kg(amount):
    return 0 if amount.value[0] == "<" else float(amount.value.split()[0].replace(",", ""))


def test_a_total_is_the_sum_of_the_figures_shown():
    figures = Figures.of(table_of([20.16, 20.27], [23, 23]), UNITS)
    assert [amount.value for amount in figures.crop] == ["43.1 kg", "43.3 kg", "86.4 kg"]
    assert (figures.ready_name, str(figures.ready[-1])) == ("Ripe", "40.4 kg (32.3 to 52.6)")


@given(st.lists(st.tuples(st.floats(0.01, 900), st.floats(0.01, 900)), min_size=1, max_size=9))
def test_blocks_and_classes_always_add_up(blocks):
    figures = Figures.of(table_of(*map(list, zip(*blocks, strict=True))), UNITS)
    for *parts, total in figures.crop, figures.ready, [*figures.classes.values(), figures.crop[-1]]:
        assert sum(map(kg, parts)) == pytest.approx(kg(total))
    assert figures.classes["ripe"].value == figures.ready[-1].value


def test_a_small_block_does_not_read_as_empty():
    figures = Figures.of(table_of([300, 400, 0.01, 0], [0] * 4), UNITS)
    assert [amount.value for amount in figures.crop[2:4]] == ["<1 kg", "0 kg"]
    assert not figures.ready_name  # it would repeat the whole crop


@given(st.floats(0, 1), st.floats(1e-4, 1e7))
def test_ticks_are_few_and_cover_their_range(share, high):
    ticks = round_ticks(0.7 * share * high, high, 5)
    assert 2 <= len(ticks) <= 6
    assert ticks[0] <= (0.7 * share + 1e-6) * high and ticks[-1] >= high * (1 - 1e-6)
