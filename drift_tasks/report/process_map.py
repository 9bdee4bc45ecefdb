"""The shapes of a drift's process map. Before and after share one layout, so only the differences move."""

import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from drift_tasks.report.excerpt import Excerpt, Shares
from drift_tasks.report.layout import NODE_HEIGHT, Arc, Point, lay_out

_LINE = 20
_LETTER_WIDTH = 6.7
_TAG_WIDTH, _TAG_HEIGHT = 66, 17
_TAG_ROOM = _TAG_WIDTH - 8
_LOOP_ROOM = 22
_ARROW = 7


class Box(NamedTuple):
    name: str
    lines: list[str]
    x: float
    y: float
    width: float
    shares: Shares | None
    """None for the start and the end."""


class Line(NamedTuple):
    path: str
    head: str
    tag: Point | None
    """Where its share is written, if it is marked."""
    shares: Shares


class ProcessMap(NamedTuple):
    boxes: list[Box]
    lines: list[Line]
    width: float
    height: float
    n_shown: int
    n_activities: int


def process_map(found: Excerpt) -> ProcessMap:
    boxes = [_box("Start", None), *(_box(*entry) for entry in found.activities.items()), _box("End", None)]
    node_of: dict[str | None, int] = {name: node for node, name in enumerate(found.activities, 1)}
    steps = {(node_of.get(a, 0), node_of.get(b, len(boxes) - 1)): s for (a, b), s in found.steps.items()}
    loops = {a: shares for (a, b), shares in steps.items() if a == b}
    flows = {(a, b): shares for (a, b), shares in steps.items() if a != b}
    tagged = [shares.named for shares in flows.values()]
    layout = lay_out(
        [box.width for box in boxes],
        [_loop_room(loops.get(node)) for node in range(len(boxes))],
        [Arc(*step, flows[step].high, tag * _TAG_ROOM) for step, tag in zip(flows, tagged, strict=True)],
    )
    boxes = [box._replace(x=x, y=y) for box, (x, y) in zip(boxes, layout.centres, strict=True)]
    lines = list(_flows(layout.routes, list(flows.values()), tagged))
    lines += [_loop(boxes[node], shares) for node, shares in loops.items()]
    lines.sort(key=lambda line: bool(line.shares.change))  # The marked ones are drawn on top.
    used = {node for step in steps for node in step}
    shown = [box for node, box in enumerate(boxes) if box.shares or node in used]
    return ProcessMap(shown, lines, layout.width, layout.height, len(found.activities), found.n_activities)


def _box(name: str, shares: Shares | None) -> Box:
    lines = _wrapped(name)
    return Box(name, lines, 0, 0, max(56, 20 + max(map(_text_width, lines))), shares)


def _wrapped(name: str) -> list[str]:
    """Two lines at most. Long names often differ only at their ends, so the middle gives way."""
    lines = textwrap.wrap(name[: 4 * _LINE], _LINE) or [name]
    return lines if len(lines) <= 2 and len(name) <= 4 * _LINE else [lines[0], "…" + name[1 - _LINE :]]


def _text_width(text: str) -> float:
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    broad = 0.25 * sum(map(str.isupper, text)) + 0.5 * sum(map(text.count, "MWmw@"))
    return _LETTER_WIDTH * (len(text) + 0.8 * wide + broad)


def _loop_room(shares: Shares | None) -> float:
    return 0 if shares is None else _LOOP_ROOM + bool(shares.change) * _TAG_ROOM


def _flows(routes: Sequence[list[Point]], shares: Sequence[Shares], tagged: Sequence[bool]) -> Iterator[Line]:
    taken: list[tuple[Point, str]] = []
    for route, own, has_tag in sorted(
        zip(routes, shares, tagged, strict=True), key=lambda line: len(line[0])
    ):
        (x, y), down = route[-1], 1 if route[-1][1] > route[0][1] else -1
        bends = [*route[:-1], (x, y - down * _ARROW)]
        curves = "".join(
            f"C{x0:.0f} {(y0 + y1) / 2:.0f} {x1:.0f} {(y0 + y1) / 2:.0f} {x1:.0f} {y1:.0f}"
            for (x0, y0), (x1, y1) in pairwise(bends)
        )
        tag = _free_spot(
            bends, [spot for spot, other in taken if {other, own.change} != {"appeared", "vanished"}]
        )
        if has_tag:
            taken.append((tag, own.change))
        head = f"M{x:.0f} {y:.0f}l-4.5 {-down * (_ARROW + 1)}h9z"
        yield Line(f"M{route[0][0]:.0f} {route[0][1]:.0f}{curves}", head, tag if has_tag else None, own)


def _free_spot(bends: Sequence[Point], taken: Sequence[Point]) -> Point:
    """Where a step's share is written: at best where it passes a layer, and clear of the other shares."""
    middles = [((x0 + x1) / 2, (y0 + y1) / 2) for (x0, y0), (x1, y1) in pairwise(bends)]
    x, y = middles[0]
    spots = [
        *middles[1::2],
        *middles[::2],
        *((x + shift * _TAG_WIDTH, y) for shift in (0.4, -0.4, 0.7, -0.7)),
    ]
    return min(spots, key=lambda spot: sum(_overlap(spot, other) for other in taken))


def _overlap(a: Point, b: Point) -> float:
    return max(_TAG_WIDTH - abs(a[0] - b[0]), 0) * (abs(a[1] - b[1]) < _TAG_HEIGHT)


def _loop(box: Box, shares: Shares) -> Line:
    x, rise = box.x + box.width / 2, NODE_HEIGHT / 4
    path = f"M{x:.0f} {box.y - rise:.0f}c{_LOOP_ROOM} -6 {_LOOP_ROOM + 4} {2 * rise + 2} {_ARROW} {2 * rise}"
    head = f"M{x:.0f} {box.y + rise:.0f}l{_ARROW + 1} -4.5v9z"
    return Line(path, head, (x + _LOOP_ROOM + _TAG_WIDTH / 2 - 4, box.y) if shares.change else None, shares)
