"""A stream's timeline as a Plotly figure. It is plain data, so the report draws it without importing Plotly.

Plotly reads markup in text, so no name from a log may enter a figure.
"""

from collections.abc import Sequence
from datetime import datetime
from math import isfinite
from typing import Any, NamedTuple

type Figure = dict[str, Any]
type Stretch = tuple[float, float]

ALERT = "#c2410c"
_EPISODE, _SHIFT = "#6d28d9", "#a16207"
_MAX_NUMBERED = 50
"""More findings than this would hide each other's numbers."""
_MIN_LABELLED = 0.006
"""A regime gets its name if it covers this much of the axis per letter."""


class Regime(NamedTuple):
    start: float
    end: float
    label: str


class Mark(NamedTuple):
    start: float
    end: float
    number: int


class TimelineChart(NamedTuple):
    """All places are positions, or else milliseconds since 1970."""

    extent: Stretch
    places: Sequence[float]
    fitness: Sequence[float | None]
    precision: Sequence[float | None]
    regimes: Sequence[Regime]
    drifts: Sequence[Mark]
    episodes: Sequence[Mark]
    shifts: Sequence[Mark] = ()
    pending: Sequence[Stretch] = ()
    by_time: bool = False

    def figure(self) -> Figure:
        lowest = min((v for v in map(finite, (*self.fitness, *self.precision)) if v is not None), default=1)
        bottom = 1 - 1.1 * (1 - min(lowest, 0.96))
        top = 1 + 0.04 * (1 - bottom)
        gradual = [(start, end) for start, end, _ in self.drifts if end > start]
        roomy = len(self.drifts) + len(self.episodes) + len(self.shifts) <= _MAX_NUMBERED
        low = {"yaxis": "y2", "y": [0.08] * len(self.shifts)}
        traces = [
            _band("Gradual drift", gradual, "/", ALERT),
            _band("Episode", [(start, end) for start, end, _ in self.episodes], ".", _EPISODE),
            _band("Still running (pending)", self.pending, "x", "#8b95a3"),
            self._series("Fitness", self.fitness, "#1d4ed8", "solid"),
            self._series("Precision", self.precision, "#0f766e", "4px,2px"),
            _verticals([drift.start for drift in self.drifts]),
            _markers("Episode start", self.episodes, "diamond", _EPISODE, numbered=roomy),
            _markers("Shift", self.shifts, "square", _SHIFT, numbered=roomy) | low,
            _markers("Drift", self.drifts, "circle", ALERT, numbered=roomy),
        ]
        layout = chart_layout(by_time=self.by_time, height=250)
        layout["xaxis"]["range"] = padded(self.extent)
        layout["yaxis"] |= {"range": [bottom, top], "tickformat": ".1~%", "domain": [0, 0.86]}
        layout["yaxis2"] = {"range": [0, 1], "visible": False, "fixedrange": True, "overlaying": "y"}
        layout["yaxis3"] = {"range": [0, 2], "visible": False, "fixedrange": True, "domain": [0.86, 1]}
        layout["shapes"] = [self._strip(regime) for regime in self.regimes] if roomy else []
        return {"data": [trace for trace in traces if trace["x"]], "layout": layout}

    def _series(self, name: str, values: Sequence[float | None], colour: str, dash: str) -> Figure:
        return {
            "name": name,
            "x": list(self.places),
            "y": [value and round(value, 4) for value in map(finite, values)],
            "mode": "lines" if len(values) > 1 else "markers",
            "line": {"color": colour, "width": 1.8, "dash": dash},
            "hovertemplate": "%{x}<br>%{y:.1%}",
            "legendrank": 1,
        }

    def _strip(self, regime: Regime) -> Figure:
        roomy = regime.end - regime.start >= _MIN_LABELLED * (len(regime.label) + 3) * (
            self.extent[1] - self.extent[0]
        )
        return {
            "type": "rect",
            "layer": "below",
            "x0": regime.start,
            "x1": regime.end,
            "yref": "paper",
            "y0": 0.868,
            "y1": 0.964,
            "fillcolor": "#eef1f5",
            "line": {"width": 2, "color": "white"},
            "label": {"text": regime.label if roomy else "", "font": {"size": 11, "color": "#4b5565"}},
        }


def chart_layout(*, by_time: bool, height: int) -> Figure:
    across = {"type": "date"} if by_time else {"tickformat": ",d", "title": {"text": "Cases, in order"}}
    return {
        "height": height,
        "margin": {"l": 44, "r": 12, "t": 4, "b": 28},
        "font": {"family": "Inter, system-ui, sans-serif", "size": 12, "color": "#1c2430"},
        "plot_bgcolor": "white",
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "xaxis": {"showgrid": False, "zeroline": False, "ticks": "outside", "automargin": True, **across},
        "yaxis": {"gridcolor": "#e6e9ee", "zeroline": False, "fixedrange": True, "automargin": True},
    }


def millis(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


def finite(value: float | None) -> float | None:
    """JSON has no NaN."""
    return value if value is not None and isfinite(value) else None


def padded(extent: Stretch) -> list[float]:
    margin = max(0.012 * (extent[1] - extent[0]), 1)
    return [extent[0] - margin, extent[1] + margin]


def _band(name: str, stretches: Sequence[Stretch], pattern: str, colour: str) -> Figure:
    return {
        "name": name,
        "x": [x for start, end in stretches for x in (start, start, end, end, start, None)],
        "y": [0, 1, 1, 0, 0, None] * len(stretches),
        "yaxis": "y2",
        "mode": "lines",
        "line": {"width": 0.6, "color": colour},
        "fill": "toself",
        "fillpattern": {"shape": pattern, "fgcolor": colour, "bgcolor": "rgba(0,0,0,0)", "solidity": 0.12},
        "opacity": 0.45,
        "hoverinfo": "skip",
    }


def _markers(name: str, marks: Sequence[Mark], symbol: str, colour: str, *, numbered: bool) -> Figure:
    return {
        "name": name,
        "x": [mark.start for mark in marks],
        "y": [0.8 if numbered else 0.1] * len(marks),
        "yaxis": "y3",
        "mode": "markers+text" if numbered else "markers",
        "text": [str(mark.number) for mark in marks],
        "textfont": {"color": "white", "size": 11, "weight": 600},
        "marker": {"symbol": symbol, "size": 20 if numbered else 9, "color": colour},
        "cliponaxis": False,
        "showlegend": False,
        "hovertemplate": name + " %{text}<br>%{x}<extra></extra>",
    }


def _verticals(places: Sequence[float]) -> Figure:
    return {
        "name": "Drift start",
        "x": [x for place in places for x in (place, place, None)],
        "y": [0, 1, None] * len(places),
        "yaxis": "y2",
        "mode": "lines",
        "line": {"color": ALERT, "width": 1.4},
        "showlegend": False,
        "hoverinfo": "skip",
    }
