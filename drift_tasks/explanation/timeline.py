"""A stream's timeline as a Plotly figure. It is plain data, so the report draws it without importing Plotly.

Plotly reads markup in text, so no name from a log may enter a figure.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

Figure = dict[str, Any]
Stretch = tuple[float, float]

INK, ACCENT, _GRID = "#1c2430", "#1d4ed8", "#e6e9ee"
_MIN_LABELLED = 0.006
"""A regime gets its name if it covers this much of the axis per letter."""


class Regime(NamedTuple):
    start: float
    end: float
    label: str


class Timeline(NamedTuple):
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
        lowest = min((value for value in (*self.fitness, *self.precision) if value >= 0), default=1)
        bottom = 1 - 1.1 * (1 - min(lowest, 0.96))
        top = 1 + 0.04 * (1 - bottom)
        gradual = [(start, end) for start, end in self.drifts if end > start]
        traces = [
            _band("Gradual drift", gradual, "/", "#c2410c"),
            _band("Episode", self.episodes, ".", "#6d28d9"),
            _band("Still running (pending)", self.pending, "x", "#8b95a3"),
            self._series("Fitness", self.fitness, ACCENT, "solid"),
            self._series("Precision", self.precision, "#0f766e", "4px,2px"),
            _markers("Drift", self.drifts, "circle", "#c2410c", numbered=True),
            _markers("Episode start", self.episodes, "diamond", "#6d28d9", numbered=False),
        ]
        layout = chart_layout(by_time=self.by_time, height=290)
        layout["xaxis"]["range"] = _padded(self.extent)
        layout["yaxis"] |= {"range": [bottom, top], "tickformat": ".1~%", "domain": [0, 0.86]}
        layout["yaxis2"] = {"range": [0, 1], "visible": False, "fixedrange": True, "overlaying": "y"}
        layout["yaxis3"] = {"range": [0, 2], "visible": False, "fixedrange": True, "domain": [0.86, 1]}
        layout["shapes"] = [*map(self._strip, self.regimes), *(_rule(start) for start, _ in self.drifts)]
        return {"data": [trace for trace in traces if trace["x"]], "layout": layout}

    def _series(self, name: str, values: Sequence[float], colour: str, dash: str) -> Figure:
        return {
            "name": name,
            "x": list(self.places),
            "y": [round(value, 4) if value >= 0 else None for value in values],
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
            "y0": 0.885,
            "y1": 0.975,
            "fillcolor": "#eef1f5",
            "line": {"width": 2, "color": "white"},
            "label": {"text": regime.label if roomy else "", "font": {"size": 11, "color": "#4b5565"}},
        }


def chart_layout(*, by_time: bool, height: int) -> Figure:
    across = {"type": "date"} if by_time else {"tickformat": ",d", "title": {"text": "Cases, in order"}}
    return {
        "height": height,
        "margin": {"l": 44, "r": 12, "t": 4, "b": 28},
        "font": {"family": "Inter, system-ui, sans-serif", "size": 12, "color": INK},
        "plot_bgcolor": "white",
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "xaxis": {"showgrid": False, "zeroline": False, "ticks": "outside", "automargin": True, **across},
        "yaxis": {"gridcolor": _GRID, "zeroline": False, "fixedrange": True, "automargin": True},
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
        "y": [1 if numbered else 0.1] * len(stretches),
        "yaxis": "y3",
        "mode": "markers+text" if numbered else "markers",
        "text": [str(number) for number in range(1, len(stretches) + 1)],
        "textfont": {"color": "white", "size": 11, "weight": 600},
        "marker": {"symbol": symbol, "size": 21 if numbered else 9, "color": colour},
        "cliponaxis": False,
        "showlegend": False,
        "hovertemplate": name + " %{text}<br>%{x}<extra></extra>",
    }


def _rule(place: float) -> Figure:
    line = {"color": "#c2410c", "width": 1.2}
    return {"type": "line", "x0": place, "x1": place, "yref": "paper", "y0": 0, "y1": 0.89, "line": line}
