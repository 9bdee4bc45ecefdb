"""What `detect` returns: a stream's drifts, which display, plot and convert themselves."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from html import escape
from typing import Any, Literal, overload

from drift_tasks.detection.result import Conformance
from drift_tasks.errors import InputError
from drift_tasks.explanation.findings import Change, Drift, Episode, Findings, Shift
from drift_tasks.log.arrays import to_datetime
from drift_tasks.measures.formats import count
from drift_tasks.report.chart import Mark, Regime, TimelineChart
from drift_tasks.report.finding import CHANGES, MAX_LISTED, Finding, findings_listing, told_together
from drift_tasks.report.listing import Listing, to_html
from drift_tasks.report.overview import Verdict, sensitivity_note, tallied
from drift_tasks.report.series_chart import SeriesChart, series_chart
from drift_tasks.store.masking import masked_record, stream_aliases


@dataclass(frozen=True, eq=False, repr=False)
class Drifts(Sequence[Drift]):
    """The drifts of a stream in order, with what else the detector saw."""

    _found: Findings

    @property
    def episodes(self) -> tuple[Episode, ...]:
        return self._found.episodes

    @property
    def shifts(self) -> tuple[Shift, ...]:
        return self._found.shifts

    @property
    def reason(self) -> str | None:
        """Why the log could not be judged, and what to set."""
        return self._found.reason

    @property
    def detectable_share(self) -> float | None:
        """The least change in a share that could have been seen."""
        return self._found.detectable_share

    @property
    def n_cases(self) -> int:
        return self._found.n_cases

    @property
    def verdict(self) -> str:
        return self._found.verdict

    @property
    def conformance(self) -> Conformance:
        return self._found.conformance

    @overload
    def __getitem__(self, index: int) -> Drift: ...

    @overload
    def __getitem__(self, index: slice) -> list[Drift]: ...

    def __getitem__(self, index: int | slice) -> Drift | list[Drift]:
        return list(self._found.drifts[index]) if isinstance(index, slice) else self._found.drifts[index]

    def __len__(self) -> int:
        return len(self._found.drifts)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Drifts | list | tuple) and self._found.drifts == tuple(other)

    def __repr__(self) -> str:
        return repr(list(self._found.drifts))

    def _repr_html_(self) -> str:
        _, headline, notes = verdict_of({"": self})
        return to_html(". ".join([headline, *notes]), [listing({"": self})])

    def _findings(self, stream: str) -> list[Finding]:
        """Their rows, as far as display needs them."""
        return [
            Finding(kind, row | {"start_position": row.get("start"), "end_position": row.get("end")})
            for kind in CHANGES
            for index, record in enumerate(getattr(self._found, f"{kind}s"))
            for row in [{f"{kind}_id": f"{kind}-{index}", "stream": stream} | vars(record)]
        ]

    def to_pandas(self, table: Literal["drifts", "changes", "episodes", "shifts"] = "drifts") -> Any:
        """A row per drift, change, episode or shift. A change's column `drift` is its drift's row."""
        import pandas as pd

        if table == "changes":
            rows = [{"drift": n} | vars(change) for n, drift in enumerate(self) for change in drift.changes]
            return pd.DataFrame(rows, columns=["drift", *(field.name for field in fields(Change))])
        kind = {"drifts": Drift, "episodes": Episode, "shifts": Shift}[table]
        names = [field.name for field in fields(kind) if field.name != "changes"]
        return pd.DataFrame([vars(record) for record in getattr(self._found, table)], columns=names)

    def plot(self, finding: Drift | Episode | Shift | None = None) -> Any:
        """As a Plotly figure: the measure behind one finding, or else the timeline by position."""
        from plotly.graph_objects import Figure

        if finding is not None:
            chart = self._chart(finding)
            title = {"text": escape(chart.caption, quote=False), "font": {"size": 14}}
            return Figure(chart.figure).update_layout(title=title, height=280, margin={"t": 44})
        timeline = TimelineChart(
            extent=(0, self.n_cases),
            places=self.conformance.positions.tolist(),
            fitness=self.conformance.fitness.tolist(),
            precision=self.conformance.precision.tolist(),
            regimes=[Regime(*span, f"Regime {n}") for n, span in enumerate(self._found.regimes)],
            drifts=[Mark(drift.start, drift.end, n) for n, drift in enumerate(self, 1)],
            episodes=[Mark(episode.start, episode.end, n) for n, episode in enumerate(self.episodes, 1)],
        )
        return Figure(timeline.figure())

    def _chart(self, finding: Drift | Episode | Shift) -> SeriesChart:
        told = next((f for f in self._findings("") if vars(finding).items() <= f.row.items()), None)
        if told is None or not (curve := self._found.curves.get(told.id or "")):
            raise InputError("Only a finding of this result, in a log with times, has a measure to plot.")
        rows = [
            {"time": to_datetime(time), "value": value, "trials": trials, "level": level}
            | {"label": curve.label, "unit": curve.unit}
            for time, value, trials, level in zip(*(column.tolist() for column in curve[:4]), strict=True)
        ]
        return series_chart(rows, told)


def masked_streams(streams: Mapping[str, Drifts], settings: Mapping[str, Any]) -> dict[str, Drifts]:
    def hide(found: Findings) -> Drifts:
        records: dict[str, Any] = {
            name: tuple(map(masked_record, getattr(found, name))) for name in ("drifts", "episodes", "shifts")
        }
        return Drifts(replace(found, **records, curves={}))

    return {alias: hide(streams[name]._found) for name, alias in stream_aliases(streams, settings).items()}


def verdict_of(streams: Mapping[str, Drifts]) -> Verdict:
    found = list(streams.values())
    cases = count(sum(drifts.n_cases for drifts in found), "case")
    small = [drifts for drifts in found if drifts.verdict == "too_few_cases"]
    if len(small) == len(found):
        largest = max(small, key=lambda drifts: drifts.n_cases, default=None)
        reasons = [largest.reason.removesuffix(".")] if largest is not None and largest.reason else []
        return Verdict("unknown", f"Too few cases to judge: {cases}", reasons)
    kinds = Counter(finding.kind for drifts in found for finding in drifts._findings(""))
    *others, last = ["No drift"] * (not kinds["drift"]) + tallied(kinds)
    line = f"{', '.join(others)}{' and ' * bool(others)}{last} in {cases}"
    line += f" of {len(found):,} streams" * (len(found) > 1)
    line += f"; {len(small):,} had too few cases to judge" * bool(small)
    if kinds["drift"] or kinds["shift"]:
        return Verdict("alert", line, [])
    return Verdict("calm", line, sensitivity_note(drifts.detectable_share for drifts in found))


def listing(streams: Mapping[str, Drifts]) -> Listing:
    """The findings in order. Of too many, those that touch the most cases."""
    found = told_together([f for name, drifts in streams.items() for f in drifts._findings(name)])
    found[:MAX_LISTED] = sorted(found[:MAX_LISTED], key=lambda finding: (finding.stream, finding.lateness))
    return findings_listing(found, {name: name for name in streams}, "Position")
