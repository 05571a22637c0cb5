"""Writes a plan's folder. Its files are replaced together, so that no two plans ever mix."""

import re
from contextlib import suppress
from pathlib import Path

from agricount.planning.flight_plan import LAYERS, PAGE, FlightPlan
from agricount.planning.page import render_page
from agricount.planning.plan_file import write_plan
from agricount.runtime.errors import AgricountError
from agricount.runtime.outputs import publishing

REMAINING = "remaining"  # the subfolder in which `inspect` plans what is left
MISSION_NAME = re.compile(r"mission-\d+\.(kmz|csv|plan)")


def require_free(folder: Path) -> None:
    """Refuses a folder that holds a plan, since `inspect` needs the plan that was flown."""
    if plan_files(folder):
        raise AgricountError(f"{folder} already holds a plan. Give --overwrite to replace it.")


def publish(plan: FlightPlan) -> None:
    """Writes the missions, the page and the layers, and removes those of any earlier plan."""
    folder = plan.folder
    if folder.exists() and not folder.is_dir():
        raise AgricountError(f"The output must be a folder, and {folder} is a file.")
    with publishing() as drafts:
        for path in plan_files(folder / REMAINING) + plan_files(folder):
            drafts.remove(path)
        for path, route in zip(plan.files, plan.routes(), strict=True):
            drafts.of(path).write_bytes(plan.setup.app.encode(route))
        drafts.of(folder / PAGE).write_text(render_page(plan), encoding="utf-8")
        write_plan(drafts.of(folder / LAYERS), plan)
    _remove_if_empty(folder / REMAINING)


def withdraw(folder: Path) -> None:
    """Removes the plan in a folder, if it holds one."""
    with publishing() as drafts:
        for path in plan_files(folder):
            drafts.remove(path)
    _remove_if_empty(folder)


def plan_files(folder: Path) -> list[Path]:
    """The files of a folder that have the names which a plan writes."""
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    return [p for p in paths if p.name in (PAGE, LAYERS) or MISSION_NAME.fullmatch(p.name)]


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
