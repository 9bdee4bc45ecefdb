"""The newest cases: the pending ones can show that behaviour appeared, never that it vanished."""

import numpy as np

from drift_tasks.arrays import Bools, Ints
from drift_tasks.detection.multiscale.changes import Change, Segment
from drift_tasks.detection.multiscale.evidence import Evidence
from drift_tasks.detection.multiscale.search import scales
from drift_tasks.detection.multiscale.timeline import Timeline
from drift_tasks.eventlog import Span
from drift_tasks.relations import EDGE, endpoints

_OVERDUE = 0.1
"""Cases still running past the pending cohort are taken to be at most this many per pending case."""
_PERSISTENCE = 3.0
_PLACES = 48


def rise_among_pending(
    evidence: Evidence, timeline: Timeline, keys: Ints, regimes: list[Segment]
) -> tuple[Change, Bools] | None:
    """A lasting rise that only the pending cases confirm, and the relations that show it."""
    usable = _can_rise(evidence, timeline, keys, regimes)
    windows = _windows(timeline, regimes[-1].span.start)
    margins = evidence.margins(windows, np.flatnonzero(usable), 0.0, rises_only=True)
    if not margins.any():
        return None
    a, b, c, d = windows[margins.argmax()].tolist()
    before, after = evidence.sample(a, b), evidence.sample(c, d)
    usable &= after.shares > before.shares
    n_blocks = len(timeline.edges) - 1
    lasted = next(
        (e for e in range(c, n_blocks + 1) if timeline.lasts(*timeline.positions(Span(c, e)))), None
    )
    if lasted is None or not timeline.lasts(*timeline.positions(Span(a, c))):
        return None
    # An episode among the pending cases is over by then.
    leading = (evidence.between(before, after) * usable).argmax()
    later = evidence.sample(max(lasted - 1, c), max(d, min(2 * lasted - c, n_blocks)))
    is_higher = later.shares[leading] > before.shares[leading]
    if not is_higher or evidence.between(before, later)[leading] < _PERSISTENCE:
        return None
    return Change(Segment(Span(a, c), before), Segment(Span(c, d), after)), usable


def is_truncation(evidence: Evidence, timeline: Timeline, keys: Ints, change: Change) -> bool:
    """Whether a few overdue cases, which lack their last events, explain the last change."""
    before, after = change.before.sample, change.after.sample
    changed = evidence.between(before, after) > evidence.bars
    rise = after.shares - before.shares
    if (changed & (rise > 0) & ~_is_ending(keys)).any():
        return False
    n_pending = timeline.n_cases - timeline.edges[timeline.settled.end]
    n_cases = after.cases.sum()
    return bool(np.abs(rise[changed]).max(initial=0) * n_cases <= _OVERDUE * min(n_pending, n_cases))


def _is_ending(keys: Ints) -> Bools:
    is_ending: Bools = endpoints(keys)[1] == EDGE
    return is_ending


def _can_rise(evidence: Evidence, timeline: Timeline, keys: Ints, regimes: list[Segment]) -> Bools:
    """A running case seems to end anywhere, and what rose a moment ago may still be on its way up."""
    usable = ~_is_ending(keys)
    n_pending = len(timeline.edges) - 1 - timeline.settled.end
    if (
        len(regimes) > 1
        and regimes[-1].span.size < 4 * n_pending + regimes[-1].span.start - regimes[-2].span.end
    ):
        before, after = regimes[-2].sample, regimes[-1].sample
        usable &= (after.shares <= before.shares) | (evidence.between(before, after) < _PERSISTENCE)
    return usable


def _windows(timeline: Timeline, start: int) -> Ints:
    """Finished cases against later ones. The youngest have shown least, so windows also stop short of them."""
    settled, n_blocks = timeline.settled.end, len(timeline.edges) - 1
    n_pending = n_blocks - settled
    back = [settled - size for size in scales(settled - start) if settled - size > start]
    splits = np.array([*back, *range(settled, n_blocks, -(-n_pending // _PLACES))])
    ends = np.minimum(splits[:, None] + scales(n_blocks - splits.min()), n_blocks)
    splits = np.broadcast_to(splits[:, None], ends.shape)[ends > settled]
    return np.stack(
        [np.full(len(splits), start), np.minimum(splits, settled), splits, ends[ends > settled]], axis=1
    )
