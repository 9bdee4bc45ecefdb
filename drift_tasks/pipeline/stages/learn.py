"""Learns one specification from whole streams: their mined rules, or their baselines."""

from dataclasses import replace
from datetime import timedelta
from functools import partial

from drift_tasks.errors import InputError
from drift_tasks.location import Location
from drift_tasks.log.eventlog import Cases
from drift_tasks.mining import Specification, mine
from drift_tasks.mining.norms import Amendments
from drift_tasks.pipeline.runtime.progress import logger
from drift_tasks.pipeline.runtime.runner import Runner
from drift_tasks.pipeline.staging import Staging, Stream
from drift_tasks.pipeline.streams import PerStream, collect
from drift_tasks.screening.baselines import learn_baseline, warn_of_small_samples
from drift_tasks.screening.overdue import patience_for
from drift_tasks.settings import BaselineSettings, MineSettings

_SECONDS_TO_MINE, _SECONDS_TO_LEARN = 0.0004, 0.005
"""For each stream, however small."""


def mine_specification(staging: Location, settings: MineSettings, runner: Runner) -> Specification:
    """The rules of every case, pending or not."""
    return _per_stream(Staging(staging), runner, partial(_mine_stream, settings.support), _SECONDS_TO_MINE)


def learn_baselines(
    staging: Location, settings: BaselineSettings, runner: Runner, file: Location | None = None
) -> Specification:
    """One for each stream, saved to `file`. The amendments of the baseline that it replaces carry over."""
    staged = Staging(staging)
    learn = partial(_baseline_of_stream, settings.false_alarms, staged.manifest.read.max_case_duration)
    baseline = _per_stream(staged, runner, partial(learn, _amendments_in(file)), _SECONDS_TO_LEARN)
    baseline = replace(baseline, amendments=_amendments_in(file))  # A user may have added some meanwhile.
    warn_of_small_samples(baseline)
    if file is not None:
        baseline.save(file)
    return baseline


def _amendments_in(file: Location | None) -> Amendments:
    """A file without any is simply replaced, whatever else it holds."""
    if file is None or not file.exists() or b'"amendments":' not in file.read_bytes():
        return Amendments()
    return Specification.load(file).amendments


def _per_stream(
    staged: Staging, runner: Runner, learn: PerStream[Specification], seconds_each: float
) -> Specification:
    """A stream from which nothing can be learned is left out, so a check reports it as unknown."""
    staged.require_cases()
    runner.start(staged.location, staged.manifest.n_events, seconds_each * len(staged.streams))
    with runner.step("Learning rules"):
        results = collect(staged.partitions, staged.streams.values(), runner, partial(_attempt, learn))
    learned = {name: result for name, result in results.items() if isinstance(result, Specification)}
    for name, result in results.items():
        if isinstance(result, InputError):
            if not learned:
                raise result
            logger.warning("Nothing was learned about the stream %r. %s", name, result)
    return replace(Specification.per_stream(learned), templates=staged.manifest.templates)


def _attempt(learn: PerStream[Specification], stream: Stream, cases: Cases) -> Specification | InputError:
    try:
        return learn(stream, cases)
    except InputError as error:
        return error


def _mine_stream(support: float, _: Stream, cases: Cases) -> Specification:
    return mine(cases, support)


def _baseline_of_stream(
    false_alarms: float, longest: timedelta | None, amendments: Amendments, _: Stream, cases: Cases
) -> Specification:
    return learn_baseline(cases, false_alarms, patience_for(cases, longest), amendments)
