import os
import shutil
from dataclasses import replace

import pytest
from click.testing import CliRunner
from hypothesis import settings
from playwright.sync_api import sync_playwright

from agricount.cli import main
from tests.flights import Flight, render

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def grid():
    """A scene, and two lines of four photos over it."""
    out = [(0, north, 5, 3) for north in (0, 1.1, 2.2, 3.3)]
    back = [(2.6, north, 5, 183) for north in (3.4, 2.3, 1.2, 0.1)]
    return render(out + back)


@pytest.fixture
def flight(grid, tmp_path):
    """With no photos yet."""
    return Flight(tmp_path, grid[0])


@pytest.fixture
def frames(grid):
    return grid[1]


@pytest.fixture(scope="session")
def _surveyed(grid, tmp_path_factory):
    flight = Flight(tmp_path_factory.mktemp("surveyed"), grid[0]).add_all(grid[1], rtk=True)
    flight.detect()
    return flight


@pytest.fixture
def surveyed(_surveyed, tmp_path):
    """A private copy of an RTK flight and its out.gpkg."""
    shutil.copytree(_surveyed.folder, tmp_path / "surveyed")
    return replace(_surveyed, folder=tmp_path / "surveyed", frames=dict(_surveyed.frames))


@pytest.fixture
def run():
    """Runs the command line, and checks its exit status."""

    def invoke(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture(scope="module")
def browser():
    """Chromium, through Playwright. CI fails without it; elsewhere its tests are skipped."""
    path = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH.")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """A fresh tab. A script error on it fails the test."""
    context, errors = browser.new_context(), []
    context.on("weberror", lambda error: errors.append(error.error))
    yield context.new_page()
    context.close()
    assert not errors
