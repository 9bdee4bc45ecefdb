"""The shapes of a drift's process map. Before and after share one layout, so only the differences move."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from drift_tasks.measures.formats import duration
from drift_tasks.report.box_labels import box_labels, text_width
from drift_tasks.report.excerpt import Excerpt, Shares
from drift_tasks.report.layout import NODE_HEIGHT, Arc, Point, lay_out

TAG_WIDTH = 66
_LABEL_HEIGHT = 17
_LOOP_ROOM = 22
_ARROW = 7

type _Rectangle = tuple[float, float, float, float]
"""Its centre, width and height."""


class Box(NamedTuple):
    name: str
    lines: list[str]
    x: float
    y: float
    width: float
    """Of a marked one, with room for its share."""
    shares: Shares | None
    """None for the start and the end."""


class Line(NamedTuple):
    path: str
    head: str
    shares: Shares
    spots: list[Point]
    """Where a label may stand, the best first."""
    tag: Point | None = None
    """Where its share is written, if the explanation names it."""
    wait: Point | None = None
    """Where its wait is written, if there is room."""


class ProcessMap(NamedTuple):
    boxes: list[Box]
    lines: list[Line]
    width: float
    height: float
    left_out: list[str]


def process_map(found: Excerpt) -> ProcessMap:
    activities = map(
        _box, found.activities, box_labels(list(found.activities)), found.activities.values(), strict=True
    )
    boxes = [_box("Start", ["Start"], None), *activities, _box("End", ["End"], None)]
    node_of: dict[str | None, int] = {name: node for node, name in enumerate(found.activities, 1)}
    steps = {(node_of.get(a, 0), node_of.get(b, len(boxes) - 1)): s for (a, b), s in found.steps.items()}
    loops = {a: shares for (a, b), shares in steps.items() if a == b}
    flows = {(a, b): shares for (a, b), shares in steps.items() if a != b}
    layout = lay_out(
        [box.width for box in boxes],
        [_loop_room(loops.get(node)) for node in range(len(boxes))],
        [Arc(*step, shares.high, shares.named * (TAG_WIDTH - 8)) for step, shares in flows.items()],
    )
    boxes = [box._replace(x=x, y=y) for box, (x, y) in zip(boxes, layout.centres, strict=True)]
    lines = dict(zip(flows, map(_flow, layout.routes, flows.values(), strict=True), strict=True))
    lines |= {(node, node): _loop(boxes[node], shares) for node, shares in loops.items()}
    labelled = _labelled(lines, [(box.x, box.y, box.width, NODE_HEIGHT) for box in boxes], layout.width)
    used = {node for step in steps for node in step}
    return ProcessMap(
        [box for node, box in enumerate(boxes) if box.shares or node in used],
        sorted(labelled, key=lambda line: bool(line.shares.change)),  # The marked ones are drawn on top.
        layout.width,
        layout.height,
        found.left_out,
    )


def _box(name: str, lines: list[str], shares: Shares | None) -> Box:
    width = max(56, 20 + max(map(text_width, lines))) + TAG_WIDTH * bool(shares and shares.change)
    return Box(name, lines, 0, 0, width, shares)


def _loop_room(shares: Shares | None) -> float:
    return 0 if shares is None else _LOOP_ROOM + shares.named * TAG_WIDTH


def _flow(route: list[Point], shares: Shares) -> Line:
    (x, y), down = route[-1], 1 if route[-1][1] > route[0][1] else -1
    bends = list(pairwise([*route[:-1], (x, y - down * _ARROW)]))
    curves = "".join(
        f"C{x0:.0f} {(y0 + y1) / 2:.0f} {x1:.0f} {(y0 + y1) / 2:.0f} {x1:.0f} {y1:.0f}"
        for (x0, y0), (x1, y1) in bends
    )
    middles = [((x0 + x1) / 2, (y0 + y1) / 2) for (x0, y0), (x1, y1) in bends]
    head = f"M{x:.0f} {y:.0f}l-4.5 {-down * (_ARROW + 1)}h9z"
    # Where it passes a layer, fewer other lines are near.
    return Line(f"M{route[0][0]:.0f} {route[0][1]:.0f}{curves}", head, shares, middles[1::2] + middles[::2])


def _loop(box: Box, shares: Shares) -> Line:
    x, rise = box.x + box.width / 2, NODE_HEIGHT / 4
    path = f"M{x:.0f} {box.y - rise:.0f}c{_LOOP_ROOM} -6 {_LOOP_ROOM + 4} {2 * rise + 2} {_ARROW} {2 * rise}"
    head = f"M{x:.0f} {box.y + rise:.0f}l{_ARROW + 1} -4.5v9z"
    return Line(path, head, shares, [(x + _LOOP_ROOM + TAG_WIDTH / 2 - 4, box.y)])


def _labelled(lines: Mapping[tuple[int, int], Line], taken: list[_Rectangle], width: float) -> Iterator[Line]:
    """Every named step gets its share. Then waits go where they cover nothing and no other line is near."""

    def place(spots: Sequence[Point], size: float, shifts: Sequence[float]) -> Point | None:
        for x, y in ((x + shift, y) for shift in shifts for x, y in spots):
            label = (x, y, size, _LABEL_HEIGHT)
            if size / 2 <= x <= width - size / 2 and not any(_overlap(label, other) for other in taken):
                taken.append(label)
                return x, y
        return None

    nearby = sorted(range(-int(width), int(width), 6), key=abs)
    named = sorted((step for step in lines if lines[step].shares.named), key=lambda s: len(lines[s].spots))
    tags = {step: place(lines[step].spots, TAG_WIDTH, nearby) for step in named}
    for step, line in sorted(lines.items(), key=lambda item: item[1].shares.urgency, reverse=True):
        size = 0.85 * max((text_width(duration(wait)) for wait in line.shares.waits if wait), default=0)
        others = [(*spot, 0, 0) for other in lines.values() if other is not line for spot in other.spots]
        tag, spots = tags.get(step), list(line.spots)
        if tag:
            spots += [(tag[0] + side * (TAG_WIDTH + size + 2) / 2, tag[1]) for side in (1, -1)]
        alone = [s for s in spots if not any(_overlap((*s, size, _LABEL_HEIGHT), o) for o in others)]
        yield line._replace(tag=tag, wait=place(alone, size, (0,)) if size else None)


def _overlap(a: _Rectangle, b: _Rectangle) -> bool:
    return 2 * abs(a[0] - b[0]) < a[2] + b[2] and 2 * abs(a[1] - b[1]) < a[3] + b[3]
