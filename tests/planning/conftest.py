import pytest

import agricount
from tests.planning.farms import TWO_BLOCKS, write_blocks


@pytest.fixture
def plan(tmp_path):
    """Plans blueberries on level ground with a Mavic 3E, unless told otherwise."""

    def make(blocks=TWO_BLOCKS, crop="blueberry", **options):
        path = write_blocks(tmp_path / "blocks.geojson", blocks)
        defaults = {"drone": "mavic-3e", "level": "terrain" not in options, "overwrite": True}
        return agricount.plan(path, crop, tmp_path / "missions", **defaults | options)

    return make
