import shutil

import pytest

from tests.yields.surveys import MadeUp


@pytest.fixture(scope="session")
def _picked(tmp_path_factory):
    field = MadeUp.grown(tmp_path_factory.mktemp("picked")).write()
    field.estimate(plots=12)
    field.estimate(samples=field.pick())
    return field


@pytest.fixture
def picked(_picked, tmp_path):
    """A private copy of a made-up field whose 12 plots have been picked, and its calibration."""
    shutil.copytree(_picked.path.parent, tmp_path / "picked")
    return _picked.but(path=tmp_path / "picked/out.gpkg")
