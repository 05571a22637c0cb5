import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from agricount.detection.tiles import plan_tiles, separate_parts, trim


@given(st.integers(1, 6000), st.sampled_from([256, 640, 1024]), st.sampled_from([64, 128]))
def test_tiles_cover_the_image_and_cores_keep_clear_of_inner_edges(width, tile_px, overlap):
    tiles = plan_tiles((width, 1), tile_px, overlap, 64)
    assert tiles[0].extent[0] == 0 and width <= tiles[-1].extent[2] < width + 64
    assert all(0 < tile.extent[2] - tile.extent[0] <= tile_px for tile in tiles)
    for left, right in zip(tiles, tiles[1:], strict=False):  # noqa: RUF007
        assert left.core[2] == right.core[0] == right.extent[0] + overlap / 2
        assert left.extent[2] == right.extent[0] + overlap


def test_tiles_are_trimmed_to_what_is_wanted():
    tiles = plan_tiles((2880, 1024), 1024, 64, 64)
    wanted = np.array([[10, 300, 900, 400], [900, 950, 1100, 1000]])
    first, second, third = (trim(tile, wanted, 128) for tile in tiles)
    assert (first.extent, second.extent, third) == (
        (0, 256, 1024, 1024),
        (902, 896, 1158, 1024),
        None,
    )


def test_wanted_areas_are_split_only_at_wide_gaps():
    areas = np.array([[0, 0, 10, 10], [15, 0, 30, 10], [200, 0, 210, 10], [200, 300, 210, 310]])
    assert [len(part) for part in separate_parts(areas, 100)] == [2, 1, 1]
    assert separate_parts(areas[:0], 100) == []
