"""The measure behind a finding, period by period, with its level before and after."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from drift_tasks.measures.formats import duration, percent, rounded
from drift_tasks.report.chart import ALERT, Figure, chart_layout, finite, millis, padded
from drift_tasks.report.finding import Finding
from drift_tasks.tables import Row

_TIME_UNITS = {"d": 86_400, "h": 3600, "min": 60, "s": 1}
_BEFORE = "#475569"
_HEADROOM = 5
"""The axis ends at this multiple of the level, so that one wild value does not flatten the chart."""


class SeriesChart(NamedTuple):
    figure: Figure
    caption: str
    levels: dict[str, str]
    """In words, before and after. They stand above the figure, where they can neither collide nor be cut."""


def series_chart(rows: Sequence[Row], finding: Finding) -> SeriesChart:
    """From a finding's rows of `series`, in order of time."""
    unit, starts = rows[0]["unit"], [millis(row["time"]) for row in rows]
    length = min((b - a for a, b in pairwise(starts)), default=0)
    values, levels = ([finite(row[name]) for row in rows] for name in ("value", "level"))
    bottom, top = _reach(min, values, levels), _reach(max, values, levels)
    top = top if top > bottom else 1
    name, scale = next((u for u in _TIME_UNITS.items() if top >= 2 * u[1]), ("s", 1))
    scale = scale if unit == "seconds" else 1
    most = max(row["trials"] or 0 for row in rows) or 1
    dots = {
        "name": "Measured",
        "x": [start + length // 2 for start in starts],
        "y": [None if value is None else min(max(value, bottom), top) / scale for value in values],
        "text": [_hover(value, row) for value, row in zip(values, rows, strict=True)],
        "mode": "markers",
        "marker": {
            "color": "#7c9ce6",
            "size": [round(3 + 5 * ((row["trials"] or most) / most) ** 0.5, 1) for row in rows],
            "symbol": ["circle" if bottom <= (value or 0) <= top else "x" for value in values],
            "line": {"width": 0},
        },
        "hovertemplate": "%{x}<br>%{text}<extra></extra>",
    }
    layout, traces = chart_layout(by_time=True, height=170), [dots]
    ended_at = None if finding.kind == "drift" else finding.ended  # A gradual drift's end undoes nothing.
    moments, said = [millis(moment) for moment in (finding.began, ended_at) if moment], {}
    for side, word in enumerate(("before", "after", "since it ended")):
        own = [
            (start, level)
            for start, level in zip(starts, levels, strict=True)
            if level is not None and sum(start + length / 2 >= moment for moment in moments) == side
        ]
        if own:
            places, heights = zip(*own, (own[-1][0] + length, own[-1][1]), strict=True)
            traces.append(_level(word, places, [height / scale for height in heights]))
            said[word] = _spelled(median(heights[:-1]), unit)
    layout["showlegend"], room = False, 0.06 * (top - bottom)
    layout["shapes"] = [_vertical(moment) for moment in moments]
    layout["xaxis"]["range"] = padded((min(starts[0], *moments), max(starts[-1] + length, *moments)))
    layout["yaxis"] |= {"range": [(bottom - room) / scale, (top + room) / scale], "nticks": 5}
    layout["yaxis"] |= {"share": {"tickformat": "~%"}, "seconds": {"ticksuffix": f" {name}"}}.get(unit, {})
    caption = (rows[0]["label"] or "") + (f", in {unit}" if unit and unit not in ("share", "seconds") else "")
    return SeriesChart({"data": traces, "layout": layout}, caption, said)


def _reach(
    farthest: Callable[[list[float]], float], values: Sequence[float | None], levels: Sequence[float | None]
) -> float:
    """How far the axis runs from zero, up or down."""
    value, level = (farthest([0, *filter(None, column)]) for column in (values, levels))
    return min(farthest([value, level]), _HEADROOM * level or value, key=abs)


def _spelled(value: float, unit: str) -> str:
    """Other units are free text, which stands in the caption."""
    return percent(value) if unit == "share" else duration(value) if unit == "seconds" else rounded(value, 3)


def _hover(value: float | None, row: Row) -> str:
    if value is None:
        return ""
    return _spelled(value, row["unit"]) + (f", from {row['trials']:,} seen" if row["trials"] else "")


def _level(name: str, places: Sequence[float], heights: Sequence[float]) -> Figure:
    line = {"color": ALERT if name == "after" else _BEFORE, "width": 2.4, "shape": "hv"}
    return {"name": name, "x": places, "y": heights, "mode": "lines", "line": line, "hoverinfo": "skip"}


def _vertical(place: float) -> Figure:
    line = {"color": ALERT, "width": 1.2, "dash": "3px,3px"}
    return {"type": "line", "x0": place, "x1": place, "yref": "paper", "y0": 0, "y1": 1, "line": line}
