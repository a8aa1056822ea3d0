"""Moving, scaling and clipping a shape, with its polygons, mask, keypoints and area in step."""

from collections.abc import Callable
from dataclasses import replace
from math import isfinite
from typing import Any

import numpy as np

from detcheck.formats.polygons import measure
from detcheck.model.shapes import Box, Point, Polygon, Shape, bounds
from detcheck.model.tables import BoxFlag

Scale = tuple[float, float]

_FARTHEST = 1e9  # beyond any image, and within what GEOS can compute with
_SLIGHT = 1e-3  # of the image; an overhang this small is pressed in, which keeps every vertex


def scaled(shape: Shape, scale: Scale) -> Shape:
    x, y = scale
    left, top, right, bottom = shape.box
    return replace(
        shape,
        box=(left * x, top * y, right * x, bottom * y),
        polygons=tuple(tuple((px * x, py * y) for px, py in p) for p in shape.polygons),
        keypoints=tuple((px * x, py * y, seen) for px, py, seen in shape.keypoints),
        area=None if shape.area is None or not isfinite(shape.area) else shape.area * x * y,
    )


def rounded(shape: Shape) -> Shape:
    """To whole pixels, with a box that had area keeping some."""
    left, top, right, bottom = (round(v) if isfinite(v) else v for v in shape.box)
    right += right == left and shape.box[2] > shape.box[0]
    bottom += bottom == top and shape.box[3] > shape.box[1]
    return replace(shape, box=(left, top, right, bottom))


def area_of(shape: Shape) -> float:
    """Of the mask, as COCO defines it, or else of the box."""
    area = 0.0
    if shape.mask:
        from pycocotools import mask as masks

        area = float(masks.area(shape.mask))
    elif shape.polygons:
        area = sum(_region(polygon).area for polygon in shape.polygons if is_valid(polygon))
    left, top, right, bottom = shape.box
    return area or abs((right - left) * (bottom - top))


def clipped(shape: Shape, frame: Box, own_box: bool, keep_vertices: bool) -> Shape | None:
    """None if nothing is left. `own_box` says that the box is written apart from the polygons."""
    low_x, low_y, high_x, high_y = frame

    def press(point: Point) -> Point:
        return min(max(point[0], low_x), high_x), min(max(point[1], low_y), high_y)

    box = (*press(shape.box[:2]), *press(shape.box[2:]))
    if box[2] <= box[0] or box[3] <= box[1]:
        return None
    polygons: list[Polygon] = []
    for polygon in shape.polygons:
        parts = _cut(polygon, frame, press, keep_vertices, one_part=not own_box)
        polygons += parts
    if tuple(polygons) == shape.polygons:
        area = shape.area if shape.polygons or shape.mask or shape.area is None else None
        result = replace(shape, box=box, area=area)
        return replace(result, area=area_of(result)) if area is None and own_box else result
    if not polygons and not own_box:
        return None
    sound = [polygon for polygon in polygons if is_valid(polygon)]
    if sound:
        # An edge that the cut moved is the box's too; any other stays as it was labelled.
        old = bounds(
            tuple(p for polygon in shape.polygons if is_valid(polygon) for p in polygon) or sound[0]
        )
        new = bounds(tuple(point for polygon in sound for point in polygon))
        edges = [
            n if n != o and abs(o - b) <= 1 else c
            for n, o, b, c in zip(new, old, shape.box, box, strict=True)
        ]
        box = (edges[0], edges[1], edges[2], edges[3])
    result = replace(shape, box=box, polygons=tuple(polygons))
    return result if shape.area is None else replace(result, area=area_of(result))


def is_valid(polygon: Polygon, text: bool = False) -> bool:
    numbers = np.array(polygon, float).ravel()
    return not measure(numbers, np.array([len(numbers)]), text)[1][0] & BoxFlag.BAD_POLYGON


def clockwise(polygon: Polygon) -> Polygon:
    """The same points, clockwise around their centre from the top-left one."""
    points = np.array(polygon)
    offsets = points - points.mean(axis=0)
    order = np.argsort(np.arctan2(offsets[:, 1], offsets[:, 0]), kind="stable")
    return from_top_left(tuple(polygon[index] for index in order))


def from_top_left(polygon: Polygon) -> Polygon:
    start = min(range(len(polygon)), key=lambda index: (sum(polygon[index]), polygon[index]))
    return polygon[start:] + polygon[:start]


def same_region(one: tuple[Polygon, ...], other: tuple[Polygon, ...], threshold: float) -> bool:
    if one == other:
        return True
    if not (one and other and all(map(is_valid, one + other))):
        return False
    import shapely

    first, second = (shapely.union_all(list(map(_region, group))) for group in (one, other))
    return bool(first.intersection(second).area >= threshold * first.union(second).area)


def _cut(
    polygon: Polygon,
    frame: Box,
    press: Callable[[Point], Point],
    keep_vertices: bool,
    one_part: bool,
) -> list[Polygon]:
    pressed = tuple(map(press, polygon))
    if pressed == polygon or not is_valid(polygon):
        return [polygon if not one_part else pressed]
    import shapely

    right, bottom = bounds(polygon)[2:]
    limit = frame[0], frame[1], min(frame[2], right + 1), min(frame[3], bottom + 1)
    inside = shapely.get_parts(_region(polygon).intersection(shapely.box(*limit)))
    parts = [part for part in inside if isinstance(part, shapely.Polygon) and part.area > 0]
    moved = np.abs(np.subtract(pressed, polygon)).max()
    slight = moved <= _SLIGHT * max(limit[2:])
    if parts and (keep_vertices or slight or (one_part and len(parts) > 1)):
        return [pressed]
    return [tuple((x, y) for x, y in part.exterior.coords[:-1]) for part in parts]


def _region(polygon: Polygon) -> Any:
    import shapely

    with np.errstate(all="ignore"):
        return shapely.make_valid(
            shapely.Polygon(np.clip(polygon, -_FARTHEST, _FARTHEST)),
            method="structure",
            keep_collapsed=False,
        )
