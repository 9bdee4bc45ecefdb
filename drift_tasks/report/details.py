"""The detailed part of an audit's report: what the page's cards and timelines take from the tables."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise

from drift_tasks.report.chart import Figure, Mark, Regime, TimelineChart, millis
from drift_tasks.report.excerpt import excerpt_of, of_all_cases
from drift_tasks.report.finding import CHANGES, Finding
from drift_tasks.report.process_map import ProcessMap, process_map
from drift_tasks.report.results import Results
from drift_tasks.report.series_chart import SeriesChart, series_chart
from drift_tasks.tables import Row

_MAX_REGIMES = 4


class Details:
    def __init__(
        self, results: Results, streams: Sequence[Row], findings: Sequence[Finding], n_cards: int
    ) -> None:
        self.streams = streams
        self.anchors = {stream["stream"]: f"s{index}" for index, stream in enumerate(streams)}
        self.changes: dict[str, list[Finding]] = {name: [] for name in self.anchors}
        for finding in findings:
            if finding.number:
                self.changes.get(finding.stream, []).append(finding)
        # The streams take turns, so that one with many findings leaves cards for the others.
        turns = [(not f.is_new, turn, f) for own in self.changes.values() for turn, f in enumerate(own)]
        carded = [finding for *_, finding in sorted(turns, key=lambda entry: entry[:2])[:n_cards]]
        self.cards = {finding: f"{self.anchors[finding.stream]}d{finding.number}" for finding in carded}
        self._by_stream = cache(lambda table: results.by_stream(table, self.anchors))

    def _rows(self, table: str, stream: str, **values: object) -> list[Row]:
        return [row for row in self._by_stream(table)[stream] if values.items() <= row.items()]

    def series(self, finding: Finding) -> SeriesChart | None:
        rows = sorted(
            self._rows("series", finding.stream, finding_id=finding.id), key=lambda row: row["time"]
        )
        return series_chart(rows, finding) if rows else None

    def lines(self, drift: Finding) -> list[Row]:
        return sorted(self._rows("changes", drift.stream, drift_id=drift.id), key=lambda row: row["rank"])

    def regimes(self, drift: Finding) -> dict[str, Row]:
        numbers = {"before": drift.row["regime"] - 1, "after": drift.row["regime"]}
        return {side: self._rows("regimes", drift.stream, regime=n)[0] for side, n in numbers.items()}

    def map(self, drift: Finding) -> ProcessMap | None:
        old, new = (self._rows("relations", drift.stream, regime=drift.row["regime"] - n) for n in (1, 0))
        lines = of_all_cases(self.lines(drift), old, new) if drift.is_confined else self.lines(drift)
        return process_map(excerpt_of(old, new, lines)) if old and new else None

    def waits(self, stream: Row) -> tuple[list[Row], dict[tuple[str, str], dict[int, Row]]]:
        """The latest regimes, and their rows by measure and activity, those that take the most time first."""
        rows = [row for row in self._rows("waits", stream["stream"]) if row["median_seconds"] is not None]
        numbers = sorted({row["regime"] for row in rows})[-_MAX_REGIMES:]
        grid: dict[tuple[str, str], dict[int, Row]] = {}
        for row in sorted(rows, key=lambda r: (r["measure"] != "duration", -r["n"] * r["median_seconds"])):
            if row["regime"] in numbers and (row["median_seconds"] or row["p90_seconds"]):
                grid.setdefault((row["measure"], row["activity"]), {})[row["regime"]] = row
        return [row for row in self._rows("regimes", stream["stream"]) if row["regime"] in numbers], grid

    def timeline(self, stream: Row) -> Figure | None:
        name = stream["stream"]
        if not (points := sorted(self._rows("conformance", name), key=lambda row: row["position"])):
            return None
        times = [row["time"] for row in points]
        # Cases in file order, or loaded at one instant, have times that make no axis.
        by_time = None not in times and times[0] < times[-1] and all(a <= b for a, b in pairwise(times))
        places = [millis(time) for time in times] if by_time else [row["position"] for row in points]
        bands = [_band(row, by_time) for row in self._rows("regimes", name) if row["n_cases"]]
        marks: dict[str, list[Mark]] = {kind: [] for kind in CHANGES}
        for finding in self.changes[name]:
            marks[finding.kind] += _marks(finding, by_time)
        edges = [*places, *(edge for band in bands for edge in band[:2])]
        first, last = min(edges), max(edges)
        pending = millis(stream["pending_since"] or times[0]) if by_time else last - stream["n_pending"]
        edges += [mark.start for own in marks.values() for mark in own]
        return TimelineChart(
            extent=(min(edges), max(edges)),
            places=places,
            fitness=[row["fitness"] for row in points],
            precision=[row["precision"] for row in points],
            regimes=bands,
            drifts=marks["drift"],
            episodes=marks["episode"],
            shifts=marks["shift"],
            pending=[(max(pending, first), last)] if stream["n_pending"] else [],
            by_time=by_time,
        ).figure()


def _marks(finding: Finding, by_time: bool) -> list[Mark]:
    """A shift has no position."""
    if by_time and finding.began:
        return [Mark(millis(finding.began), millis(finding.ended or finding.began), finding.number)]
    if by_time or finding.kind == "shift":
        return []
    return [Mark(finding.row["start_position"], finding.row["end_position"], finding.number)]


def _band(regime: Row, by_time: bool) -> Regime:
    label = f"Regime {regime['regime']}" + (
        "" if regime["repeats"] is None else f", like {regime['repeats']}"
    )
    if by_time:
        return Regime(millis(regime["start_time"]), millis(regime["end_time"]), label)
    return Regime(regime["start_position"], regime["end_position"], label)
