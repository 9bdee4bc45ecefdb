"""What `detect` returns: a stream's drifts, which display, plot and convert themselves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, overload

from drift_tasks.detection.result import Conformance
from drift_tasks.explanation.findings import Change, Drift, Episode, Findings
from drift_tasks.measures.formats import count
from drift_tasks.report.chart import Mark, Regime, TimelineChart
from drift_tasks.report.entry import MAX_LISTED, Finding, findings_listing, told_together
from drift_tasks.report.listing import Listing, to_html


@dataclass(frozen=True, eq=False, repr=False)
class Drifts(Sequence[Drift]):
    """The drifts of a stream in order, with what else the detector saw."""

    _found: Findings

    @property
    def episodes(self) -> tuple[Episode, ...]:
        return self._found.episodes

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
        return to_html(headline({"": self}), [listing({"": self})])

    def _findings(self, stream: str) -> list[Finding]:
        return [
            Finding(kind, vars(f) | {"stream": stream, "start_position": f.start, "end_position": f.end})
            for kind, own in (("drift", self._found.drifts), ("episode", self.episodes))
            for f in own
        ]

    def to_pandas(self, table: Literal["drifts", "changes", "episodes"] = "drifts") -> Any:
        """A row per drift, episode or change. A change's column `drift` is its drift's row."""
        import pandas as pd

        if table == "changes":
            rows = [{"drift": n} | vars(change) for n, drift in enumerate(self) for change in drift.changes]
            return pd.DataFrame(rows, columns=["drift", *(field.name for field in fields(Change))])
        kind, records = {"drifts": (Drift, self._found.drifts), "episodes": (Episode, self.episodes)}[table]
        names = [field.name for field in fields(kind) if field.name != "changes"]
        return pd.DataFrame([vars(record) for record in records], columns=names)

    def plot(self) -> Any:
        """The report's timeline, by position, as a Plotly figure."""
        from plotly.graph_objects import Figure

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


def headline(streams: Mapping[str, Drifts]) -> str:
    found = list(streams.values())
    cases = count(sum(drifts.n_cases for drifts in found), "case")
    n_drifts, n_episodes = sum(map(len, found)), sum(len(drifts.episodes) for drifts in found)
    n_small = sum(drifts.verdict == "too_few_cases" for drifts in found)
    if n_small == len(found):
        return f"Too few cases to judge: {cases}"
    line = count(n_drifts, "drift") if n_drifts else "No drift"
    if n_episodes:
        line += f" and {count(n_episodes, 'episode')}"
    line += f" in {cases}" + (f" of {len(found):,} streams" if len(found) > 1 else "")
    return line + (f"; {n_small:,} had too few cases to judge" if n_small else "")


def listing(streams: Mapping[str, Drifts]) -> Listing:
    """The findings in order. Of too many, those that touch the most cases."""
    found = told_together([f for name, drifts in streams.items() for f in drifts._findings(name)])
    found[:MAX_LISTED] = sorted(found[:MAX_LISTED], key=lambda finding: (finding.stream, finding.lateness))
    return findings_listing(found, {name: name for name in streams}, "Position")
