"""The third stage: mine each regime's rules. Also mines whole streams into one specification."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from drift_tasks.arrays import to_arrow
from drift_tasks.eventlog import Cases, Span
from drift_tasks.explanation.maps import common_relations
from drift_tasks.location import Location
from drift_tasks.mining import Specification, baseline, mine
from drift_tasks.pipeline.cluster import Runner
from drift_tasks.pipeline.rows import StreamRows, write_parts
from drift_tasks.pipeline.staging import Staging, Stream
from drift_tasks.pipeline.streams import collect, map_streams
from drift_tasks.settings import MineSettings
from drift_tasks.tables import WHOLE_LOG

_STEP = "Mining rules"


def mine_rules(staging: Location, settings: MineSettings, runner: Runner) -> None:
    """Without a detect stage before it, each stream is one regime."""
    settings, staged = settings.only(MineSettings), Staging(staging)
    with staged.stage("mine", settings) as results, runner.step(_STEP):
        runner.start(staging, staged.manifest.n_events)
        rows = partial(_rows, settings.support, _regimes_of_drifted_streams(staged))
        map_streams(staged.partitions, staged.streams.values(), runner, rows, partial(write_parts, results))


def mine_specification(staging: Location, settings: MineSettings, runner: Runner) -> Specification:
    """The rules of every case, pending or not."""
    return _per_stream(Staging(staging), runner, partial(_mine_stream, settings.support))


def learn_baseline(staging: Location, runner: Runner) -> Specification:
    return _per_stream(Staging(staging), runner, _baseline_of_stream)


def _per_stream(
    staged: Staging, runner: Runner, learn: Callable[[Stream, Cases], Specification]
) -> Specification:
    staged.require_cases()
    runner.start(staged.location, staged.manifest.n_events)
    with runner.step(_STEP):
        learned = collect(staged.partitions, staged.streams.values(), runner, learn)
    return Specification.per_stream(learned) if staged.manifest.read.by else learned[WHOLE_LOG]


def _mine_stream(support: float, _: Stream, cases: Cases) -> Specification:
    return mine(cases, support)


def _baseline_of_stream(stream: Stream, cases: Cases) -> Specification:
    return baseline(cases, stream.pending_since)


def _regimes_of_drifted_streams(staged: Staging) -> dict[str, list[Span]]:
    regimes: dict[str, list[Span]] = {}
    table = staged.table("regimes").select(["stream", "start_position", "end_position"])
    for stream, start, end in zip(*table.to_pydict().values(), strict=True):
        regimes.setdefault(stream, []).append(Span(start, end))
    return {stream: spans for stream, spans in regimes.items() if len(spans) > 1}


def _rows(support: float, regimes: dict[str, list[Span]], stream: Stream, cases: Cases) -> StreamRows:
    rules, relations = [], {"regime": []}
    for number, span in enumerate(regimes.get(stream.name, [Span(0, len(cases))])):
        mined = mine(cases, support, span, stream.pending_since).to_arrow()
        rules.append(mined.append_column("regime", to_arrow(np.full(len(mined), number))))
        common = common_relations(cases, span, stream.pending_since)
        for name, values in (common | {"regime": [number] * len(common["share"])}).items():
            relations.setdefault(name, []).extend(values)
    return {"rules": pa.concat_tables(rules), "relations": relations}
