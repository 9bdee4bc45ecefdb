"""Every measure compared across one given moment: the seam between two logs."""

import math
from dataclasses import replace

from drift_tasks import tuning
from drift_tasks.detection.moments import Move
from drift_tasks.detection.segments import Segment, Segments
from drift_tasks.detection.watching import MOST_EVENTS, Watch
from drift_tasks.log.arrays import DAY
from drift_tasks.log.eventlog import EventLog
from drift_tasks.log.sampling import end_to_end, thinned
from drift_tasks.measures.catalogue import KINDS
from drift_tasks.measures.kinds import Measures, Observations
from drift_tasks.measures.periods import Periods, Window
from drift_tasks.measures.relations import EDGE
from drift_tasks.measures.steps import Steps
from drift_tasks.measures.volume import Arrivals
from drift_tasks.statistics.series import Series
from drift_tasks.statistics.trials import Trials


def watch_seam(before: EventLog, after: EventLog) -> Watch | None:
    """None unless both have times."""
    if not (before.has_times and after.has_times and before.n_events and after.n_events):
        return None
    share = min(MOST_EVENTS / max(before.n_events, after.n_events), 1.0)
    steps, sides = _end_to_end(thinned(before, share), thinned(after, share), share)
    periods = steps.periods
    window = Window(0, int(periods.index(sides[1].periods.first_time)), periods.n)
    kinds = [kind for kind in KINDS if kind.perspective != "flow"]
    moves = [move for kind in kinds for move in _moves(kind, steps, sides, window)]
    moves.sort(key=lambda move: -move.margin)
    return Watch(steps, Segments.of(steps.log), [(move, Segment()) for move in moves])


def _end_to_end(before: EventLog, after: EventLog, share: float) -> tuple[Steps, list[Steps]]:
    """The steps of both, with the second log moved to follow the first, and those of each."""
    own = [Periods.of(log, *_extent(log)) for log in (before, after)]
    length = max(periods.length for periods in own)
    # Weekdays stay weekdays.
    turn = 7 * DAY if max(periods.span for periods in own) > DAY else length
    delay = ((own[0].last_time + length - own[1].first_time) // turn + 1) * turn
    both, first = end_to_end(before, after, delay), own[0].start // length * length
    last_time = own[1].last_time + delay
    periods = Periods(
        first, length, (last_time - first) // length + 1, own[0].first_time, last_time, own[0].seen_from
    )
    steps = Steps.of(both, periods, share)
    is_later = steps.case >= len(before)
    cut_short = ~is_later & (steps.following == EDGE)
    steps = replace(steps, wait=steps.wait - cut_short * (last_time - own[0].last_time))
    later = replace(periods, first_time=own[1].first_time + delay, seen_from=own[1].seen_from + delay)
    sides = [
        replace(steps.only(~is_later), periods=replace(periods, last_time=own[0].last_time)),
        replace(steps.only(is_later), periods=later),
    ]
    return steps, sides


def _moves(kind_of: type[Measures], steps: Steps, sides: list[Steps], window: Window) -> list[Move]:
    kind = kind_of.fit(steps)
    if kind is None:
        return []
    if isinstance(kind, Arrivals):
        kind = replace(kind, whole=kind.fit(sides[0]).whole | kind.fit(sides[1]).whole)
    first, second = (kind.observe(side) for side in sides)
    seen = Observations.joined([first, second._replace(step=second.step + len(sides[0].case))])
    series = Series(Trials.of(kind, steps, seen))
    n_measures = len(series.source.measures)
    bar = math.log(max(n_measures, 1) * len(KINDS) / tuning.FALSE_LINES)
    return [
        Move(series, measure, window, found.evidence - bar, found.shares, found.dispersion, is_given=True)
        for measure in range(n_measures)
        if (found := series.compare(measure, window)).evidence > bar
    ]


def _extent(log: EventLog) -> tuple[int, int]:
    assert log.start_times is not None and log.end_times is not None
    return int(log.start_times.min()), int(log.end_times.max())
