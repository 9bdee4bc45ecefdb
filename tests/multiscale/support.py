import functools
import pickle
from dataclasses import dataclass

from drift_tasks.detection import detect
from drift_tasks.detection.pending import pending_since
from drift_tasks.explanation.judging import judge
from drift_tasks.log.eventlog import EventLog, Span
from drift_tasks.settings import DetectSettings


def found(cases, **settings):
    return detect(cases, DetectSettings.parse(**settings), pending_since(cases, None, None))


def findings(cases, **settings):
    judged = judge(cases, DetectSettings.parse(**settings), pending_since(cases, None, None))
    return tuple(Span(finding.start, finding.end) for finding in judged.drifts + judged.episodes)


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
    def view(self):
        return self.log.view

    @property
    def n_events(self):
        return self.log.n_events

    def __len__(self):
        return len(self.log)

    def slice(self, span):
        raise AssertionError("cases were loaded outside map")

    def reduce(self, chunk, combine, span=None):
        return functools.reduce(combine, self.map(chunk, self.split(span or Span(0, len(self)))))

    def split(self, span):
        return [Span(start, min(start + self.piece, span.end)) for start in range(*span, self.piece)]

    def map(self, function, spans):
        results = pickle.dumps(self.log.map(pickle.loads(pickle.dumps(function)), spans))
        self.returned += len(results)
        return pickle.loads(results)
