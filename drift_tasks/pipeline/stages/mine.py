"""The third stage: mine each regime's rules. Also mines whole streams into one specification."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from drift_tasks.detection.pending import pending_since
from drift_tasks.errors import InputError
from drift_tasks.explanation.maps import common_relations
from drift_tasks.location import Location
from drift_tasks.log.arrays import to_arrow, to_micros
from drift_tasks.log.eventlog import Cases, Span
from drift_tasks.mining import Specification, mine
from drift_tasks.pipeline.runtime.progress import logger
from drift_tasks.pipeline.runtime.runner import Runner
from drift_tasks.pipeline.stages.parts import StreamRows, write_parts
from drift_tasks.pipeline.staging import Manifest, Staging, Stream
from drift_tasks.pipeline.streams import collect, map_streams
from drift_tasks.screening import baseline
from drift_tasks.settings import MineSettings

_STEP = "Mining rules"


def mine_rules(staging: Location, settings: MineSettings, runner: Runner) -> None:
    """Without a detect stage before it, each stream is one regime."""
    settings, staged = settings.only(MineSettings), Staging(staging)
    with staged.stage("mine", settings) as results, runner.step(_STEP):
        runner.start(staging, staged.manifest.n_events, len(staged.streams))
        rows = partial(_rows, settings.support, _regimes_of_drifted_streams(staged))
        map_streams(staged.partitions, staged.streams.values(), runner, rows, partial(write_parts, results))


def mine_specification(staging: Location, settings: MineSettings, runner: Runner) -> Specification:
    """The rules of every case, pending or not."""
    return _per_stream(Staging(staging), runner, partial(_mine_stream, settings.support))


def learn_baseline(staging: Location, runner: Runner) -> Specification:
    """A stream without finished cases is left out, and so stays unknown to the baseline."""
    staged = Staging(staging)
    return _per_stream(staged, runner, partial(_baseline_of_stream, staged.manifest))


def _per_stream(
    staged: Staging, runner: Runner, learn: Callable[[Stream, Cases], Specification | InputError]
) -> Specification:
    staged.require_cases()
    runner.start(staged.location, staged.manifest.n_events, len(staged.streams))
    with runner.step(_STEP):
        results = collect(staged.partitions, staged.streams.values(), runner, learn)
    learned = {name: result for name, result in results.items() if isinstance(result, Specification)}
    for name, result in results.items():
        if isinstance(result, InputError):
            if not learned:
                raise result
            logger.warning("Nothing was learned about the stream %r. %s", name, result)
    return Specification.per_stream(learned)


def _mine_stream(support: float, _: Stream, cases: Cases) -> Specification:
    return mine(cases, support)


def _baseline_of_stream(manifest: Manifest, _: Stream, cases: Cases) -> Specification | InputError:
    as_of = None if manifest.as_of is None else to_micros(manifest.as_of)
    try:
        return baseline(cases, pending_since(cases, as_of, manifest.read.max_case_duration, cautious=True))
    except InputError as error:
        return error


def _regimes_of_drifted_streams(staged: Staging) -> dict[str, list[Span]]:
    regimes: dict[str, list[Span]] = {}
    table = staged.table("regimes").select(["stream", "start_position", "end_position"])
    for stream, start, end in zip(*table.to_pydict().values(), strict=True):
        regimes.setdefault(stream, []).append(Span(start, end))
    return {stream: spans for stream, spans in regimes.items() if len(spans) > 1}


def _rows(support: float, regimes: dict[str, list[Span]], stream: Stream, cases: Cases) -> StreamRows:
    rules = []
    relations: dict[str, list[object]] = {}
    for number, span in enumerate(regimes.get(stream.name, [Span(0, len(cases))])):
        mined = mine(cases, support, span, stream.pending_since).to_arrow()
        rules.append(mined.append_column("regime", to_arrow(np.full(len(mined), number))))
        common = common_relations(cases, span, stream.pending_since)
        for name, values in (common | {"regime": [number] * len(common["share"])}).items():
            relations.setdefault(name, []).extend(values)
    return {"rules": pa.concat_tables(rules), "relations": relations}
