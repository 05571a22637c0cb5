"""The count, the tonnes and the gaps of each row: out.rows.csv and its layers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from agricount.fields.blocks import Blocks
from agricount.fields.row_gaps import find_gaps
from agricount.fields.rows import Rows, cut_lines
from agricount.reports.wording import FT_PER_M, SHORT_TONS_PER_T
from agricount.yields.fruit import Fruit

ROW_COLUMNS = {"block": str, "row": str, "length_m": float, "seen_m": float, "count": "Int64"}
ROW_COLUMNS |= {"per_m": float, "yield_t": float}
GAP_COLUMNS = {"block": str, "row": str, "from_m": float, "to_m": float, "length_m": float}


@dataclass(frozen=True)
class BlockRows:
    """The rows of one block. `stretches` is `rows.stretches` with a `count` and its `kg`."""

    name: str
    rows: Rows
    table: pd.DataFrame
    gaps: pd.DataFrame
    stretches: pd.DataFrame

    @classmethod
    def count(
        cls, name: str, rows: Rows, fruit: Fruit, kg: np.ndarray, has_tonnage: bool
    ) -> "BlockRows":
        """`kg` is what one detection of each class stands for, or 0 if that is unknown."""
        stretch = rows.stretch_of(fruit.xy)
        row, along_m = rows.place_on(stretch, fruit.xy)
        gaps = find_gaps(rows, row, along_m)
        stretch, row, labels = (values[row >= 0] for values in (stretch, row, fruit.labels))
        counts = np.bincount(row * len(kg) + labels, minlength=len(rows) * len(kg))
        counts = counts.reshape(len(rows), len(kg))
        is_seen = rows.seen_m > 0
        tonnes = _whole_rows(rows, counts) * kg / 1000
        tonnes[~(is_seen[:, None] & (kg > 0) & has_tonnage)] = np.nan
        table = pd.DataFrame(
            {
                "block": name,
                "row": rows.names,
                "length_m": rows.length_m,
                "seen_m": np.minimum(rows.seen_m, rows.length_m),
                "count": np.where(is_seen, counts.sum(axis=1), np.nan),
                "per_m": counts.sum(axis=1) / np.where(is_seen, rows.seen_m, np.nan),
                "yield_t": pd.DataFrame(tonnes).sum(axis=1, min_count=1),
                **{f"{label}_t": tonnes[:, n] for n, label in enumerate(fruit.classes)},
                "gaps": np.bincount(gaps["row"], minlength=len(rows)),
                "gap_m": np.bincount(gaps["row"], gaps["to_m"] - gaps["from_m"], len(rows)),
                "geometry": rows.lines,
            }
        )
        gaps = gaps.assign(
            block=name,
            length_m=gaps["to_m"] - gaps["from_m"],
            geometry=cut_lines(rows.lines[gaps["row"]], gaps["from_m"], gaps["to_m"]),
            row=np.array(rows.names)[gaps["row"]],
        )
        stretches = rows.stretches.assign(
            count=np.bincount(stretch, minlength=len(rows.stretches)),
            kg=np.bincount(stretch, kg[labels], len(rows.stretches)),
        )
        return cls(name, rows, table, gaps, stretches)

    def to_dict(self) -> dict[str, Any]:
        """The block's rows taken together."""
        seen_m = float(self.rows.seen_m.sum())
        return {
            "block": self.name,
            "rows": len(self.rows),
            "spacing_m": round(self.rows.spacing_m, 3),
            "heading_deg": round(self.rows.heading_deg, 1),
            "seen_m": round(seen_m, 2),
            "per_m": float(self.table["count"].sum() / seen_m),
            "gaps": len(self.gaps),
            "gap_m": round(float(self.gaps["length_m"].sum()), 2),
        }


def _whole_rows(rows: Rows, counts: np.ndarray) -> np.ndarray:
    """From the (rows, classes) fruit seen, that of each whole row.

    The more of a row was seen, the more its own fruit speaks for the rest. A few metres say little
    of a long row, so the block's mean fills in.
    """
    seen_m, length_m = rows.seen_m[:, None], rows.length_m[:, None]
    unseen_m = (length_m - seen_m).clip(0)
    usual_per_m = counts.sum(axis=0) / seen_m.sum()
    return counts + unseen_m * (counts + unseen_m * usual_per_m) / length_m


@dataclass(frozen=True)
class RowFigures:
    """`table` has the lines of out.rows.csv. `rowless` names the blocks seen to have no rows."""

    blocks: list[BlockRows]
    rowless: list[str]
    table: gpd.GeoDataFrame
    gaps: gpd.GeoDataFrame

    @classmethod
    def of(
        cls,
        farm: Blocks,
        rows: Sequence[Rows | None],
        fruit: Fruit,
        kg: np.ndarray,
        yields: pd.DataFrame,
        imperial: bool = False,
    ) -> "RowFigures":
        """`kg` is (blocks, classes), and `yields` has the lines of out.yield.csv."""
        held = fruit.within(farm.polygons) if farm.drawn else [fruit]
        blocks, rowless = [], []
        for number, (name, own) in enumerate(zip(farm.names, rows, strict=True)):
            line = yields.iloc[number]
            if own:
                has_tonnage = pd.notna(line["yield_t"])
                blocks.append(BlockRows.count(name, own, held[number], kg[number], has_tonnage))
            elif pd.notna(line["count"]):
                rowless.append(name)
        columns = ROW_COLUMNS | {f"{name}_t": float for name in fruit.classes}
        columns |= {"gaps": int, "gap_m": float}
        table = _layer([block.table for block in blocks], columns, farm)
        if imperial:
            table = _in_imperial(table)
        gaps = _layer([block.gaps for block in blocks], GAP_COLUMNS, farm)
        return cls(blocks, rowless, table, gaps)

    @property
    def sheet(self) -> pd.DataFrame:
        return pd.DataFrame(self.table.drop(columns="geometry"))


def _layer(parts: list[pd.DataFrame], columns: dict[str, Any], farm: Blocks) -> gpd.GeoDataFrame:
    """The blocks' tables as one, with the same columns even if there are none."""
    frame = pd.concat(parts or [pd.DataFrame(columns=[*columns, "geometry"])], ignore_index=True)
    fields = frame[list(columns)].astype(columns)
    fields = fields.round({name: 2 for name in columns if name.endswith("_m") and name != "per_m"})
    lines = shapely.simplify(frame["geometry"].to_numpy(), 0.005)
    return gpd.GeoDataFrame(fields, geometry=lines, crs=farm.frame.crs)


def _in_imperial(table: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    added = {"length_ft": table["length_m"] * FT_PER_M, "per_ft": table["per_m"] / FT_PER_M}
    for name in table.filter(regex="_t$"):
        added[f"{name[:-1]}short_tons"] = table[name] * SHORT_TONS_PER_T
    return table.assign(**added)
