"""Screening in Python, on a log in memory."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pyarrow as pa

from drift_tasks.log.eventlog import EventLog, require_log
from drift_tasks.mining import Rule, Specification
from drift_tasks.screening.baselines import learn_baseline, warn_of_small_samples
from drift_tasks.screening.flagging import Screened, screen_log
from drift_tasks.screening.overdue import Patience, patience_for
from drift_tasks.screening.vetting import require_testable
from drift_tasks.settings import BaselineSettings, PendingSettings
from drift_tasks.sources.renaming import with_templates
from drift_tasks.tables import WHOLE_LOG


def baseline(
    log: EventLog,
    *,
    false_alarms: float | None = None,
    max_case_duration: timedelta | str | None = None,
    previous: Specification | None = None,
) -> Specification:
    """Learn what is normal, so that `check` flags at most `false_alarms` of the normal cases to come.

    The amendments of a `previous` baseline carry over.

    >>> clean, tonight = EventLog.from_traces(["AB", "ABB"] * 50), EventLog.from_traces(["AB", "AXB"])
    >>> score(tonight, baseline(clean))["reasons"].to_pylist()
    [[], ['“X” is not a known activity.']]
    """
    budget = BaselineSettings.parse(false_alarms=false_alarms).false_alarms
    amendments = None if previous is None else previous.amendments
    learned = learn_baseline(require_log(log), budget, _patience(log, max_case_duration), amendments)
    learned = replace(learned, templates=log.templates)
    warn_of_small_samples(learned)
    return learned


def check(
    log: EventLog, specification: Sequence[Rule], *, max_case_duration: timedelta | str | None = None
) -> pa.Table:
    """A row per case and broken rule. Of a baseline, a row per flagged case and reason, the worst first.

    >>> log = EventLog.from_traces([["order", "pay"], ["pay", "order"]])
    >>> check(log, [Rule("Response", "order", "pay")]).select(["position", "rule", "event_index"]).to_pylist()
    [{'position': 1, 'rule': 'Response(order, pay)', 'event_index': 1}]
    """
    return _screened(log, Specification.of(specification), max_case_duration).violations()


def score(
    log: EventLog, baseline: Sequence[Rule], *, max_case_duration: timedelta | str | None = None
) -> pa.Table:
    """A row per case: `position`, `case_id`, `score`, `flagged` and `reasons`.

    Against plain rules, such as a baseline of version 0.1, the score is the number that a case breaks.
    """
    return _screened(log, Specification.of(baseline), max_case_duration).score_table(np.arange(len(log)))


def _screened(log: EventLog, specification: Specification, longest: timedelta | str | None) -> Screened:
    log = with_templates(require_log(log), specification.templates)
    patience, rules = _patience(log, longest), specification.for_stream(WHOLE_LOG)
    require_testable(rules, log.activities)
    return screen_log(log, rules, patience)


def _patience(log: EventLog, longest: timedelta | str | None) -> Patience | None:
    return patience_for(log, PendingSettings.parse(max_case_duration=longest).max_case_duration)
