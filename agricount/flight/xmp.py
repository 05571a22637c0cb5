"""XMP properties by vendor. Drones write malformed XML, so no XML parser is used."""

import math
import re
from dataclasses import dataclass

from agricount.runtime.errors import UnusablePhotoError

MAX_XMP_BYTES = 1 << 20
MAX_STRUCT_CHARS = 1500
MAX_NUMBER = 1e6
# Each is a word in its namespace's URI. Prefixes vary, so one counts only if it is not declared.
VENDORS = "dji", "autel", "parrot", "skydio", "sensefly", "pix4d", "tiff"
NAMESPACE = re.compile(r"""xmlns:([\w.-]{1,64})\s{0,9}=\s{0,9}["']([^"']{0,300})""")
PROPERTY = re.compile(  # prefix:Name="value", or <prefix:Name>value
    r"""[\s<]([\w.-]{1,64}):(\w{1,64})(?:\s{0,9}=\s{0,9}["']([^"']{0,400})|>([^<]{0,400}))"""
)


@dataclass(frozen=True)
class Xmp:
    """An XMP packet. Properties are asked for as `vendor:Name`, or `vendor:Struct/Field`."""

    text: str
    properties: dict[str, str]

    @classmethod
    def parse(cls, packet: bytes) -> "Xmp":
        if len(packet) > MAX_XMP_BYTES:
            raise UnusablePhotoError(
                f"its XMP is larger than the limit of {MAX_XMP_BYTES >> 20} MB"
            )
        text = packet.decode(errors="replace")
        uris = dict(NAMESPACE.findall(text))
        properties: dict[str, str] = {}
        for prefix, name, attribute, element in PROPERTY.findall(text):
            uri = uris.get(prefix, prefix).lower()
            vendor = next((vendor for vendor in VENDORS if vendor in uri), "")
            properties.setdefault(f"{vendor}:{name}", (attribute or element).strip())
        return cls(text, properties)

    def string(self, *names: str) -> str:
        """The value of the first of these properties that is present, or "" if none is."""
        return next(filter(None, map(self._value, names)), "")

    def number(self, *names: str) -> float | None:
        """The same as a number, which may be written as a fraction such as 11485529/262144."""
        top, _, bottom = self.string(*names).partition("/")
        try:
            value = float(top) / float(bottom or 1)
        except (ValueError, ZeroDivisionError):
            return None
        return value if math.isfinite(value) and abs(value) < MAX_NUMBER else None

    def _value(self, name: str) -> str:
        name, _, field = name.partition("/")
        if not field:
            return self.properties.get(name, "")
        # Several structs have fields of one name, so the search keeps within this struct.
        struct = name.partition(":")[2]
        if not (opening := re.search(rf":{struct}(?=[\s>])", self.text)):
            return ""
        body = self.text[opening.end() : opening.end() + MAX_STRUCT_CHARS]
        body = re.split(rf"/>|:{struct}>", body)[0]
        found = PROPERTY.findall(body)
        values = (attribute or element for _, key, attribute, element in found if key == field)
        return next(values, "").strip()
