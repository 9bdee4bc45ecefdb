import pickle
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.multiscale_logs import of_choices
from drift_tasks.detection import detect
from drift_tasks.detection.pending import pending_since
from drift_tasks.log.eventlog import EventLog, Span
from drift_tasks.settings import DetectSettings

VARIANTS = ["abd", "acd", "axd", "ayd"]
EVEN, NEW_PATH, ONLY_NEW = (0.5, 0.5, 0, 0), (0.25, 0.25, 0.5, 0), (0, 0, 1, 0)


def found(cases, **settings):
    return detect(cases, DetectSettings.parse(**settings), pending_since(cases, None, None))


def findings(cases, **settings):
    detection = found(cases, **settings)
    return detection.drifts + detection.episodes


def stretches(*parts, seed=0):
    """A log without times, from (number of cases, chance of each of VARIANTS)."""
    rng = np.random.default_rng(seed)
    return of_choices(VARIANTS, np.concatenate([rng.choice(len(VARIANTS), n, p=p) for n, p in parts]))


def timed(log, gap, duration):
    starts = np.arange(len(log)) * gap
    return replace(log, start_times=starts, end_times=starts + duration)


def starts(spans):
    return [span.start for span in spans]


@dataclass
class Scattered:
    """Cases that are reached as on a cluster: in pieces, through pickled functions and results."""

    log: EventLog
    piece: int
    returned: int = 0

    @property
    def activities(self):
        return self.log.activities

    @property
    def has_times(self):
        return self.log.has_times

    @property
    def n_events(self):
        return self.log.n_events

    def __len__(self):
        return len(self.log)

    def slice(self, span):
        raise AssertionError("cases were loaded outside map")

    def split(self, span):
        return [Span(start, min(start + self.piece, span.end)) for start in range(*span, self.piece)]

    def map(self, function, spans):
        results = pickle.dumps(self.log.map(pickle.loads(pickle.dumps(function)), spans))
        self.returned += len(results)
        return pickle.loads(results)
