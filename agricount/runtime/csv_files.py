"""Writes CSV files in which users' text stays text."""

from pathlib import Path

import pandas as pd

from agricount.runtime.outputs import whole_file

FORMULA_START = r"^(?=\s*[=+\-@]|[\t\r])"


def as_plain_text(frame: pd.DataFrame) -> pd.DataFrame:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    frame = frame.copy()
    for column in frame.select_dtypes(["object", "string"]):
        frame[column] = frame[column].astype("object").replace(FORMULA_START, "'", regex=True)
    return frame.set_axis(
        frame.columns.astype(object).str.replace(FORMULA_START, "'", regex=True), axis=1
    )


def write_csv(frame: pd.DataFrame, path: Path, digits: int = 8) -> None:
    with whole_file(path) as scratch:
        as_plain_text(frame).to_csv(
            scratch, index=False, float_format=f"%.{digits}g", lineterminator="\n"
        )
