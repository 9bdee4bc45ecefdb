"""A baseline's rules: those that held in every normal case, and that few other normal cases will break."""

from collections import Counter

import numpy as np

from drift_tasks.log.arrays import Bools, Codes, Ints
from drift_tasks.log.eventlog import EventLog
from drift_tasks.mining.activity_counts import ActivityCounts, count_activities
from drift_tasks.mining.bolt2 import generate_unary_clauses
from drift_tasks.mining.cohort import Cohort
from drift_tasks.mining.metrics import Tallies, Tally, join, rows_of
from drift_tasks.mining.offences import first_offences
from drift_tasks.mining.pairs import count_excess, count_pairs
from drift_tasks.mining.rules import TEMPLATE_CODES
from drift_tasks.mining.specification import ROW, Rows, Specification

_PAIR_TEMPLATES = ("Precedence", "RespExistence", "NotCoExistence", "MaxExcess")
_COINCIDENCES = 0.005
"""The share of held-out cases that each pair template may flag beyond the unary rules."""
_MOST_PAIRED = 500
"""Among how many of the commonest activities pair rules are sought."""
_PAIR_RULES_A_CASE = 2
"""Few cases agree on most pairs by chance, and half of them are too few to expose that."""

_FAMILY = np.array([_PAIR_TEMPLATES.index(t) + 1 if t in _PAIR_TEMPLATES else 0 for t in TEMPLATE_CODES])
"""Per template, its place among the pair templates from 1, or 0 for a unary one."""


def learn_invariants(log: EventLog) -> Specification:
    """The unary rules, and then the pair rules, the best tested first."""
    rules, evidence = _invariants(Cohort.of(log))
    families = _FAMILY[rules.rows["template"]]
    # What is doubtful was found on half of the cases, whose rules have half the evidence.
    pairs = np.flatnonzero((families > 0) & (evidence > 2 * _doubtful_evidence(log)[families]))
    pairs = pairs[np.argsort(-evidence[pairs], kind="stable")][: _PAIR_RULES_A_CASE * len(log)]
    return rules[np.concatenate([np.flatnonzero(families == 0), pairs])]


def _invariants(cohort: Cohort) -> tuple[Specification, Codes]:
    """The rules that no case breaks, each with its evidence: the number of cases that tested it."""
    counts = count_activities(cohort).commonest_first()
    names = tuple(cohort.cases.activities[code] for code in counts.codes.tolist())
    only_known = np.array([(TEMPLATE_CODES["OnlyKnown"], 0, 0, 0, 1.0, 1.0, 1.0)], ROW)
    unary = join([only_known, *generate_unary_clauses(counts, counts.cases > 0)])
    binary = _pair_invariants(cohort, counts.take(slice(_MOST_PAIRED)))
    rarer = np.minimum(counts.cases[binary["a"]], counts.cases[binary["b"]])
    tested = np.where(binary["template"] == TEMPLATE_CODES["MaxExcess"], counts.cases[binary["a"]], rarer)
    evidence = np.concatenate([np.ones(len(unary), np.int32), tested])
    return Specification(names or ("",), join([unary, binary]), (tuple(sorted(names)),)), evidence


def _pair_invariants(cohort: Cohort, counts: ActivityCounts) -> Rows:
    """Those that follow from other invariants are left out, so that one fault breaks few rules."""
    tallies, excess = Tallies(counts, count_pairs(cohort, counts.codes)), count_excess(cohort, counts.codes)
    certain, order = counts.cases == counts.n_cases, np.arange(len(counts.codes))
    requires = (tallies.both == tallies.with_a) & (tallies.both > 0)
    precedes = (tallies.a_first == tallies.with_b) & (tallies.both > 0)
    with_a = np.broadcast_to(tallies.with_a, excess.shape)
    implied_excess = counts.most[:, None] - np.where(certain, counts.least, requires)
    chosen = {
        "Precedence": _transitive_reduction(precedes) & (counts.starts < counts.n_cases)[:, None],
        "RespExistence": requires & ~precedes.T & ~certain,
        "NotCoExistence": (tallies.both == 0) & (order[:, None] > order),
    }
    bounded = (excess < implied_excess) & (order[:, None] != order)
    return join(
        [rows_of(template, pairs, tallies[template], counts.n_cases) for template, pairs in chosen.items()]
        + [rows_of("MaxExcess", bounded, Tally(with_a, np.zeros_like(excess)), counts.n_cases, excess)]
    )


def _transitive_reduction(order: Bools) -> Bools:
    steps = order.astype(np.float32)
    return order & ~(steps @ steps > 0)


def _doubtful_evidence(log: EventLog) -> Ints:
    """Learn on every second case and screen the rest: per family, the evidence that proves too little."""
    learned, held_out = (log.take(np.arange(parity, len(log), 2)) for parity in (0, 1))
    alarms = _alarms(*_invariants(Cohort.of(learned)), held_out)
    doubtful = np.zeros(len(_PAIR_TEMPLATES) + 1, np.int64)
    flagged: Counter[int] = Counter()
    for (family, level), n_cases in sorted(alarms.items(), reverse=True):
        flagged[family] += n_cases
        if flagged[family] > _COINCIDENCES * len(held_out):
            doubtful[family] = max(doubtful[family], level)
    return doubtful


def _alarms(rules: Specification, evidence: Codes, log: EventLog) -> Counter[tuple[int, int]]:
    """The cases that only pair rules flag, by family and by the best evidence that they go against."""
    strongest = np.zeros((len(_PAIR_TEMPLATES) + 1, len(log.variants)), np.int32)
    families = _FAMILY[rules.rows["template"]]
    for found in first_offences(log, rules):
        np.maximum.at(strongest, (families[found.rule], found.row), evidence[found.rule])
    alarms: Counter[tuple[int, int]] = Counter()
    for family, variant in zip(*np.nonzero(strongest * (strongest[0] == 0)), strict=True):
        alarms[int(family), int(strongest[family, variant])] += int(log.variant_counts[variant])
    return alarms
