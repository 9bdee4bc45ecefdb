"""A stream's timeline as a Plotly figure. It is plain data, so the report draws it without importing Plotly.

Plotly reads markup in text, so no name from a log may enter a figure.
"""

from collections.abc import Sequence
from math import isfinite
from typing import Any, NamedTuple

Figure = dict[str, Any]
Stretch = tuple[float, float]

ALERT = "#c2410c"
_EPISODE = "#6d28d9"
_MAX_NUMBERED = 50
"""More drifts than this would hide each other's numbers."""
_MIN_LABELLED = 0.006
"""A regime gets its name if it covers this much of the axis per letter."""


class Regime(NamedTuple):
    start: float
    end: float
    label: str


class TimelineChart(NamedTuple):
    """All places are positions, or else milliseconds since 1970."""

    extent: Stretch
    places: Sequence[float]
    fitness: Sequence[float]
    precision: Sequence[float]
    regimes: Sequence[Regime]
    drifts: Sequence[Stretch]
    episodes: Sequence[Stretch]
    pending: Sequence[Stretch] = ()
    by_time: bool = False

    def figure(self) -> Figure:
        lowest = min(filter(isfinite, (*self.fitness, *self.precision)), default=1)
        bottom = 1 - 1.1 * (1 - min(lowest, 0.96))
        top = 1 + 0.04 * (1 - bottom)
        gradual = [(start, end) for start, end in self.drifts if end > start]
        roomy = len(self.drifts) <= _MAX_NUMBERED
        traces = [
            _band("Gradual drift", gradual, "/", ALERT),
            _band("Episode", self.episodes, ".", _EPISODE),
            _band("Still running (pending)", self.pending, "x", "#8b95a3"),
            self._series("Fitness", self.fitness, "#1d4ed8", "solid"),
            self._series("Precision", self.precision, "#0f766e", "4px,2px"),
            _rules([start for start, _ in self.drifts]),
            _markers("Episode start", self.episodes, "diamond", _EPISODE, numbered=False),
            _markers("Drift", self.drifts, "circle", ALERT, numbered=roomy),
        ]
        layout = chart_layout(by_time=self.by_time, height=290)
        layout["xaxis"]["range"] = _padded(self.extent)
        layout["yaxis"] |= {"range": [bottom, top], "tickformat": ".1~%", "domain": [0, 0.86]}
        layout["yaxis2"] = {"range": [0, 1], "visible": False, "fixedrange": True, "overlaying": "y"}
        layout["yaxis3"] = {"range": [0, 2], "visible": False, "fixedrange": True, "domain": [0.86, 1]}
        layout["shapes"] = [self._strip(regime) for regime in self.regimes] if roomy else []
        return {"data": [trace for trace in traces if trace["x"]], "layout": layout}

    def _series(self, name: str, values: Sequence[float], colour: str, dash: str) -> Figure:
        return {
            "name": name,
            "x": list(self.places),
            "y": [round(value, 4) if isfinite(value) else None for value in values],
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


def _padded(extent: Stretch) -> list[float]:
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


def _markers(name: str, stretches: Sequence[Stretch], symbol: str, colour: str, *, numbered: bool) -> Figure:
    return {
        "name": name,
        "x": [start for start, _ in stretches],
        "y": [0.8 if numbered else 0.1] * len(stretches),
        "yaxis": "y3",
        "mode": "markers+text" if numbered else "markers",
        "text": [str(number) for number in range(1, len(stretches) + 1)],
        "textfont": {"color": "white", "size": 11, "weight": 600},
        "marker": {"symbol": symbol, "size": 21 if numbered else 9, "color": colour},
        "cliponaxis": False,
        "showlegend": False,
        "hovertemplate": name + " %{text}<br>%{x}<extra></extra>",
    }


def _rules(places: Sequence[float]) -> Figure:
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
