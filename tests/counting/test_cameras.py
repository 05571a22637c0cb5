"""Other lenses, frames, tilts and take-off points give the right count on the right ground."""

import cv2
import numpy as np
import pytest
import shapely
from scipy.spatial.transform import Rotation

from agricount.runtime.errors import AgricountError
from agricount.survey.reading import SurveyFile
from sample_flights.renderer.draw import View, photograph
from sample_flights.renderer.flight import Frame, to_lonlat
from tests.flights import SHRINK

NO_GIMBAL = dict.fromkeys(["GimbalYawDegree", "GimbalPitchDegree", "GimbalRollDegree"])


def frames_of(scene, stations, size=(5472, 3078), focal_px=3666.67, tilt_deg=0):
    rng, frames = np.random.default_rng(0), []
    for *position, heading in stations:
        lean = np.add([180 + tilt_deg, 0], rng.normal(0, 0.4, 2))
        looking = Rotation.from_euler("xyz", [*lean, -heading], degrees=True).as_matrix()
        small = size[0] // SHRINK, size[1] // SHRINK
        view = View(np.array(position, float), looking, focal_px / SHRINK, small)
        rgb, ids, xyxy = photograph(scene, view)
        frames.append(Frame(view, heading, cv2.GaussianBlur(rgb, (0, 0), 0.8), ids, xyxy))
    return frames


def true_m2(frames, fruit_z=0.9):
    """The ground that the frames show, at the height of the fruit."""
    outlines = []
    for view in (frame.view for frame in frames):
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], float) * view.size
        rays = np.column_stack(view.rays(*corners.T))
        reach = (fruit_z - view.position[2]) / rays[:, 2:]
        outlines.append(shapely.Polygon((view.position + reach * rays)[:, :2]))
    return shapely.union_all(outlines).area


def position_sigma_m(flight):
    return SurveyFile.open(flight.output).info.position_sigma_m


@pytest.mark.parametrize(
    ("size", "focal_px", "height_m", "step_m"),
    [
        ((4000, 3000), 18_650, 19.5, 1.05),
        ((5280, 3956), 3725, 4.7, 1.4),
        ((5472, 3648), 3650, 4.6, 1.3),
    ],
)
def test_planned_bursts_with_each_kind_of_camera(flight, size, focal_px, height_m, step_m):
    stations = [(1.3, step_m * (n - 1), height_m, 0) for n in range(5)]
    frames = frames_of(flight.scene, stations, size, focal_px)
    lens = {
        "CalibratedFocalLength": focal_px,
        "CalibratedOpticalCenterX": size[0] / 2,
        "CalibratedOpticalCenterY": size[1] / 2,
    }
    result = flight.add_all(frames, **lens).detect()
    assert result.exact and result.photos["matched"] == 5
    flight.assert_counted_once()
    assert result.seen_m2 == pytest.approx(true_m2(frames), rel=0.08)
    assert position_sigma_m(flight) == pytest.approx(1.5, abs=0.1)


def test_bursts_from_take_off_points_above_and_below_the_field(flight, frames):
    for number, tagged_m in enumerate([0, 0, 2.5, 30]):
        tags = {"RelativeAltitude": tagged_m, "later": 600 * (number // 2)}
        flight.add_all(frames[:4], offset=(200 * number, 0), **tags)
    result = flight.detect()
    assert result.exact and result.photos["matched"] == 16
    parts = shapely.get_parts(flight.layer("coverage").geometry[0])
    assert shapely.area(parts) == pytest.approx([true_m2(frames[:4])] * 4, rel=0.15)
    assert result.seen_m2 == pytest.approx(4 * true_m2(frames[:4]), rel=0.08)


def test_a_tilted_camera_with_no_gimbal_tags(flight):
    out = [(0, north, 5, 0) for north in (-1.5, -0.4, 0.7, 1.8)]
    back = [(2.6, north, 5, 180) for north in (4.6, 3.5, 2.4, 1.3)]
    frames = frames_of(flight.scene, out + back, tilt_deg=15)
    result = flight.add_all(frames, rtk=True, **NO_GIMBAL).detect()
    assert result.photos["matched"] == len(frames)
    flight.assert_counted_once()
    assert flight.layer("photos").tilt_deg.mean() == pytest.approx(15, abs=1.5)
    assert flight.score()["position_m"] < 0.15
    assert position_sigma_m(flight) < 0.15


def test_lines_for_a_skipped_photo_do_not_move_its_namesake(flight, frames, caplog):
    skipped = flight.add(frames[0], "100MEDIA/DJI_0001.JPG", rgb=frames[0].rgb[..., 1])
    names = [flight.add(frames[n], f"101MEDIA/DJI_000{n + 1}.JPG", rtk=True) for n in range(4)]
    flight.boxes_of(names[0]).unlink()
    places = {skipped: (50, 50), "099MEDIA/DJI_0001.JPG": (60, 60), names[1]: (0, 1.1)}
    lines = ["{} {} {}".format(name, *to_lonlat(flight.site, xy)[0]) for name, xy in places.items()]
    (flight.folder / "geo.txt").write_text("\n".join(["EPSG:4326", *lines]))
    assert "no file" in flight.detect(geo=flight.folder / "geo.txt").skipped[names[0]]
    assert flight.score()["position_m"] < 0.1
    assert "names 099MEDIA/DJI_0001.JPG, which" in caplog.text
    assert "no line for 101MEDIA/DJI_0001.JPG and 2 more" in caplog.text


def test_a_steep_tilt_is_refused_without_gimbal_tags_too(flight):
    frames = frames_of(flight.scene, [(1, north, 5, 0) for north in (-3, -2, -1)], tilt_deg=32)
    with pytest.raises(AgricountError, match=r"looks 3\d degrees from straight down"):
        flight.add_all(frames, rtk=True, **NO_GIMBAL).detect()
