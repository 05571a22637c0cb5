"""DJI's WPML: a zip of `template.kml`, which the app edits, and `waylines.wpml`, which it flies.

Pilot 2's files follow DJI's specification, with elements in the order of the app's own exports.
DJI Fly has no specification, and its dialect follows what others have seen in its files.
"""

import io
import time
import uuid
import zipfile
from functools import cache

import jinja2

from agricount.planning.formats.route import STRAIGHT_DOWN_DEG, Route


def encode_for_pilot(route: Route) -> bytes:
    return _encode(route, "http://www.dji.com/wpmz/1.0.6", for_fly=False)


def encode_for_fly(route: Route) -> bytes:
    return _encode(route, "http://www.uav.com/wpmz/1.0.2", for_fly=True)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=False,  # only numbers and fixed words go in, never a user's text
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    return environment.get_template("dji.xml")


def _encode(route: Route, namespace: str, for_fly: bool) -> bytes:
    photo = route.waypoints["photo"]
    waypoints = route.waypoints.assign(
        yaw_deg=((route.waypoints["heading_deg"] + 180) % 360 - 180).round(1),
        # The camera tilts before each descent, so that no photo can come before the tilt.
        tilts=~photo & photo.shift(-1, fill_value=False),
    )
    waypoints["group"] = (waypoints["tilts"] | photo).cumsum() - 1
    values = {
        "route": route,
        "waypoints": list(waypoints.itertuples()),
        "codes": route.drone.dji,
        "namespace": namespace,
        "for_fly": for_fly,
        "pitch_deg": STRAIGHT_DOWN_DEG,
        "now_ms": int(time.time() * 1000),
        "photo_id": lambda at: uuid.uuid5(uuid.NAMESPACE_URL, f"geo:{at.lat},{at.lon}"),
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("wpmz/template.kml", _template().render(values, editable=True))
        archive.writestr("wpmz/waylines.wpml", _template().render(values, editable=False))
    return packed.getvalue()
