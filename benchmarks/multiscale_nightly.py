"""Thirty nightly audits over a sliding window with running cases."""

from dataclasses import dataclass

import numpy as np

from benchmarks.multiscale_logs import DAY, HOUR, simulated, slowed
from drift_tasks.detection import detect
from drift_tasks.detection.pending import pending_since
from drift_tasks.log.eventlog import EventLog
from drift_tasks.settings import DetectSettings

_DAYS, _NIGHTS, _LOOKBACK = 52, 30, 21 * DAY


@dataclass(frozen=True)
class Month:
    drifts: list[list[int]]
    """Per night, the positions in the whole log at which its drifts start."""
    n_episodes: int
    due: int
    """The first night with 200 finished cases from the second half of the log."""

    @property
    def first_alert(self) -> int | None:
        return next((night for night, starts in enumerate(self.drifts) if starts), None)

    @property
    def places(self) -> list[int]:
        return [start for starts in self.drifts for start in starts]


def busy_log(seed: int, **settings: object) -> EventLog:
    """50 to 1,000 cases a day that last 6 hours to 3 days on average. A single drift falls on day 26."""
    per_day, hours = (50, 200, 1000)[seed % 3], (6, 24, 72, 12)[seed // 3 % 4]
    in_flight = per_day * hours * HOUR / DAY
    log = simulated(seed, cases=per_day * _DAYS, period=f"{_DAYS}d", in_flight=in_flight, **settings)
    return slowed(log, (0.3, 0.8)[seed // 2 % 2], seed)


def thirty_nights(log: EventLog) -> Month:
    nights = log.start_times[0] + (np.arange(_NIGHTS) + _DAYS - _NIGHTS) * DAY
    drifts, n_episodes = [], 0
    for as_of in nights.tolist():
        seen = log.seen_at(as_of, as_of - _LOOKBACK)
        detection = detect(seen, DetectSettings(), pending_since(seen, as_of, None))
        slid_out = int(np.searchsorted(log.start_times, as_of - _LOOKBACK))
        drifts.append([slid_out + drift.start for drift in detection.drifts])
        n_episodes += len(detection.episodes)
    return Month(
        drifts, n_episodes, int(np.searchsorted(nights, np.sort(log.end_times[len(log) // 2 :])[199]))
    )
