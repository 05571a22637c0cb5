"""Rewrites KML and GeoJSON that bend their standard, of which GDAL silently drops a part."""

import json
import logging
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement
from xml.parsers import expat

import shapely
import shapely.geometry

log = logging.getLogger(__name__)

KML_SHAPES = "Point", "LineString", "LinearRing", "Polygon", "MultiGeometry"
OUTLINE = "outerBoundaryIs"


def strict_kml(data: bytes, source: str) -> bytes:
    """The same places with one shape to a placemark, one ring to a boundary, and no pictures."""
    root = _parse_xml(data)
    for parent in list(root.iter()):
        for overlay in parent.findall("GroundOverlay"):  # GDAL reads its frame as a polygon
            parent.remove(overlay)
    for link in root.iter("NetworkLink"):
        log.warning("%s: the link to %s is not followed.", source, link.findtext(".//href"))
    for placemark in root.iter("Placemark"):
        drawn = [child for child in placemark if child.tag in KML_SHAPES]
        for shape in drawn:
            placemark.remove(shape)
        parts = [part for shape in drawn for part in _simple_shapes(shape)]
        holder = SubElement(placemark, "MultiGeometry") if len(parts) > 1 else placemark
        holder.extend(parts)
    return ElementTree.tostring(root, encoding="utf-8")


def _parse_xml(data: bytes) -> Element:
    """Parses without namespaces, since many programs use prefixes that they do not declare."""
    builder, parser = ElementTree.TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler = lambda tag, values: builder.start(tag.removeprefix("kml:"), values)
    parser.EndElementHandler = lambda tag: builder.end(tag.removeprefix("kml:"))
    parser.CharacterDataHandler = builder.data
    parser.Parse(data.lstrip(), True)
    return builder.close()


def _simple_shapes(shape: Element) -> list[Element]:
    """The points, paths and polygons in a shape. A hole goes with the outline before it."""
    if shape.tag == "MultiGeometry":
        return [part for child in shape for part in _simple_shapes(child)]
    if shape.tag == "LinearRing":
        shape.tag = "LineString"
    if shape.tag != "Polygon":
        return [shape] if shape.tag in KML_SHAPES else []
    polygons = [Element("Polygon")]
    for boundary in shape:
        for ring in boundary.findall("LinearRing"):
            if boundary.tag == OUTLINE and polygons[-1].find(OUTLINE) is not None:
                polygons.append(Element("Polygon"))
            SubElement(polygons[-1], boundary.tag).append(ring)
    return polygons


def strict_geojson(data: bytes) -> bytes:
    """The same features in one flat collection. Raises ValueError for a shape that is broken."""
    root = json.loads(data)
    if not (isinstance(root, dict) and root.get("type") == "FeatureCollection"):
        return data  # a single shape, or Esri's JSON: GDAL reads all of it or nothing
    features = list(_features(root))
    for number, feature in enumerate(features, 1):
        if feature.get("geometry"):
            try:
                feature["geometry"] = shapely.geometry.shape(feature["geometry"]).__geo_interface__
            except (
                shapely.errors.ShapelyError,
                ValueError,
                TypeError,
                LookupError,
                AttributeError,
            ):
                details = json.dumps(feature.get("properties"), ensure_ascii=False)[:80]
                raise ValueError(f"feature {number}, {details}, has a broken shape") from None
    return json.dumps(root | {"features": features}).encode()


def _features(item: Any) -> Iterator[dict[str, Any]]:
    """The features in a collection, also those that are nested, bare or not marked as features."""
    if not isinstance(item, dict):
        raise ValueError(f"{str(item)[:40]} is not a feature")
    if isinstance(item.get("features"), list):
        for member in item["features"]:
            yield from _features(member)
    elif "coordinates" in item or "geometries" in item:
        yield {"type": "Feature", "properties": {}, "geometry": item}
    else:
        yield item | {"type": "Feature"}
