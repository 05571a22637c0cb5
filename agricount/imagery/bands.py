"""Which of a raster's bands are red, green, blue and alpha."""

import re

from rasterio.io import DatasetReader

from agricount.runtime.errors import AgricountError

ALPHA, OTHER = "alpha", "other"
# For each colour, the wavelengths that pass for it, and the best of them, in nanometres.
COLOURS_NM = {"red": (600, 690, 660), "green": (515, 590, 555), "blue": (430, 505, 475)}
INITIALS = {"r": "red", "g": "green", "b": "blue", "a": ALPHA, "n": OTHER, "re": OTHER}
NOT_A_COLOUR = re.compile(
    r"edge|infra|thermal|yellow|coastal|\b(\w{0,2}ir|pan\w*|nd\w\w|d[ste]m)\b"
)
WAVELENGTH_NM = re.compile(r"(?<![\d.])[4-9]\d\d(?!\d)")


def colour_bands(dataset: DatasetReader) -> tuple[int, ...]:
    """The numbers of the red, green and blue bands. A raster that lacks one is refused."""
    meanings = band_meanings(dataset)
    if all(colour in meanings for colour in COLOURS_NM):
        return tuple(_best_band(dataset, meanings, colour) for colour in COLOURS_NM)
    if dataset.count in (3, 4) and not any(meanings[:3]):
        return 1, 2, 3
    names = [
        description or meaning or "unnamed"
        for description, meaning in zip(dataset.descriptions, meanings, strict=True)
    ]
    missing = [colour for colour in COLOURS_NM if colour not in meanings]
    raise AgricountError(
        f"{dataset.name} has no band marked {' or '.join(missing)}: its bands are "
        f"{', '.join(names[:12])}. Export it in natural colour, or name its bands."
    )


def band_meanings(dataset: DatasetReader) -> list[str | None]:
    """For each band: red, green, blue, ALPHA, OTHER, or None where nothing says.

    A band's name comes first, since GDAL marks any three or four bytes as RGB and alpha.
    """
    return [
        _meaning(name) or _meaning(marked.name)
        for name, marked in zip(_names(dataset), dataset.colorinterp, strict=True)
    ]


def _names(dataset: DatasetReader) -> list[str]:
    """Each band's description, or else the wavelength that its tags give."""
    return [
        description or dataset.tags(band).get("wavelength", "")
        for band, description in enumerate(dataset.descriptions, 1)
    ]


def _meaning(name: str) -> str | None:
    """What a name such as `Blue-475`, `band_3_red`, `Red edge`, `G` or `668 nm` stands for."""
    name = name.strip().lower()
    words = re.findall(r"[a-z]+", name)
    if NOT_A_COLOUR.search(" ".join(words)):
        return OTHER
    if {"alpha", "mask", "transparency"} & set(words):
        return ALPHA
    wavelength = _wavelength_nm(name)
    if wavelength:
        fitting = (c for c, (low, high, _) in COLOURS_NM.items() if low <= wavelength <= high)
        return next(fitting, OTHER)
    named = [colour for colour in COLOURS_NM if colour in words]
    return named[0] if len(named) == 1 else INITIALS.get(name)


def _wavelength_nm(name: str) -> int | None:
    """The number in a name that holds nothing else but a colour and a unit."""
    found = WAVELENGTH_NM.search(name)
    others = set(re.findall(r"[a-z]+", name.lower())) - {*COLOURS_NM, "nm", "nanometers", "band"}
    return int(found[0]) if found and not others else None


def _best_band(dataset: DatasetReader, meanings: list[str | None], colour: str) -> int:
    """Of the bands of one colour, that of the best wavelength."""
    best_nm, names = COLOURS_NM[colour][2], _names(dataset)
    candidates = [index for index, meaning in enumerate(meanings) if meaning == colour]
    return 1 + min(candidates, key=lambda n: abs((_wavelength_nm(names[n]) or best_nm) - best_nm))
