"""Classification: which points bound an episode, and which belong to one and the same drift."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from drift_tasks.detection.evidence import Evidence, Sample
from drift_tasks.detection.search import SECOND_END, Point
from drift_tasks.detection.timeline import Timeline
from drift_tasks.log.arrays import Bools, Floats
from drift_tasks.log.eventlog import Span

_RARE = 0.15
"""Behaviour has come or gone if one side shows it at most this often, relative to the other."""
_FLAT = 0.18
"""Between the halves of a stretch, a ramp climbs more than this share of its height."""


@dataclass(frozen=True, eq=False)
class Segment:
    span: Span
    """In blocks."""
    sample: Sample
    """Its cases, but for those of episodes."""


@dataclass(frozen=True, eq=False)
class Change:
    before: Segment
    after: Segment
    rising: Bools | None = None
    """If pending cases are the witnesses, the only relations that they can speak for."""

    @property
    def span(self) -> Span:
        """The blocks in transition."""
        return Span(self.before.span.end, self.after.span.start)


@dataclass(frozen=True, eq=False)
class Classifier:
    evidence: Evidence
    timeline: Timeline

    def classify(self, points: list[Point]) -> tuple[list[Segment], list[tuple[Change, Change]]]:
        """The regimes, and the change into and out of each episode."""
        span = self.timeline.settled
        ends = pairwise([span.start, *(point.edge for point in points), span.end])
        segments = [Segment(Span(start, end), self.evidence.sample(start, end)) for start, end in ends]
        informed = replace(self, evidence=self.evidence.knowing(sorted({point.relation for point in points})))
        segments, excursions = informed._without_episodes(segments)
        return informed._without_transitions(segments), [e for e in excursions if self._stands_out(*e)]

    def _stands_out(self, into: Change, out_of: Change) -> bool:
        around = _joined(into.before, out_of.after).sample
        return bool(
            (self.evidence.between(around, into.after.sample) > self.evidence.bars + SECOND_END).any()
        )

    def differ(self, one: Sample, other: Sample) -> bool:
        return bool(self.evidence.excess(one, other).max() > 0)

    def _strength(self, one: Sample, other: Sample) -> float:
        return float(self.evidence.between(one, other).max())

    def _lasts(self, before: Segment, middle: Segment) -> bool:
        """A stretch is given the benefit of the doubt about where it begins and ends."""
        start, end = self.timeline.positions(middle.span)
        doubt = min(
            2 * (end - start) / max(self._strength(before.sample, middle.sample), 1), (end - start) / 4
        )
        return self.timeline.lasts(start, end + doubt + self.timeline.block / 2)

    def _without_episodes(self, segments: list[Segment]) -> tuple[list[Segment], list[tuple[Change, Change]]]:
        kept: list[Segment] = []
        episodes: list[tuple[Change, Change]] = []
        for segment in segments:
            for index in range(len(kept) - 2, -1, -1):
                before, middle = kept[index], _joined(*kept[index + 1 :])
                if self._lasts(before, middle):
                    break
                if not self.differ(before.sample, segment.sample):
                    episodes = [found for found in episodes if found[1].span.end <= middle.span.start]
                    episodes.append((Change(before, middle), Change(middle, segment)))
                    del kept[index:]
                    segment = _joined(before, segment)
                    break
            kept.append(segment)
        return kept, episodes

    def _without_transitions(self, segments: list[Segment]) -> list[Segment]:
        regimes = segments[:1]
        for middle, after in pairwise(segments[1:]):
            if not self._is_transition(regimes[-1], middle, after):
                regimes = self._followed_by(regimes, middle)
        return self._followed_by(regimes, segments[-1]) if len(segments) > 1 else regimes

    def _followed_by(self, regimes: list[Segment], segment: Segment) -> list[Segment]:
        if self.differ(regimes[-1].sample, segment.sample):
            return [*regimes, segment]
        between = Span(regimes[-1].span.end, segment.span.start)
        if between.size:
            middle = Segment(between, self.evidence.sample(*between))
            if self.differ(regimes[-1].sample, middle.sample) and self._lasts(regimes[-1], middle):
                return [*regimes, middle, segment]
        return [*regimes[:-1], _joined(regimes[-1], segment)]

    def _is_transition(self, before: Segment, middle: Segment, after: Segment) -> bool:
        if not self._lasts(before, middle):
            return True
        if self.timeline.overlap(middle.span) and self._goes_on(before, middle, after):
            return True
        is_mixture = self._is_mixture(before.sample, middle.sample, after.sample)
        return is_mixture and not self._is_plateau(before.sample, middle, after.sample)

    def _is_plateau(self, before: Sample, middle: Segment, after: Sample) -> bool:
        """Shares that move, rest and move again are two drifts, unless behaviour comes or goes with them."""
        changed = self.evidence.excess(before, after) > 0
        old, new = before.shares[changed], after.shares[changed]
        sides = np.array([[old, new], [1 - old, 1 - new]])
        if (sides.min(axis=1) <= _RARE * sides.max(axis=1)).any():
            return False
        if 2 * middle.sample.cases.sum() < min(before.cases.sum(), after.cases.sum()):
            return False
        leading = self.evidence.between(before, after).argmax()
        start, end = middle.span
        early, late = (
            self.evidence.sample(start, (start + end) // 2),
            self.evidence.sample((start + end) // 2, end),
        )
        height, share = (after.shares - before.shares)[leading], middle.sample.shares[leading]
        error = 2 * np.sqrt(share * (1 - share) / max(middle.sample.cases.sum(), 1))
        return bool((late.shares - early.shares)[leading] * np.sign(height) + error < _FLAT * abs(height))

    def _goes_on(self, before: Segment, middle: Segment, after: Segment) -> bool:
        """Whether `after` keeps what `middle` began, as when one change meets cases at different stages."""
        leading = self.evidence.between(before.sample, middle.sample).argmax()
        old, new, later = (segment.sample.shares[leading] for segment in (before, middle, after))
        return bool(abs(later - new) < abs(later - old) or (later - new) * (new - old) > 0)

    def _is_mixture(self, before: Sample, middle: Sample, after: Sample) -> bool:
        """Whether the middle could have been drawn from the outer two."""
        if not self.differ(before, after):
            return False
        weights = self.evidence.between(before, after)
        changed = weights > weights.max() / 4
        progress = (middle.shares - before.shares)[changed] / (after.shares - before.shares + 1e-12)[changed]
        share = float(np.clip(np.average(progress, weights=weights[changed]), 0, 1))
        return not self.differ(middle, _blend(before, after, share))


def _joined(*segments: Segment) -> Segment:
    hits, cases = (np.sum(parts, axis=0) for parts in zip(*(s.sample for s in segments), strict=True))
    return Segment(Span(segments[0].span.start, segments[-1].span.end), Sample(hits, cases))


def _blend(one: Sample, other: Sample, share: float) -> Sample:
    """The sample that `share` of `other` would give, as uncertain as the two that it is made of."""
    m, n = np.maximum(one.cases, 1e-9), np.maximum(other.cases, 1e-9)
    shares: Floats = (1 - share) * one.hits / m[:, None] + share * other.hits / n[:, None]
    cases = 1 / ((1 - share) ** 2 / m + share**2 / n)
    return Sample(np.minimum(shares, 1) * cases[:, None], cases)
