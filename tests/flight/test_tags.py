import numpy as np
import piexif
import pytest
from PIL import Image

from agricount.flight.tags import read_tags
from agricount.geometry.camera import spin_of, tilt_of
from agricount.runtime.errors import UnusablePhotoError
from tests.flights import SHARED

DJI = 'xmlns:d="http://www.dji.com/drone-dji/1.0/"'
SKYDIO = 'xmlns:s="https://www.skydio.com/drone-skydio/1.0/"'
STRUCT_FORMS = (
    '<s:{0} s:Roll="{1}" s:Pitch="{2}" s:Yaw="{3}"/>',
    '<s:{0}><rdf:Description s:Roll="{1}" s:Pitch="{2}" s:Yaw="{3}"/></s:{0}>',
    '<s:{0} rdf:parseType="Resource">\n<s:Roll>{1}</s:Roll><s:Pitch>{2}</s:Pitch>'
    "<s:Yaw>{3}</s:Yaw></s:{0}>",
)


def tags_of(tmp_path, xmp="", size=(1200, 900), exif=None):
    Image.new("RGB", size).save(tmp_path / "a.jpg", xmp=xmp.encode(), exif=piexif.dump(exif or {}))
    return read_tags(tmp_path / "a.jpg")


@pytest.mark.parametrize(
    "xmp",
    [
        f'<a {DJI} d:GimbalYawDegree="+40" d:GimbalPitchDegree="-90" d:GimbalRollDegree="0"/>',
        f'<a {DJI} d:GimbalYawDegree="-140" d:GimbalPitchDegree="-90" d:GimbalRollDegree="180">',
        f"<a {DJI}><d:GimbalYawDegree>80/2</d:GimbalYawDegree><d:GimbalPitchDegree>-90<broken",
        '<a xmlns:C="http://pix4d.com/camera/1.0/" C:Yaw="40" C:Pitch="0" C:Roll="0"/>',
        '<a xmlns:p="http://www.parrot.com/drone-parrot/1.0/" p:CameraYawDegree="40" '
        'p:CameraPitchDegree="-90"/>',
        '<a xmlns:C="http://pix4d.com/camera/1.0" C:Yaw="40" C:Pitch="-90.0" C:Roll="0"/>',
        '<a drone-dji:GimbalYawDegree="40" drone-dji:GimbalPitchDegree="-90"/>',
        *(
            f"<a {SKYDIO}>"
            + form.format("VehicleOrientationNED", 2, -5, 33)
            + form.format("CameraOrientationFLU", 0, 90, -170)
            + form.format("CameraOrientationNED", 0, -90, 40)
            + form.format("VehicleOrientationFLU", 2, 5, 12)
            for form in STRUCT_FORMS
        ),
    ],
)
def test_vendors_and_spellings_agree_on_the_attitude(tmp_path, xmp):
    attitude = tags_of(tmp_path, xmp).attitude
    assert np.degrees([spin_of(attitude), tilt_of(attitude)]) == pytest.approx([-40, 0], abs=1e-4)


@pytest.mark.parametrize(
    "gps",
    [
        {1: "N", 2: ((0, 1),) * 3, 3: "E", 4: ((0, 1),) * 3},
        {1: "N", 2: ((0, 0),) * 3, 3: "E", 4: ((0, 0),) * 3},
        {2: ((45, 1),) * 3, 4: ((45, 1),) * 3},
    ],
)
def test_no_fix_zero_rationals_and_no_hemisphere_are_no_position(tmp_path, gps):
    assert tags_of(tmp_path, exif={"GPS": gps}).lonlat is None
    xmp = f'<a {DJI} d:GpsLatitude="-45.5" d:GpsLongtitude="-70.25"/>'
    assert tags_of(tmp_path, xmp, exif={"GPS": gps}).lonlat == (-70.25, -45.5)


def test_an_xl715_that_looks_ahead_is_not_taken_to_look_down(tmp_path):
    xmp = '<a xmlns:C="http://pix4d.com/camera/1.0" C:Yaw="40" C:Pitch="-10" C:Roll="0"/>'
    tags = tags_of(tmp_path, xmp, exif={"0th": {0x10F: "Camera", 0x110: "XL715"}})
    assert np.degrees(tilt_of(tags.attitude)) == pytest.approx(80)


def test_the_airframes_angles_are_not_the_cameras(tmp_path):
    xmp = f"<a {SKYDIO}>" + STRUCT_FORMS[0].format("VehicleOrientationNED", 2, -5, 33)
    assert tags_of(tmp_path, xmp).attitude is None


@pytest.mark.parametrize(("claimed", "sigma_m"), [(0.015, 0.03), (1.9, 1.5), (0, 1.5)])
def test_other_makers_rtk_is_known_by_its_accuracy(tmp_path, claimed, sigma_m):
    xmp = f'<a xmlns:C="http://pix4d.com/camera/1.0/" C:GPSXYAccuracy="{claimed}"/>'
    assert tags_of(tmp_path, xmp).sigma_m == sigma_m


def test_gps_altitude_is_never_a_height(tmp_path):
    tags = tags_of(tmp_path, exif={"GPS": {5: 1, 6: (1166, 10)}})
    assert (tags.altitude_m, tags.above_takeoff_m) == (-116.6, None)


def test_a_huge_photo_is_refused_from_its_header(tmp_path):
    Image.new("RGB", (16, 16)).save(tmp_path / "a.jpg")
    data = (
        (tmp_path / "a.jpg").read_bytes().replace(b"\x08\x00\x10\x00\x10", b"\x08\xf0\x00\xf0\x00")
    )
    (tmp_path / "a.jpg").write_bytes(data)
    with pytest.raises(UnusablePhotoError, match="megapixels"):
        read_tags(tmp_path / "a.jpg")


@pytest.mark.skipif(not SHARED.exists(), reason="needs the shared data")
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("dji_fc6310_cropped.JPG", "cropped"),
        ("dji_fc6310_resized.jpg", "too high"),
        ("dji_m3t_thermal_R.JPG", "GPS"),
        ("dji_mavic2pro_thumbnail.jpg", "thumbnail"),
        ("dji_p4rtk_oblique_resized.tif", "straight down"),
        ("dji_x3_below_sea_level.JPG", "too high"),
        ("dji_xt2_thermal.tiff", "thermal"),
        ("dji_xt2_visible.jpg", "height"),
        ("flir_duo_no_fix.JPG", "GPS"),
        ("parrot_sequoia_RGB.JPG", "height"),
    ],
)
def test_real_cameras_are_refused_for_the_right_reason(tmp_path, run, name, cause):
    (tmp_path / name).write_bytes((SHARED / "cameras" / name).read_bytes())
    for command in ["inspect"], ["detect", "-o", tmp_path / "out.gpkg"]:
        assert cause in run(*command, tmp_path, "--crop", "blueberry", status=1).stderr
