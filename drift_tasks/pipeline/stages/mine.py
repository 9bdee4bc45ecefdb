"""The third stage: mine each regime's rules."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from drift_tasks.explanation.maps import relations_of_members
from drift_tasks.location import Location
from drift_tasks.log.arrays import Ints, text_array, to_arrow
from drift_tasks.log.batch import MOST_BATCHED, StreamBatch
from drift_tasks.log.eventlog import EventLog, Span
from drift_tasks.mining.bolt2 import mine_members
from drift_tasks.mining.cohort import Cohort
from drift_tasks.mining.pairs import MAX_PAIRED_ACTIVITIES
from drift_tasks.pipeline.runtime.runner import Runner
from drift_tasks.pipeline.staging import StageOutput, Staging, Stream
from drift_tasks.pipeline.streams import map_batches
from drift_tasks.settings import MineSettings

_ALWAYS_PAIRED = 300
"""Its square exceeds `MOST_BATCHED`, so the limit of a stream does not depend on its batch."""


class _Regime(NamedTuple):
    stream: Stream
    number: int
    span: Span
    """Within its batch."""


def mine_rules(staging: Location, settings: MineSettings, runner: Runner) -> None:
    """Without a detect stage before it, each stream is one regime."""
    settings, staged = settings.only(MineSettings), Staging(staging)
    with staged.stage("mine", settings) as results, runner.step("Mining rules"):
        runner.start(staging, staged.manifest.n_events)
        regimes = _regimes_of_drifted_streams(staged)
        tables, write = partial(_tables, settings.support, regimes), partial(_write, results)
        map_batches(staged.partitions, staged.streams.values(), runner, tables, write)


def _regimes_of_drifted_streams(staged: Staging) -> dict[str, list[Span]]:
    regimes: dict[str, list[Span]] = {}
    table = staged.table("regimes").select(["stream", "start_position", "end_position"])
    for stream, start, end in zip(*table.to_pydict().values(), strict=True):
        regimes.setdefault(stream, []).append(Span(start, end))
    return {stream: spans for stream, spans in regimes.items() if len(spans) > 1}


def _tables(
    support: float, regimes: dict[str, list[Span]], streams: list[Stream], batch: StreamBatch
) -> dict[str, pa.Table]:
    members = [
        _Regime(stream, number, Span(first + start, first + end))
        for stream, first in zip(streams, batch.bounds.tolist(), strict=False)
        for number, (start, end) in enumerate(regimes.get(stream.name, [(0, stream.n_cases)]))
        if end > start
    ]
    cases = batch.cases
    if not isinstance(cases, EventLog) or max(len(cases), cases.n_events) > MOST_BATCHED:
        return _joined(
            [_of_regimes(support, [each], StreamBatch.of_one(cases, each.span)) for each in members]
        )
    if any(stream.name in regimes for stream in streams):
        log = cases.take(np.concatenate([np.arange(*each.span) for each in members]))
        batch = StreamBatch.of(log, [each.span.size for each in members])
    return _of_regimes(support, members, batch)


def _of_regimes(support: float, members: list[_Regime], batch: StreamBatch) -> dict[str, pa.Table]:
    names = text_array([each.stream.name for each in members])
    numbers = np.array([each.number for each in members])
    pending_since = [each.stream.pending_since for each in members]

    def labelled(rows: pa.Table, owners: Ints) -> pa.Table:
        rows = rows.append_column("regime", to_arrow(numbers.take(owners)))
        return rows.append_column("stream", names.take(to_arrow(owners)))

    relations = labelled(*relations_of_members(batch, pending_since))
    # No more pairs than events, so that one odd case cannot cost an audit gigabytes.
    most_paired = min(max(_ALWAYS_PAIRED, math.isqrt(batch.cases.n_events)), MAX_PAIRED_ACTIVITIES)
    rules, owners = mine_members(Cohort.of_batch(batch, pending_since), support, most_paired)
    return {"rules": labelled(rules.to_arrow(), owners), "relations": relations}


def _joined(parts: list[dict[str, pa.Table]]) -> dict[str, pa.Table]:
    return {table: pa.concat_tables(part[table] for part in parts) for table in parts[0]}


def _write(results: StageOutput, found: list[tuple[list[Stream], dict[str, pa.Table]]]) -> None:
    streams, _ = found[0]
    for name, rows in _joined([tables for _, tables in found]).items():
        results.write(name, rows, streams[0].first_row)
