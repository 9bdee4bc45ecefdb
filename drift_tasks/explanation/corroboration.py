"""Is a finding in the order of cases still one in the light of the calendar?"""

import numpy as np

from drift_tasks import tuning
from drift_tasks.detection.timeline import Timeline
from drift_tasks.explanation.by_position import Compared
from drift_tasks.explanation.findings import Change
from drift_tasks.explanation.passages import Passage
from drift_tasks.explanation.sides import MIN_SAMPLE
from drift_tasks.measures.flow import Routes
from drift_tasks.measures.kinds import MISS, Observations
from drift_tasks.measures.periods import Window
from drift_tasks.measures.quantiles import quantile
from drift_tasks.measures.relations import EDGE, PRESENT, endpoints, relations_of
from drift_tasks.measures.steps import Steps
from drift_tasks.statistics.comparison import NO_FLOOR
from drift_tasks.statistics.series import Series
from drift_tasks.statistics.trials import Trials

_SAFELY_OLD = 4
"""Running cases look short, so cases have surely finished only at this many times the longest durations."""
_AS_MUCH = 0.85


def holds(compared: Compared, steps: Steps, timeline: Timeline) -> bool:
    """A sliding window is searched every night, and the runs of like cases in real logs would add up."""
    sides, is_sliding = compared.sides, steps.log.view.since is not None
    assert sides.log.start_times is not None
    later = sides.log.start_times[sides.is_after]
    window = Window(int(sides.log.start_times.min()), int(later.min()), int(later.max()))
    # Whether cases stop early or have yet to go on is for calendar time to tell.
    is_recent = steps.periods.last_time - window.split < _SAFELY_OLD * quantile(steps.lasted, 0.99)
    if compared.account.only_ends_sooner and is_recent and (is_sliding or not _is_level(compared)):
        return False
    lines = [change for change in compared.account.changes if change.subject != "rule"]
    if not (is_sliding and lines):
        return True
    named = (steps.log.activities.index(name) for name in (lines[0].a, lines[0].b) if name)
    if any(Passage.to(steps, activity, window).comes_in_batches() for activity in named):
        return False
    assert timeline.starts is not None
    return any(_stands_out(steps, line, window, timeline.starts[timeline.settled.end]) for line in lines[:2])


def _is_level(compared: Compared) -> bool:
    """Whether the oldest of the later cases differ as much as the rest, and have had time to finish."""
    log, is_after = compared.sides.log, compared.sides.is_after
    if log.start_times is None or log.end_times is None or is_after.sum() < MIN_SAMPLE:
        return False
    is_hit, oldest = (
        compared.account.showing[log.case_variants],
        np.flatnonzero(is_after)[: is_after.sum() // 3],
    )
    early, whole = (is_hit[cases].mean() - is_hit[~is_after].mean() for cases in (oldest, is_after))
    age = log.end_times.max() - log.start_times[oldest].max()
    longest = quantile((log.end_times - log.start_times)[~is_after], 0.99)
    return bool(early * whole >= _AS_MUCH * whole**2 and age > longest)


def _stands_out(steps: Steps, line: Change, window: Window, settled_until: float) -> bool:
    """From how the share of the cases that show it swings with the period in which they start."""
    a, b = (EDGE if name is None else steps.log.activities.index(name) for name in (line.a, line.b))
    relations = relations_of(steps.log)
    sources, targets = endpoints(relations.keys)
    showing = relations.variants_with(
        (sources == a) & (targets == (PRESENT if line.subject == "activity" else b))
    )
    outcomes = np.where(showing[steps.log.case_variants[steps.case]], 0, MISS)
    seen = Observations.of(steps.is_start & steps.counts & (steps.time <= settled_until), 0, outcomes)
    series = Series(Trials.of(Routes(0), steps, seen, floor=NO_FLOOR))
    if not len(series.source.measures):
        return False
    start, split, last = np.clip(steps.periods.index(np.array(window)), 0, steps.periods.n - 1).tolist()
    windows = (Window(start, at, last + 1) for at in (split, min(split + 1, last)))
    return any(series.compare(0, window).evidence > tuning.CORROBORATION for window in windows)
