"""Untidy flights give the right count, or skip the photo with its reason."""

import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
import shapely
from PIL import Image

import agricount
from agricount.registration import whole_flight as registration
from sample_flights.renderer.flight import to_lonlat
from tests.flights import SAMPLES, SHARED, SHRINK, Flight, render

NO_POSE_TAGS = dict.fromkeys(
    ["AbsoluteAltitude", "RelativeAltitude", "GimbalYawDegree", "GimbalPitchDegree", "RtkFlag"]
)


def turned(frame):
    """As an image viewer leaves it: pixels upside down, tags unchanged."""
    size = np.tile(frame.view.size, 2)
    return replace(frame, rgb=frame.rgb[::-1, ::-1].copy(), xyxy=size - frame.xyxy[:, [2, 3, 0, 1]])


def assert_area_within_its_stated_error(result, surveyed):
    assert result.scale_sigma < 0.06
    true_m2 = surveyed.layer("coverage").area.sum()
    assert result.seen_m2 == pytest.approx(true_m2, rel=2 * 2 * result.scale_sigma)


def test_rtk_flight_is_exact_and_true_to_the_map(surveyed):
    surveyed.assert_counted_once(0.01)
    assert surveyed.score()["position_m"] < 0.06
    assert set(surveyed.layer("photos").status) == {"matched"}
    assert surveyed.layer("clusters").berries.sum() == len(surveyed.layer("detections"))


def test_flown_by_hand_over_a_slope(tmp_path):
    first = [(0, 0, 5, 0), (0.3, 1.4, 5.4, 25), (0.2, 1.9, 4.6, 60), (1.2, 3.1, 5.8, 100)]
    hover = [(2.4, 3.2, 5.5, 100), (2.42, 3.21, 5.5, 130), (2.39, 3.23, 5.45, 170)]
    second_pass = [(2.8, 1.5, 5.2, 200), (1.4, 0.2, 5, 265), (0.1, 1.2, 4.8, 350)]
    scene, frames = render(first + hover + second_pass, slope_east=0.12, seed=1)
    flight = Flight(tmp_path, scene).add_all(frames)
    assert flight.detect().photos["matched"] == len(frames)
    flight.assert_counted_once()


@pytest.mark.parametrize("takeoff_m", [-6, 4.5])
def test_takeoff_point_above_or_below_the_field(flight, frames, surveyed, takeoff_m):
    result = flight.add_all(frames, RelativeAltitude=5 - takeoff_m).detect()
    flight.assert_counted_once()
    assert_area_within_its_stated_error(result, surveyed)


def test_second_battery_with_its_own_gps_and_barometer_offsets(flight, frames, surveyed):
    flight.add_all(frames[:4]).add_all(
        frames[4:], offset=(2.5, -1.5), later=600, RelativeAltitude=7
    )
    result = flight.detect()
    flight.assert_counted_once()
    assert_area_within_its_stated_error(result, surveyed)


def test_gps_and_nothing_else(flight, frames, surveyed):
    result = flight.add_all(frames, **NO_POSE_TAGS).detect()
    flight.assert_counted_once()
    assert_area_within_its_stated_error(result, surveyed)


def test_faulty_angles_turned_pixels_and_resized_photos(flight, frames):
    flight.add(frames[0], GimbalYawDegree=-138, GimbalRollDegree=141)
    flight.add(frames[1], GimbalYawDegree=55)
    flight.add(turned(frames[2]))
    flight.add(frames[3], GimbalYawDegree=0, GimbalPitchDegree=0, FlightYawDegree=3)
    smaller = cv2.resize(frames[4].rgb, (1094, 615), interpolation=cv2.INTER_AREA)
    name = flight.add(frames[4], rgb=smaller, **NO_POSE_TAGS)
    flight.frames[name] = replace(frames[4], xyxy=frames[4].xyxy * 1094 / 1368)
    flight.add_all(frames[5:])
    assert flight.detect().photos["matched"] == 8
    flight.assert_counted_once()


@pytest.mark.parametrize("boxes_upright", [False, True])
def test_boxes_of_photos_with_an_exif_turn(flight, frames, boxes_upright):
    for frame in frames[:4]:
        name = flight.add(turned(frame) if boxes_upright else frame, rgb=frame.rgb, orientation=3)
        flight.frames[name] = frame
    flight.detect()
    flight.assert_counted_once()


def test_lens_with_dewarp_data(tmp_path):
    scene, frames = render([(0, north, 5, 0) for north in (0, 1.2, 2.4, 3.6)], k1=-0.12, seed=2)
    flight = Flight(tmp_path, scene)
    dewarp = {"DewarpData": " 2026-01-01;3666.67,3666.67,0,0,-0.12,0,0,0,0", "DewarpFlag": 0}
    flight.add_all(frames, rtk=True, **dewarp).detect()
    flight.assert_counted_once()
    assert flight.score()["position_m"] < 0.08


def test_cards_with_the_same_names_a_copy_and_hidden_files(flight, frames):
    for number, frame in enumerate(frames):
        flight.add(
            frame, f"carte {number // 4} 蓝莓/DJI_{number % 4}.{'jpeg' if number % 2 else 'JPG'}"
        )
    shutil.copy(
        flight.photos / "carte 0 蓝莓/DJI_0.JPG", flight.photos / "carte 0 蓝莓/DJI_0 (1).JPG"
    )
    (flight.photos / "._DJI_0.JPG").write_bytes(b"resource fork")
    assert list(flight.detect().skipped.values()) == ["a copy of carte 0 蓝莓/DJI_0.JPG"]
    flight.assert_counted_once()


def test_two_fields_and_a_stray_from_far_away(flight, frames, surveyed):
    flight.add_all(frames).add_all(frames, offset=(300, 0))
    stray = flight.add(frames[0], offset=(500_000, 0))
    result = flight.detect()
    assert result.exact and "500 km" in result.skipped[stray]
    assert result.count == pytest.approx(2 * len(surveyed.layer("detections")), rel=0.01)


def test_unusable_photos_are_skipped_with_their_reasons(flight, frames):
    streaked = cv2.blur(frames[1].rgb, (7, 1))
    expected = {
        flight.add(frames[0], "horizon.JPG", GimbalPitchDegree=-5): "straight down",
        flight.add(
            frames[0],
            "takeoff.JPG",
            rgb=cv2.resize(frames[0].rgb[:300, :533], (1368, 769)),
            RelativeAltitude=0.4,
        ): "",
        flight.add(frames[1], "blurred.JPG", rgb=streaked): "blurred",
        flight.add(frames[2], "band.JPG", rgb=frames[2].rgb[..., 1]): "multispectral",
        flight.add(frames[2], "thumbnail.JPG", rgb=frames[2].rgb[::3, ::3]): "too small",
        flight.add(frames[3], "cropped.JPG", rgb=frames[3].rgb[:, :1100]): "cropped",
        flight.add(frames[3], "cut.JPG"): "truncated",
        flight.add(frames[4], "unlabelled.JPG"): "no file",
    }
    flight.add_all(frames)
    cut = flight.photos / "cut.JPG"
    cut.write_bytes(cut.read_bytes()[:100_000])
    flight.boxes_of("unlabelled.JPG").unlink()
    Image.fromarray(frames[0].rgb).save(flight.photos / "no gps.JPG")
    expected["no gps.JPG"] = "GPS"
    skipped = flight.detect().skipped
    assert skipped.keys() == expected.keys()
    assert all(expected[name] in reason for name, reason in skipped.items()), skipped
    flight.assert_counted_once()
    with pytest.raises(agricount.AgricountError, match="--strict"):
        flight.detect(strict=True)


def test_spot_samples_take_their_area_from_the_height(flight, frames):
    for number, frame in enumerate(frames[::3]):
        flight.add(frame, offset=(40 * number, 0), RelativeAltitude=7)
    result = flight.detect(height=5)
    assert result.exact and result.photos["tags_only"] == 3
    assert result.count == sum(len(frame.ids) for frame in frames[::3])
    assert result.seen_m2 == pytest.approx(3 * 5472 * 3078 * (4.15 / 3666.67) ** 2, rel=0.01)


def test_bursts_at_scattered_stations(flight, frames):
    flight.add_all(frames[:3]).add_all(frames[5:], offset=(40, 25))
    result = flight.detect()
    assert result.exact and result.photos["matched"] == 6
    assert len(shapely.get_parts(flight.layer("coverage").geometry[0])) == 2
    assert 0.01 < result.scale_sigma < 0.15


def test_unmatched_overlap_is_not_called_exact(flight, frames, run):
    flight.add(frames[0])
    flight.add(frames[1], rgb=frames[7].rgb[:, ::-1])
    assert "approximate" in run(*flight.arguments()).stderr
    assert not flight.detect().exact
    assert "could not be matched" in flight.layer("photos").reason[0]


def test_a_second_day_over_the_same_ground_is_refused(flight, frames):
    flight.add_all(frames[:3]).add_all(frames[:3], later=7 * 86400)
    with pytest.raises(agricount.AgricountError, match=r"2026-07-04.*2026-07-11"):
        flight.detect()


def test_chunks_give_the_whole_flights_result(flight, frames, monkeypatch):
    whole = registration.Registration
    monkeypatch.setattr(
        "agricount.counting.register.Registration", lambda *given: whole(*given, chunk_photos=4)
    )
    assert flight.add_all(frames).detect().exact
    flight.assert_counted_once()


def test_geo_file_replaces_the_tags(flight, frames):
    flight.add_all(frames, offset=(30, -20))
    lines = [
        "{} {:.9f} {:.9f} 105 {} 0 0 0.02 0.03".format(
            name.lower(), *to_lonlat(flight.site, frame.view.position[:2])[0], frame.heading_deg
        )
        for name, frame in flight.frames.items()
    ]
    (flight.folder / "geo.txt").write_text("\n".join(["EPSG:4326", "# RTK", *lines]))
    flight.detect(geo=flight.folder / "geo.txt")
    assert flight.score()["position_m"] < 0.06


def test_control_points_tie_the_map_down(flight, frames):
    flight.add_all(frames, offset=(2, 1.5))
    marks, lines = np.array([[-1.5, 0.5, 0], [4, 0.4, 0], [4.2, 3, 0], [-1, 3.2, 0]]), ["EPSG:4326"]
    for name, frame in flight.frames.items():
        for (lon, lat), (x, y) in zip(
            to_lonlat(flight.site, marks[:, :2]), frame.view.project(marks), strict=True
        ):
            if 0 < x < 5472 / SHRINK and 0 < y < 3078 // SHRINK:
                lines.append(f"{lon:.9f} {lat:.9f} 0 {x} {y} {name}")
    gcps = flight.folder / "gcp_list.txt"
    gcps.write_text("\n".join(lines))
    assert flight.detect(gcps=gcps).scale_sigma < 0.01
    assert flight.score()["position_m"] < 0.04

    right, wrong = (f"{to_lonlat(flight.site, marks[0, :2] + off)[0, 0]:.9f}" for off in (0, 2))
    gcps.write_text("\n".join(lines).replace(right, wrong))
    with pytest.raises(agricount.AgricountError, match="Control point"):
        flight.detect(gcps=gcps)


def test_a_closed_canopy_is_matched_across_flight_lines(tmp_path):
    for name in "classes", *(path.stem for path in (SAMPLES / "pineapple").glob("*.JPG")):
        (tmp_path / f"{name}.txt").write_text("pineapple" if name == "classes" else "")
    result = agricount.detect(
        SAMPLES / "pineapple", "pineapple", tmp_path / "out.gpkg", boxes=tmp_path
    )
    assert (result.photos["matched"], result.count) == (4, 0)


@pytest.mark.skipif(not SHARED.exists(), reason="needs the shared data")
def test_a_real_flight_with_turned_photos(tmp_path):
    beach = SHARED / "flights/brighton_beach"
    result = agricount.detect(
        beach / "photos", "pineapple", tmp_path / "out.gpkg", boxes=beach / "boxes"
    )
    assert result.photos["matched"] == 18
    assert result.count == pytest.approx(1146, rel=0.02)
