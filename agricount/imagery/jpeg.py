"""Edits to a JPEG's bytes that leave its pixels as they are."""

import re
from collections.abc import Iterator

START_OF_IMAGE, END_OF_IMAGE = b"\xff\xd8", b"\xff\xd9"
BASELINE_FRAME, EXTENDED_FRAME, START_OF_SCAN, ADOBE = 0xC0, 0xC1, 0xDA, 0xEE
METADATA = range(0xE0, 0xF0)  # APP0 to APP15
SEGMENT_MARKER = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
ADOBE_UNTRANSFORMED = 0  # the pixels are RGB, where a decoder would otherwise assume YCbCr
ALL_COEFFICIENTS = bytes([0, 63, 0])  # how the header of every sequential scan should end
MOST_BYTES_LIKE_PADDING = 2  # the data's own last bytes may equal the padding that follows them


def top_rows(data: bytes, rows: int) -> bytes:
    """A baseline JPEG that states fewer rows, so that the decoder stops there."""
    for kind, start, _ in _header_segments(data):
        if kind == BASELINE_FRAME:
            view, height_at = memoryview(data), start + 5
            return b"".join([view[:height_at], rows.to_bytes(2), view[height_at + 2 :]])
    return data


def without_quirks(data: bytes) -> Iterator[bytes]:
    """Versions of a JPEG without the harmless faults at which a strict decoder stops.

    Those are odd metadata, stray bytes between segments, a wrong scan header, padding after the
    pixels, and a missing end marker. If the pixels are intact, one of the versions decodes cleanly.
    """
    header, scan_start, sequential = bytearray(START_OF_IMAGE), 0, False
    for kind, start, scan_start in _header_segments(data):
        segment = data[start:scan_start]
        sequential |= kind in (BASELINE_FRAME, EXTENDED_FRAME)
        if kind == START_OF_SCAN and sequential:
            segment = segment[: -len(ALL_COEFFICIENTS)] + ALL_COEFFICIENTS
        if kind not in METADATA or (kind == ADOBE and segment[-1] == ADOBE_UNTRANSFORMED):
            header += segment
    scan = data[scan_start:].partition(END_OF_IMAGE)[0].rstrip(b"\xff")
    # Only a run of one value is padding: other bytes left over mean that the decoder lost its way.
    unpadded = len(scan.rstrip(scan[-1:]))
    for length in range(unpadded, min(unpadded + MOST_BYTES_LIKE_PADDING, len(scan)) + 1):
        yield b"".join([header, scan[:length], END_OF_IMAGE])


def _header_segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """The kind, start and end of each segment, up to the first scan's header."""
    end = len(START_OF_IMAGE)
    while marker := SEGMENT_MARKER.search(data, end):
        start, kind = marker.start(), marker[0][1]
        end = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        yield kind, start, end
        if kind == START_OF_SCAN:
            return
