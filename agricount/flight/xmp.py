"""XMP properties by vendor. Drones write malformed XML, so no XML parser is used."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass

from agricount.runtime.errors import UnusablePhotoError

MAX_XMP_BYTES = 1 << 20
VENDORS = "dji", "autel", "parrot", "skydio", "sensefly", "pix4d"  # each is in its namespace URI
NAMESPACE = re.compile(r"""xmlns:([\w.-]{1,64})\s{0,9}=\s{0,9}["']([^"']{0,300})""")
PROPERTY = re.compile(
    r"""[\s<]([\w.-]{1,64}):(\w{1,64})(?:\s{0,9}=\s{0,9}["']([^"']{0,400})|>([^<]{0,400}))"""
)


@dataclass(frozen=True)
class Xmp:
    text: str
    by_vendor: dict[str, dict[str, str]]

    @classmethod
    def parse(cls, packet: bytes) -> "Xmp":
        if len(packet) > MAX_XMP_BYTES:
            raise UnusablePhotoError(
                f"its XMP is larger than the limit of {MAX_XMP_BYTES >> 20} MB"
            )
        text = packet.decode(errors="replace")
        vendors = {
            prefix: next((vendor for vendor in VENDORS if vendor in uri.lower()), "")
            for prefix, uri in NAMESPACE.findall(text)
        }
        # Skydio gives the same names twice, in two conventions. Ours is NED.
        flat = re.sub(r"(?s)CameraOrientationFLU.{0,900}?CameraOrientationFLU>", "", text)
        by_vendor: dict[str, dict[str, str]] = defaultdict(dict)
        for prefix, name, attribute, element in PROPERTY.findall(flat):
            by_vendor[vendors.get(prefix, "")].setdefault(name, (attribute or element).strip())
        return cls(text, dict(by_vendor))

    def string(self, *names: str) -> str:
        """The first that is present, each given as `vendor:Name`."""
        found = (self.by_vendor.get(v, {}).get(n) for v, n in (name.split(":") for name in names))
        return next(filter(None, found), "")

    def number(self, *names: str) -> float | None:
        top, _, bottom = self.string(*names).partition("/")
        try:
            value = float(top) / float(bottom or 1)
        except (ValueError, ZeroDivisionError):
            return None
        return value if math.isfinite(value) and abs(value) < 1e6 else None
