"""A stream's relations, counted and calibrated once for all that is then asked of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from drift_tasks import tuning
from drift_tasks.detection.blocks import Blocks, count_blocks
from drift_tasks.detection.calibration import calibrated_points
from drift_tasks.detection.search import Point
from drift_tasks.detection.timeline import Timeline
from drift_tasks.detection.watching import steps_of
from drift_tasks.log.eventlog import Cases, Span
from drift_tasks.measures.steps import Steps
from drift_tasks.settings import DetectSettings
from drift_tasks.statistics.comparison import Floor
from drift_tasks.statistics.counts import Sums
from drift_tasks.statistics.evidence import Evidence

_MINOR = 0.05
"""A difference with at most this share of the evidence for the drift into a regime is put down to batches."""


@dataclass(frozen=True, eq=False)
class Survey:
    blocks: Blocks
    timeline: Timeline
    floor: Floor
    steps: Steps | None
    """For calendar time, if the stream has times."""

    @classmethod
    def of(cls, cases: Cases, settings: DetectSettings, pending_since: int | None) -> Self:
        blocks = count_blocks(cases, pending_since)
        clock, steps, fair_from = blocks.clock, None, None
        if (
            clock is not None
            and cases.n_events
            and (len(cases) >= tuning.FEWEST_JUDGED or settings.min_duration)
        ):
            steps = steps_of(cases, int(clock.first_start.min()), int(clock.last_end.max()))
        if steps:
            # Of the cases that began before `lookback`, only the slow ones are here.
            fair_from = max(steps.periods.seen_from, steps.true_starts_from)
        timeline = Timeline.of(blocks, settings.min_duration, fair_from)
        share = settings.min_share
        floor = Floor(share) if share else Floor(tuning.LEAST_SHARE, tuning.LEAST_COHENS_H)
        return cls(blocks, timeline, floor, steps)

    @property
    def points(self) -> list[Point]:
        return self._calibrated[1] if self.timeline.has_room_for_a_drift else []

    @property
    def evidence(self) -> Evidence:
        return self._calibrated[0]

    @cached_property
    def _calibrated(self) -> tuple[Evidence, list[Point]]:
        """A stream that is too short for a verdict never needs them."""
        return calibrated_points(self.blocks.counts, self.timeline, self.floor)

    @property
    def can_watch(self) -> bool:
        has_history = self.steps is not None and self.steps.periods.n > tuning.LEAST_HISTORY
        return has_history and self.timeline.n_cases >= tuning.FEWEST_JUDGED

    def sums(self, positions: Span) -> Sums:
        """Of the settled blocks that lie within these positions."""
        block, settled = self.timeline.block, self.timeline.settled
        end = min(positions.end // block, settled.end)
        return self.evidence.sums(min(max(-(-positions.start // block), settled.start), end), end)

    def repeats(self, regimes: list[Span]) -> list[int | None]:
        """For each regime, the first earlier one that it cannot be told from."""
        repeats: list[int | None] = [None] * len(regimes)
        if len(regimes) < 3:
            return repeats
        # A regime's middle is clear of the cases that were in flight at its drifts.
        cores = (self.sums(Span(r.start + r.size // 10, r.end - r.size // 10)) for r in regimes)
        filled = [(index, sums) for index, sums in enumerate(cores) if sums.size]
        for later, (index, sums) in enumerate(filled[2:], 2):
            *earlier, drift = (
                self.evidence.compare(s, sums).evidence.max(initial=0) for _, s in filled[:later]
            )
            limit = min(max(self.evidence.bars.min(initial=drift), _MINOR * drift), drift / 2)
            repeats[index] = next((filled[i][0] for i, found in enumerate(earlier) if found < limit), None)
        return repeats
