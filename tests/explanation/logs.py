"""Logs whose activities are single letters, explained at given positions."""

import random
from dataclasses import replace

import numpy as np

from drift_tasks.detection.result import Conformance, Detection
from drift_tasks.explanation import explain
from drift_tasks.log.eventlog import EventLog, Span
from drift_tasks.report.drifts import Drifts

HOUR = 3_600_000_000


def draw(traces, n, seed=0, noise=0.0):
    """`n` of the traces at random. Noise drops, adds or swaps one event of a case."""
    rng, letters = random.Random(seed), sorted(set("".join(traces)))
    cases = [list(rng.choice(traces)) for _ in range(n)]
    for case in cases:
        if rng.random() < noise:
            at = rng.randrange(len(case) - 1)
            case[at : at + 2] = rng.choice(
                [[case[at]], [rng.choice(letters), *case[at : at + 2]], case[at : at + 2][::-1]]
            )
    return cases


def hourly(traces):
    """A case starts each hour, and takes ten minutes."""
    starts = np.arange(len(traces)) * HOUR
    return replace(EventLog.from_traces(traces), start_times=starts, end_times=starts + HOUR // 6)


def explained(log, *drifts, episodes=(), **options):
    nothing = Conformance(*[np.empty(0)] * 4)
    spans = tuple(Span(drift, drift) if isinstance(drift, int) else Span(*drift) for drift in drifts)
    detection = Detection(spans, nothing, tuple(Span(*span) for span in episodes))
    return Drifts(*explain(log, detection, **options), detection, len(log))


def between(old, new, n=600, noise=0.0):
    """The drift from one set of traces to another."""
    return explained(EventLog.from_traces(draw(old, n, 1, noise) + draw(new, n, 2, noise)), n)[0]


def lines(finding):
    return [(c.change, c.a, c.b) for c in finding.changes if c.subject != "rule"]


def rules(finding):
    return [(c.change, c.template, c.a, c.b or c.n) for c in finding.changes if c.subject == "rule"]
