"""Laying an image and its labels out on a panel. All that leaves here is small finite numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import atan2, ceil, degrees, dist, floor, isfinite, isnan
from typing import NamedTuple

from detcheck.model.shapes import Box, Point, Polygon, bounds, corners
from detcheck.reports.html.outlines import Outline, Size

WIDTH, HEIGHT = 400, 320  # of a panel that shares its card with another
INSET = 132

_PADDING = 16
_MARGIN = 6  # around a close-up
_REACH = 1.0  # in image sizes, how far past an edge the view follows a label
_FAR = 9999.0  # well off any panel
_SMALL = 40  # panel units under which a label gets a close-up
_SLIGHT = 5  # the same for an overhang
_DOT = 4  # panel units under which an outline is too small to see
_LEAST_CLOSE_UP = 16  # pixels
_MOST_POINTS = 1200  # in one path


class Shot(NamedTuple):
    """A thumbnail to be made."""

    path: str
    upright: bool
    crop: Box | None = None


@dataclass
class Subject:
    """An image with the labels to draw on it."""

    size: Size
    shot: Shot | None
    note: str  # shows where there are no pixels to cover it
    others: Sequence[Outline] = ()
    marked: Sequence[Outline] = ()
    rivals: Sequence[Outline] = ()  # what the marked label clashes with
    declared: Size | None = None  # a size that the label file wrongly gives
    numbered: bool = False  # whether the order of the marked polygon's points matters
    at_edge: bool = False  # whether the fault is where the marked label meets the image's edge


class Rect(NamedTuple):
    x: float
    y: float
    width: float
    height: float


@dataclass
class View:
    """What one SVG viewport holds."""

    frame: Rect
    shot: Shot | None
    shot_at: Rect
    paths: dict[str, str]  # by CSS class
    numbers: list[Point] = field(default_factory=list)


@dataclass
class Panel:
    caption: str
    width: int
    note: str
    whole: View
    close_up: View | None = None
    close_up_at: Point = (0, 0)
    ring: Point | None = None  # around what the close-up shows
    arrow: tuple[int, int, int] | None = None  # x, y and degrees, towards a label out of sight
    role: str = "bad"  # the colour of the marked labels
    stamp: str = ""  # written across it


class Camera(NamedTuple):
    """From pixels to panel units."""

    scale: float
    x: float
    y: float

    @classmethod
    def fitting(cls, region: Box, width: float, height: float, padding: float = 0) -> "Camera":
        left, top, right, bottom = region
        scale = min((width - 2 * padding) / (right - left), (height - 2 * padding) / (bottom - top))
        return cls(
            scale, (width - scale * (left + right)) / 2, (height - scale * (top + bottom)) / 2
        )

    def point(self, point: Point) -> Point:
        x, y = point[0] * self.scale + self.x, point[1] * self.scale + self.y
        return round(_clamp(x, -_FAR, _FAR), 1), round(_clamp(y, -_FAR, _FAR), 1)

    def rect(self, box: Box) -> Rect:
        """Unclamped, since pixels are stretched over it."""
        left, top, right, bottom = (value * self.scale for value in box)
        return Rect(
            *(round(v, 1) for v in (left + self.x, top + self.y, right - left, bottom - top))
        )


def draw(subject: Subject, caption: str, width: int = WIDTH, like: Subject | None = None) -> Panel:
    """`like` lends its view, so that a label can be compared before and after its repair."""
    guide = like or subject
    camera = Camera.fitting(_region(guide), width, HEIGHT, _PADDING)
    panel = Panel(caption, width, subject.note, _view(subject, camera))
    extent = _extent(guide.marked[0]) if len(guide.marked) == 1 else None
    if extent is None:
        return panel
    (left, top), (right, bottom) = camera.point(extent[:2]), camera.point(extent[2:])
    if right < 0 or bottom < 0 or left > width or top > HEIGHT:
        x = _clamp((left + right) / 2, _PADDING, width - _PADDING)
        y = _clamp((top + bottom) / 2, _PADDING, HEIGHT - _PADDING)
        panel.arrow = round(x), round(y), round(degrees(atan2(y - HEIGHT / 2, x - width / 2)))
    elif window := _close_up(guide, extent, camera.scale):
        x, y = panel.ring = camera.point(((window[0] + window[2]) / 2, (window[1] + window[3]) / 2))
        panel.close_up = _view(subject, Camera.fitting(window, INSET, INSET), window)
        panel.close_up_at = (
            _MARGIN if x > width / 2 else width - INSET - _MARGIN,
            _MARGIN if y > HEIGHT / 2 else HEIGHT - INSET - _MARGIN,
        )
        panel.whole.numbers = []
    return panel


def _region(subject: Subject) -> Box:
    """The image, and as much around it as the marked labels need, within reason."""
    width, height = subject.size
    points = [(0.0, 0.0), subject.size, subject.declared or subject.size]
    for outline in subject.marked:
        points += [outline.box[:2], outline.box[2:]]
        points += [point for polygon in outline.polygons for point in polygon]
    xs = [_clamp(x, -_REACH * width, (1 + _REACH) * width) for x, _ in points if isfinite(x)]
    ys = [_clamp(y, -_REACH * height, (1 + _REACH) * height) for _, y in points if isfinite(y)]
    return min(xs), min(ys), max(xs), max(ys)


def _close_up(subject: Subject, extent: Box, scale: float) -> Box | None:
    """A square around a fault that is too small to see on the whole image."""
    left, top, right, bottom = extent
    width, height = subject.size
    span = max(right - left, bottom - top)
    x, y = (left + right) / 2, (top + bottom) / 2
    if span * scale >= _SMALL:
        x, y = _clamp(x, 0, width), _clamp(y, 0, height)
        overhangs = (-left, -top, right - width, bottom - height)
        if not subject.at_edge or max(overhangs) * scale >= _SLIGHT:
            return None
        x, y = ((0, y), (x, 0), (width, y), (x, height))[overhangs.index(max(overhangs))]
        span = 3 * max(overhangs)
    half = max(span * 0.9, _LEAST_CLOSE_UP / 2)
    magnifies = 2 * half * scale < INSET * 0.6
    return (x - half, y - half, x + half, y + half) if magnifies else None


def _view(subject: Subject, camera: Camera, window: Box | None = None) -> View:
    width, height = subject.size
    shown, shot = (0.0, 0.0, width, height), subject.shot
    if window:
        left, top = max(floor(window[0]), 0), max(floor(window[1]), 0)
        shown = left, top, min(ceil(window[2]), width), min(ceil(window[3]), height)
        inside = shown[0] < shown[2] and shown[1] < shown[3]
        shot = shot._replace(crop=shown) if shot and inside else None
    open_ended = [outline for outline in subject.marked if not all(map(isfinite, outline.box))]
    closed = [outline for outline in subject.marked if all(map(isfinite, outline.box))]
    layers: dict[str, list[Polygon]] = {
        "declared": [corners((0, 0, *subject.declared))] if subject.declared else [],
        "other": [] if window else [p for o in subject.others for p in _rings(o, brief=True)],
        "rival": [ring for outline in subject.rivals for ring in _rings(outline)],
        "marked": [ring for outline in closed for ring in _rings(outline)],
        "dot": [(o.box[:2],) for o in closed if dist(o.box[:2], o.box[2:]) * camera.scale < _DOT],
        "open": [corners(_opened(outline.box)) for outline in open_ended],
    }
    paths = {name: _path(rings, camera) for name, rings in layers.items() if rings}
    view = View(camera.rect((0, 0, width, height)), shot, camera.rect(shown), paths)
    if subject.numbered and closed and closed[0].polygons and len(closed[0].polygons[0]) <= 8:
        view.numbers = _beside([camera.point(p) for p in _finite(closed[0].polygons[0])])
    return view


def _rings(outline: Outline, brief: bool = False) -> list[Polygon]:
    rings = list(filter(None, map(_finite, outline.polygons)))
    with_box = not rings or (outline.own_box and not brief)
    return [corners(outline.box), *rings] if with_box and _extent(outline) else rings


def _path(rings: list[Polygon], camera: Camera) -> str:
    """Thinned to a bounded length. A ring of one point draws a dot, by its round caps."""
    rings = rings[: _MOST_POINTS // 4]
    most = _MOST_POINTS // len(rings)
    thinned = (map(camera.point, ring[:: ceil(len(ring) / most)]) for ring in rings)
    return "".join("M" + " ".join(f"{x:g} {y:g}" for x, y in ring) + "Z" for ring in thinned)


def _beside(points: list[Point]) -> list[Point]:
    """Each moved away from their centre, to leave the corner itself in sight."""
    if not points:
        return []
    left, top, right, bottom = bounds(tuple(points))
    centre_x, centre_y = (left + right) / 2, (top + bottom) / 2
    return [
        (round(x + (9 if x > centre_x else -9), 1), round(y + (9 if y > centre_y else -9), 1))
        for x, y in points
    ]


def _extent(outline: Outline) -> Box | None:
    """With its ends in order; None unless it is finite."""
    return bounds(corners(outline.box)) if all(map(isfinite, outline.box)) else None


def _opened(box: Box) -> Box:
    """A side that is not a number could be anywhere, so it is put out of sight."""
    ends = (float("-inf"), float("-inf"), float("inf"), float("inf"))
    left, top, right, bottom = (e if isnan(v) else v for v, e in zip(box, ends, strict=True))
    return left, top, right, bottom


def _finite(points: Iterable[Point]) -> Polygon:
    return tuple(point for point in points if all(map(isfinite, point)))


def _clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
