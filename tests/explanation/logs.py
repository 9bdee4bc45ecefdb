"""Logs whose activities are single letters, explained at given positions."""

import random
from dataclasses import replace

import numpy as np

from drift_tasks.detection import detect
from drift_tasks.explanation.judging import explain
from drift_tasks.log.eventlog import EventLog, Ragged, Span
from drift_tasks.report.drifts import Drifts
from drift_tasks.settings import DetectSettings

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
    """A case starts each hour, and takes minutes."""
    return stepwise(traces, HOUR // 60)


def stepwise(traces, gap):
    """A case starts each hour, and its events lie `gap` apart."""
    log = replace(EventLog.from_traces(traces), start_times=np.arange(len(traces)) * HOUR)
    rows = log.variants.take(log.case_variants)
    steps = np.arange(len(rows.values)) - np.repeat(rows.offsets[:-1], rows.lengths)
    times = np.repeat(log.start_times, rows.lengths) + gap * steps
    ends = log.start_times + gap * np.maximum(rows.lengths - 1, 0)
    return replace(log, event_times=Ragged(times, rows.offsets), end_times=ends)


def explained(log, *drifts, episodes=()):
    """As for a detector whose findings are all kept."""
    spans = tuple(Span(drift, drift) if isinstance(drift, int) else Span(*drift) for drift in drifts)
    detection = replace(
        detect(log, DetectSettings()), drifts=spans, episodes=tuple(Span(*s) for s in episodes)
    )
    return Drifts(explain(log, detection, DetectSettings(method="c2d2")))


def between(old, new, n=600, noise=0.0):
    """The drift from one set of traces to another."""
    return explained(EventLog.from_traces(draw(old, n, 1, noise) + draw(new, n, 2, noise)), n)[0]


def lines(finding):
    return [(c.change, c.a, c.b) for c in finding.changes if c.subject != "rule"]


def rules(finding):
    return [(c.change, c.template, c.a, c.b or c.n) for c in finding.changes if c.subject == "rule"]
