"""A farm's surveys side by side. Each is the crop then standing, so they are never added up."""

import io
from pathlib import Path

import pandas as pd
from markupsafe import Markup
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from agricount.fields.blocks import TOTAL
from agricount.reports.templating import render
from agricount.reports.wording import figure
from agricount.runtime.csv_files import write_csv
from agricount.runtime.outputs import whole_file

TEXT_COLUMNS = "block", "date", "basis", "note", "assumptions"


def write_season(results: Path) -> None:
    """season.csv and season.html, from each flight's out.yield.csv."""
    tables = [
        pd.read_csv(path, converters=dict.fromkeys(TEXT_COLUMNS, str)).assign(
            flight=path.parent.name
        )
        for path in sorted(results.glob("*/out.yield.csv"))
    ]
    if not tables:
        return
    season = pd.concat(tables)
    season = season[(season["block"] != TOTAL) & season["count"].notna()].sort_values(
        ["block", "date", "flight"]
    )
    season = season[list(dict.fromkeys(["block", "date", "flight", *season.columns]))].astype(
        {"count": "Int64"}
    )
    write_csv(season, results / "season.csv")
    blocks = [
        (name, _chart(rows), rows.to_dict("records")) for name, rows in season.groupby("block")
    ]
    with whole_file(results / "season.html") as scratch:
        scratch.write_text(
            render("season.html", farm=results.name, blocks=blocks, figure=figure), encoding="utf-8"
        )


def _chart(rows: pd.DataFrame) -> Markup:
    days = pd.to_datetime(rows["date"].str[:10], errors="coerce", format="%Y-%m-%d")
    chart = Figure(figsize=(8, 2.2), layout="constrained")
    density, weight = chart.subplots(1, 2, sharex=True)
    density.plot(days, rows["per_m2"], "o-", color="#1f6f54")
    spread = rows["yield_t"] - rows["yield_low_t"], rows["yield_high_t"] - rows["yield_t"]
    weight.errorbar(days, rows["yield_t"], spread, fmt="o", color="#1f6f54", capsize=3)
    for axes, title in (density, "Fruit seen per m²"), (weight, "Standing crop, tonnes"):
        axes.set(title=title, ylim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
    if days.notna().any():
        density.set_xlim(days.min() - pd.Timedelta(days=3), days.max() + pd.Timedelta(days=3))
        density.xaxis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))
    text = io.StringIO()
    chart.savefig(text, format="svg", metadata={"Date": None})
    return Markup("<svg" + text.getvalue().split("<svg", 1)[1])  # it holds no text of the user's
