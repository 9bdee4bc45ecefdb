"""The detailed part of an audit's report: per stream a timeline, and per drift a card."""

from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from drift_tasks.report.chart import Figure, Regime, Stretch, TimelineChart
from drift_tasks.report.excerpt import excerpt_of
from drift_tasks.report.overview import Finding
from drift_tasks.report.process_map import ProcessMap, process_map
from drift_tasks.report.results import Results, Row


class Card(NamedTuple):
    drift: Finding
    changes: list[Row]
    rules: list[Row]
    before: Row
    after: Row
    map: ProcessMap | None


class Section(NamedTuple):
    stream: Row
    figure: Figure | None
    cards: list[Card]
    n_drifts: int
    episodes: list[Finding]


def sections_of(
    results: Results, streams: Sequence[Row], findings: Sequence[Finding], max_cards: int
) -> list[Section]:
    own: dict[str, list[Finding]] = {stream["stream"]: [] for stream in streams}
    for finding in findings:
        own.get(finding.stream, []).append(finding)
    regimes, conformance = (results.by_stream(table, own) for table in ("regimes", "conformance"))
    cards = _cards(results, _share_out(list(own.values()), max_cards), regimes)
    sections = []
    for stream, (name, found) in zip(streams, own.items(), strict=True):
        drifts, episodes = ([f for f in found if f.kind == kind] for kind in ("drift", "episode"))
        figure = _figure(stream, conformance[name], regimes[name], drifts, episodes)
        shown = sorted((c for c in cards if c.drift.stream == name), key=lambda card: -card.drift.number)
        sections.append(Section(stream, figure, shown, len(drifts), episodes))
    return sections


def _share_out(per_stream: Sequence[list[Finding]], limit: int) -> list[Finding]:
    """The streams take turns, so that one with many drifts leaves cards for the others."""
    turns = [(not f.is_new, turn, f) for own in per_stream for turn, f in enumerate(own) if f.kind == "drift"]
    return [finding for _, _, finding in sorted(turns, key=lambda entry: entry[:2])[:limit]]


def _cards(results: Results, drifts: Sequence[Finding], regimes: dict[str, list[Row]]) -> list[Card]:
    names = {drift.stream for drift in drifts}
    changes, relations = (results.by_stream(table, names) for table in ("changes", "relations"))
    cards = []
    for drift in drifts:
        own = [row for row in changes[drift.stream] if row["drift_id"] == drift.row["drift_id"]]
        own.sort(key=lambda row: row["rank"])
        numbers = (drift.row["regime"] - 1, drift.row["regime"])
        before, after = (next(row for row in regimes[drift.stream] if row["regime"] == n) for n in numbers)
        old, new = ([row for row in relations[drift.stream] if row["regime"] == n] for n in numbers)
        drawing = process_map(excerpt_of(old, new, own)) if old and new else None
        steps = [row for row in own if row["subject"] != "rule"]
        cards.append(
            Card(drift, steps, [row for row in own if row["subject"] == "rule"], before, after, drawing)
        )
    return cards


def _millis(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


def _figure(
    stream: Row, points: list[Row], regimes: list[Row], drifts: list[Finding], episodes: list[Finding]
) -> Figure | None:
    if not points:
        return None
    points.sort(key=lambda row: row["position"])
    times = [row["time"] for row in points]
    # Cases in file order, or loaded at one instant, have times that make no axis.
    by_time = None not in times and times[0] < times[-1] and all(a <= b for a, b in pairwise(times))

    def stretch(row: Row) -> Stretch:
        if by_time and row["start_time"] and row["end_time"]:
            return _millis(row["start_time"]), _millis(row["end_time"])
        return row["start_position"], row["end_position"]

    places = [_millis(time) for time in times] if by_time else [row["position"] for row in points]
    bands = [Regime(*stretch(row), _regime_label(row)) for row in regimes if row["n_cases"]]
    edges = [*places, *(edge for band in bands for edge in band[:2])]
    end = max(edges)
    pending = _millis(stream["pending_since"] or times[0]) if by_time else end - stream["n_pending"]
    return TimelineChart(
        extent=(min(edges), end),
        places=places,
        fitness=[_number(row["fitness"]) for row in points],
        precision=[_number(row["precision"]) for row in points],
        regimes=bands,
        drifts=[stretch(drift.row) for drift in sorted(drifts, key=lambda drift: drift.number)],
        episodes=[stretch(episode.row) for episode in episodes],
        pending=[(max(pending, min(edges)), end)] if stream["n_pending"] else [],
        by_time=by_time,
    ).figure()


def _number(value: float | None) -> float:
    return float("nan") if value is None else value


def _regime_label(row: Row) -> str:
    return f"Regime {row['regime']}" + ("" if row["repeats"] is None else f", like {row['repeats']}")
