"""Classification: which points bound an episode, and which belong to one and the same drift."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from drift_tasks import tuning
from drift_tasks.detection.search import Point
from drift_tasks.detection.timeline import Timeline
from drift_tasks.log.arrays import Floats
from drift_tasks.log.eventlog import Span
from drift_tasks.statistics.counts import Sums
from drift_tasks.statistics.evidence import Evidence


@dataclass(frozen=True, eq=False)
class Plateau:
    span: Span
    """In blocks."""
    sums: Sums
    """Its cases, but for those of episodes."""


@dataclass(frozen=True, eq=False)
class Transition:
    before: Plateau
    after: Plateau

    @property
    def span(self) -> Span:
        """The blocks in transition."""
        return Span(self.before.span.end, self.after.span.start)


@dataclass(frozen=True, eq=False)
class Classifier:
    evidence: Evidence
    timeline: Timeline

    def classify(self, points: list[Point]) -> tuple[list[Plateau], list[tuple[Transition, Transition]]]:
        """The regimes, and the change into and out of each episode."""
        span = self.timeline.settled
        ends = pairwise([span.start, *(point.edge for point in points), span.end])
        segments = [Plateau(Span(start, end), self.evidence.sums(start, end)) for start, end in ends]
        informed = replace(self, evidence=self.evidence.knowing(sorted({point.relation for point in points})))
        segments, excursions = informed._without_episodes(segments)
        return informed._without_transitions(segments), [e for e in excursions if self._stands_out(*e)]

    def _stands_out(self, into: Transition, out_of: Transition) -> bool:
        found = self.evidence.compare(_joined(into.before, out_of.after).sums, into.after.sums)
        return bool((found.evidence > self.evidence.bars + tuning.SECOND_END).any())

    def differ(self, one: Sums, other: Sums) -> bool:
        return bool(self.evidence.excess(one, other).max() > 0)

    def _strength(self, one: Sums, other: Sums) -> float:
        return float(self.evidence.compare(one, other).evidence.max())

    def _lasts(self, before: Plateau, middle: Plateau) -> bool:
        """A stretch is given the benefit of the doubt about where it begins and ends."""
        start, end = self.timeline.positions(middle.span)
        doubt = min(2 * (end - start) / max(self._strength(before.sums, middle.sums), 1), (end - start) / 4)
        return self.timeline.lasts(start, end + doubt + self.timeline.block / 2)

    def _without_episodes(
        self, segments: list[Plateau]
    ) -> tuple[list[Plateau], list[tuple[Transition, Transition]]]:
        kept: list[Plateau] = []
        episodes: list[tuple[Transition, Transition]] = []
        for segment in segments:
            for index in range(len(kept) - 2, -1, -1):
                before, middle = kept[index], _joined(*kept[index + 1 :])
                if self._lasts(before, middle):
                    break
                if not self.differ(before.sums, segment.sums):
                    episodes = [found for found in episodes if found[1].span.end <= middle.span.start]
                    episodes.append((Transition(before, middle), Transition(middle, segment)))
                    del kept[index:]
                    segment = _joined(before, segment)
                    break
            kept.append(segment)
        return kept, episodes

    def _without_transitions(self, segments: list[Plateau]) -> list[Plateau]:
        regimes = segments[:1]
        for middle, after in pairwise(segments[1:]):
            if not self._is_transition(regimes[-1], middle, after):
                regimes = self._followed_by(regimes, middle)
        return self._followed_by(regimes, segments[-1]) if len(segments) > 1 else regimes

    def _followed_by(self, regimes: list[Plateau], segment: Plateau) -> list[Plateau]:
        if self.differ(regimes[-1].sums, segment.sums):
            return [*regimes, segment]
        return [*regimes[:-1], _joined(regimes[-1], segment)]

    def _is_transition(self, before: Plateau, middle: Plateau, after: Plateau) -> bool:
        if not self._lasts(before, middle):
            return True
        if self.timeline.overlap(middle.span) and self._goes_on(before, middle, after):
            return True
        is_mixture = self._is_mixture(before.sums, middle.sums, after.sums)
        return is_mixture and not self._is_plateau(before.sums, middle, after.sums)

    def _is_plateau(self, before: Sums, middle: Plateau, after: Sums) -> bool:
        """Shares that move, rest and move again are two drifts, unless behaviour comes or goes with them."""
        changed = self.evidence.excess(before, after) > 0
        old, new = before.shares[changed], after.shares[changed]
        sides = np.array([[old, new], [1 - old, 1 - new]])
        if (sides.min(axis=1) <= tuning.COME_OR_GONE * sides.max(axis=1)).any():
            return False
        if 2 * middle.sums.size < min(before.size, after.size):
            return False
        leading = self.evidence.compare(before, after).evidence.argmax()
        start, end = middle.span
        early, late = (
            self.evidence.sums(start, (start + end) // 2),
            self.evidence.sums((start + end) // 2, end),
        )
        height, share = (after.shares - before.shares)[leading], middle.sums.shares[leading]
        error = 2 * np.sqrt(share * (1 - share) / max(middle.sums.size, 1))
        return bool(
            (late.shares - early.shares)[leading] * np.sign(height) + error < tuning.RAMP_CLIMB * abs(height)
        )

    def _goes_on(self, before: Plateau, middle: Plateau, after: Plateau) -> bool:
        """Whether `after` keeps what `middle` began, as when one change meets cases at different stages."""
        leading = self.evidence.compare(before.sums, middle.sums).evidence.argmax()
        old, new, later = (segment.sums.shares[leading] for segment in (before, middle, after))
        return bool(abs(later - new) < abs(later - old) or (later - new) * (new - old) > 0)

    def _is_mixture(self, before: Sums, middle: Sums, after: Sums) -> bool:
        """Whether the middle could have been drawn from the outer two."""
        if not self.differ(before, after):
            return False
        weights = self.evidence.compare(before, after).evidence
        changed = weights > weights.max() / 4
        progress = (middle.shares - before.shares)[changed] / (after.shares - before.shares + 1e-12)[changed]
        share = float(np.clip(np.average(progress, weights=weights[changed]), 0, 1))
        return not self.differ(middle, _blend(before, after, share))


def _joined(*segments: Plateau) -> Plateau:
    hits, cases = (np.sum(parts, axis=0) for parts in zip(*(s.sums for s in segments), strict=True))
    return Plateau(Span(segments[0].span.start, segments[-1].span.end), Sums(hits, cases))


def _blend(one: Sums, other: Sums, share: float) -> Sums:
    """The sample that `share` of `other` would give, as uncertain as the two that it is made of."""
    m, n = np.maximum(one.trials, 1e-9), np.maximum(other.trials, 1e-9)
    shares: Floats = (1 - share) * one.hits / m + share * other.hits / n
    trials = 1 / ((1 - share) ** 2 / m + share**2 / n)
    return Sums(np.minimum(shares, 1) * trials, trials)
