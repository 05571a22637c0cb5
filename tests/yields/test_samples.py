"""Sheets as people fill them in, and what is refused."""

import numpy as np
import pandas as pd
import pytest

from agricount.fields.blocks import Blocks
from agricount.runtime.errors import AgricountError
from agricount.survey.reading import SurveyFile
from agricount.yields.fruit import Fruit
from agricount.yields.samples import Samples
from tests.yields.surveys import RIPE_G, holds

PAIRS = [(100, 0.52), (240, 1.1), (310, 1.7), (80, 0.35), (150, 0.83), (120, 0.5)]


@pytest.fixture(scope="module")
def read(_picked, tmp_path_factory):
    """Reads a table, or a text, as the samples of the picked field."""
    survey, folder = SurveyFile.open(_picked.path), tmp_path_factory.mktemp("sheets")
    fruit, blocks = Fruit.of(survey), Blocks.whole(survey.coverage, survey.crs)

    def read(sheet, name="samples.csv"):
        if isinstance(sheet, str):
            (folder / name).write_text(sheet, encoding="utf-8")
        else:
            save = sheet.to_excel if name.endswith("xlsx") else sheet.to_csv
            save(folder / name, index=False)
        return Samples.read(folder / name, survey, fruit, blocks, [])

    return read


@pytest.fixture
def sheet(_picked):
    return pd.read_csv(_picked.beside(".plots.csv"))


def ratios(samples):
    return {(*fit.ratio.classes, fit.ratio.unit): fit.ratio.ratio for fit in samples.fits}


def lines(header, line, pairs=PAIRS, last=""):
    return "\n".join([header, *(line.format(*pair) for pair in pairs), last])


def changed(sheet, line, **cells):
    sheet = sheet.astype(object)
    sheet.loc[line - 2, list(cells)] = list(cells.values())
    return sheet


def test_ripe_fruit_is_weighed_and_green_fruit_counted(read, sheet):
    ripe, unripe = (fit.ratio for fit in read(sheet).fits)
    assert (ripe.classes, ripe.unit, unripe.unit) == (("ripe",), "kg", "fruit")
    assert ripe.fruit_g == pytest.approx(RIPE_G, rel=0.002)
    assert (1000 * ripe.ratio / RIPE_G, unripe.ratio) == pytest.approx((4, 4), rel=0.15)


@pytest.mark.parametrize(
    ("column", "per_kg"),
    [("ripe_g", 1000), ("ripe_lb", 2.204623), ("Ripe (oz)", 35.27396), ("RIPE KG", 1)],
)
def test_other_units(read, sheet, column, per_kg):
    other = sheet.assign(ripe_kg=sheet.ripe_kg * per_kg).rename(columns={"ripe_kg": column})
    assert ratios(read(other)) == pytest.approx(ratios(read(sheet)), rel=1e-5)


def test_a_workbook(read, sheet):
    dated = sheet.assign(date=pd.Timestamp("2026-07-05"))
    assert ratios(read(dated, "samples.xlsx")) == ratios(read(sheet))
    with pytest.raises(AgricountError, match="cannot be read as an"):
        read("plot,kg\n", "text.xlsx")


def test_a_sheet_as_a_spreadsheet_saves_it(read):
    pairs = [(x, str(kg).replace(".", ",")) for x, kg in PAIRS]
    header = "\ufeffBlock;North;;\n;;;\n Detected ;KG;Date;Class"
    text = lines(header, "{};{};5 July 2026;Ripe\n;;;", pairs)
    assert ratios(read(text)) == {("ripe", "kg"): pytest.approx(0.005)}


def test_the_weight_of_green_fruit_is_never_used(read, sheet):
    samples = read(sheet.assign(unripe_kg=sheet.unripe_counted * 0.0007))
    assert ratios(samples) == ratios(read(sheet)) and "by its count" in samples.notes[0]


def test_an_unpicked_plot_is_left_out(read, sheet):
    samples = read(changed(sheet, 4, ripe_kg="", ripe_counted="-", unripe_counted=""))
    assert ratios(samples) == ratios(read(sheet.drop(2)))
    assert sheet["plot"][2] in samples.notes[0]


@pytest.mark.parametrize(
    "last", ["Total,1000,5,", ",1000,5,total", ",1000,5,", ",166.7,0.833,Average:", "mean,,,"]
)
def test_a_total_is_no_sample(read, last):
    numbered = [(number, *pair) for number, pair in enumerate(PAIRS)]
    (fit,) = read(lines("plot,detected,ripe_kg,remark", "{},{},{},", numbered, last)).fits
    assert fit.ratio.samples == 6


def test_a_subtotal_is_no_sample(read):
    north, south = (
        lines("", block + ",{},{},", pairs, f"{block},{detected},{kg},Subtotal")
        for block, pairs, detected, kg in [("N", PAIRS[:3], 650, 3.32), ("S", PAIRS[3:], 350, 1.68)]
    )
    (fit,) = read("block,detected,ripe_kg,remark" + north + south).fits
    assert fit.ratio.samples == 6


def test_a_line_of_average_vigour_is_a_sample(read):
    pairs = [(vigour, *pair) for vigour, pair in zip(["high", "average"] * 3, PAIRS, strict=True)]
    (fit,) = read(lines("vigour,detected,ripe_kg", "{},{},{}", pairs)).fits
    assert (fit.ratio.samples, fit.ratio.ratio) == (6, pytest.approx(0.005))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda s: s.assign(ripe_kg=s.ripe_kg * 1000), "If these are grams"),
        (lambda s: changed(s, 8, ripe_kg=s.ripe_kg[6] * 10), "line 8.*decimal"),
        (lambda s: changed(s, 8, ripe_kg=s.ripe_kg[6] * 10, ripe_counted=""), "line 8.*decimal"),
        (lambda s: changed(s, 8, ripe_kg=s.ripe_kg[6] / 10, ripe_counted=""), "line 8"),
        (lambda s: changed(s, 5, unripe_counted=s.unripe_counted[3] * 10), "line 5.*decimal"),
        (lambda s: changed(s, 5, unripe_counted=12), "line 5: 12 is fewer"),
        (lambda s: changed(s, 9, plot=s["plot"][1]), "line 9 repeats .* line 3"),
        (lambda s: changed(s, 3, plot="7"), "line 3: there is no plot"),
        (lambda s: s.rename(columns={"unripe_counted": "unripe_g"}), "does not yet weigh"),
        (lambda s: s[["plot", "ripe_kg"]].rename(columns={"ripe_kg": "kg"}), "the column ripe_kg"),
        (lambda s: s[["plot"]].assign(green_counted=500), "green_counted is not"),
        (lambda s: s.assign(ripe_oz=3), "line 2 has two different weights"),
        (lambda s: s[:4], "needs 5"),
        (lambda s: s.assign(unripe_counted=s.unripe_counted[:1]), "1 samples of unripe"),
        (lambda s: s[["plot", "block"]].assign(ripe_kg=""), "no weights or counts"),
        (lambda s: s.assign(date="2026-07-12"), "within 3 days"),
        (lambda s: s.assign(date="2026-07-03"), "within 3 days"),
        (lambda s: s.assign(date="05/07/2026"), "day or month first"),
    ],
)
def test_what_is_refused_of_our_sheet(read, sheet, spoil, cause):
    with pytest.raises(AgricountError, match=cause):
        read(spoil(sheet))


@pytest.mark.parametrize(
    ("header", "line", "cause"),
    [
        ("detected,ripe_kg", "{},-{}", "line 2"),
        ("detected;ripe_kg", "{};1,234", "decimals or thousands"),
        ("detected;ripe_kg", "{};1.234", "decimals or thousands"),
        ("detected,kg", "{},{}", "does not yet weigh"),
        ("detected,kg,class", "{},{},unripe", "unripe_counted"),
        ("detected,ripe_kg,unripe_counted", "{},{},900", "one `detected` for"),
        ("block,ripe_kg", "Z{},{}", "no block"),
        ("bush,ripe_kg", "{},{}", "needs a column"),
    ],
)
def test_what_is_refused_of_other_sheets(read, header, line, cause):
    with pytest.raises(AgricountError, match=cause):
        read(lines(header, line))


def test_an_odd_line_that_was_checked_stands(read, sheet):
    odd = changed(sheet.assign(checked=""), 5, unripe_counted=12, checked="Yes")
    assert 12 in read(odd).fits[1].found


def test_few_samples_of_a_real_spread_are_not_called_slips(read):
    rng = np.random.default_rng(0)
    for _ in range(40):
        detected = rng.integers(40, 400, 12)
        picked = (detected * rng.lognormal(1.6, 0.45, 12).clip(1)).round()
        assert read(pd.DataFrame({"detected": detected, "picked": picked})).fits


def test_a_class_that_is_detected_but_not_found_gives_no_tonnes(picked, sheet):
    none = sheet.assign(ripe_kg=0, ripe_counted=0, checked="yes")
    none.to_csv(picked.beside(".plots.csv"), index=False)
    result = picked.estimate(samples=picked.beside(".plots.csv"))
    assert np.isnan(result.total.ripe_t) and "held almost none" in str(result)


def test_plots_are_counted_when_yield_runs(picked):
    """Here a new model finds half as much, which a count frozen in the sheet would hide."""
    shows = picked.flown.field.shows
    picked.write(detected=shows & (np.arange(len(shows)) % 2 == 0), model_sha256="second")
    total = picked.estimate(samples=picked.beside(".plots.csv")).total
    assert holds(total, picked.true_t()) and total.yield_high_t < 1.3 * total.yield_t


def test_a_yield_that_the_crop_cannot_give_is_refused(picked):
    with pytest.raises(AgricountError, match="blueberry yields 80 at most"):
        picked.estimate(fruit_mass=1900)
