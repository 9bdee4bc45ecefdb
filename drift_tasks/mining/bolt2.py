"""Bolt2: Bergami, Appleby and Morgan, "Specification Mining over Temporal Data", 2023.

The paper scans the log for each frequent pair. Here two passes count all pairs at once, and the lattice is
descended for all of them together. In each matrix, the row is a rule's first argument, the column its second.
"""

import math

import numpy as np

from drift_tasks.log.arrays import Bools, Codes
from drift_tasks.log.eventlog import Cases, Span
from drift_tasks.mining.activity_counts import ActivityCounts, count_activities
from drift_tasks.mining.cohort import Cohort
from drift_tasks.mining.metrics import Tallies, Tally, join, rows_of
from drift_tasks.mining.pairs import count_pairs
from drift_tasks.mining.rules import CONJUNCTIONS, TEMPLATES
from drift_tasks.mining.specification import Rows, Specification

Clauses = dict[str, Bools]
"""Per template, the pairs for which it is chosen."""


def mine(
    cases: Cases,
    support: float,
    span: Span | None = None,
    pending_since: int | None = None,
    most_paired: int | None = None,
) -> Specification:
    """Algorithm 3: the most specific rules about the activities that occur in this share of the cases.

    Of more than `most_paired` such activities, only the commonest get rules on pairs.

    >>> from drift_tasks.log.eventlog import EventLog
    >>> [str(rule) for rule in mine(EventLog.from_traces(["CBAB", "BBD", "CCBAB"]), 0.6) if rule.a == "A"]
    ['Surround(A, B)']
    """
    cohort = Cohort.of(cases, span, pending_since)
    activities = count_activities(cohort)
    min_cases = fewest_cases(support, activities.n_cases)
    frequent = activities.take(activities.cases >= min_cases)
    is_unpaired = np.ones(len(frequent.codes), np.bool_)
    is_unpaired[np.argsort(-frequent.cases, kind="stable")[:most_paired]] = False
    frequent = frequent.take(np.argsort(is_unpaired, kind="stable"))
    paired = frequent.take(slice(most_paired))
    tallies = Tallies(paired, count_pairs(cohort, paired.codes))
    clauses = binary_clause_mining(tallies, paired, min_cases)
    blocks = generate_unary_clauses(frequent, frequent.cases == frequent.n_cases)
    for template in TEMPLATES:
        if template in clauses and clauses[template].any():
            blocks.append(rows_of(template, clauses[template], tallies[template], tallies.n_cases))
    return Specification(tuple(cases.activities[code] for code in frequent.codes.tolist()), join(blocks))


def fewest_cases(support: float, n_cases: int) -> int:
    # In floating point, 0.07 * 100 is above 7.
    return math.ceil(support * n_cases * (1 - 1e-12))


def generate_unary_clauses(counts: ActivityCounts, bounded: Bools) -> list[Rows]:
    """Algorithm 5: what holds in every case. The `bounded` activities get an upper bound."""
    n_cases, tally = counts.n_cases, Tally(counts.cases, np.zeros_like(counts.cases))
    return [
        rows_of("Init", counts.starts == n_cases, tally, n_cases),
        rows_of("End", counts.ends == n_cases, tally, n_cases),
        rows_of("Exists", counts.cases == n_cases, tally, n_cases, counts.least),
        rows_of("Absence", bounded, tally, n_cases, counts.most + 1),
    ]


def binary_clause_mining(tallies: Tallies, activities: ActivityCounts, min_cases: int) -> Clauses:
    """Algorithm 6."""
    frequent = tallies.both >= max(min_cases, 1)
    explored, tolerated = association_rules_for_declare(tallies, activities, frequent)
    clauses = temporal_refinement(tallies, explored, tolerated)
    refined = np.logical_or.reduce(list(clauses.values()))
    unrefined = frequent & ~(refined | refined.T)
    relaxed = unrefined & (tallies["Choice"].broken < tolerated)
    order = np.arange(len(activities.codes))
    earlier = order[:, None] < order
    clauses["RespExistence"] = unrefined & ~relaxed & (tallies.with_a < tallies.with_b)
    clauses["CoExistence"] = unrefined & ~relaxed & (tallies.with_a == tallies.with_b) & earlier
    uncertain = activities.cases < activities.n_cases
    unrelated = ~frequent & uncertain[:, None] & uncertain
    return clauses | choice_excl_gen(tallies, (relaxed | unrelated) & earlier)


def association_rules_for_declare(
    tallies: Tallies, activities: ActivityCounts, frequent: Bools
) -> tuple[Bools, Codes]:
    """Algorithm 7: the rules A -> B to refine, and θ' as the number of cases that may break a refinement."""
    explored = frequent & ((tallies.with_a <= tallies.with_b) | (activities.starts[:, None] > 0))
    return explored, np.minimum(tallies.with_a, tallies.with_b) - tallies.both


def temporal_refinement(tallies: Tallies, explored: Bools, tolerated: Codes) -> Clauses:
    """Algorithm 8."""
    return cross_branch_entailment(tallies, single_branch_mining(tallies, explored, tolerated))


def single_branch_mining(tallies: Tallies, explored: Bools, tolerated: Codes) -> Clauses:
    """Algorithm 11: the refinements of RespExistence(A, B) that lose no support. Surround comes later."""
    response, chain_response = tallies["Response"], tallies["ChainResponse"]
    chained = explored & chain_response.passes(tolerated) & (chain_response.broken == response.broken)
    return {
        "ChainResponse": chained,
        "Response": explored & response.passes(tolerated) & ~chained,
        "Precedence": explored.T & tallies["Precedence"].passes(tolerated),
        "ChainPrecedence": explored & tallies["ChainPrecedence"].passes(tolerated),
    }


def cross_branch_entailment(tallies: Tallies, kept: Clauses) -> Clauses:
    """Algorithms 12 and 13: a conjunction replaces its two parts where it has the support of each."""

    def whole(template: str) -> Bools:
        first, second, swapped = CONJUNCTIONS[template]
        candidates = kept[first] & (kept[second].T if swapped else kept[second])
        if not candidates.any():
            return candidates
        tally, of_second = tallies[template], tallies[second].broken
        least = np.minimum(tallies[first].broken, of_second.T if swapped else of_second)
        return candidates & tally.passes(least)

    surround, chain_succession, succession = whole("Surround"), whole("ChainSuccession"), whole("Succession")
    return {
        "Surround": surround,
        "ChainSuccession": chain_succession,
        "Succession": succession,
        "ChainResponse": kept["ChainResponse"] & ~(surround | chain_succession),
        "ChainPrecedence": kept["ChainPrecedence"] & ~(surround | chain_succession.T),
        "Response": kept["Response"] & ~succession,
        "Precedence": kept["Precedence"] & ~succession,
    }


def choice_excl_gen(tallies: Tallies, candidates: Bools) -> Clauses:
    """Algorithm 14: an activity that has choices of full support keeps only those."""
    certain = candidates & (tallies.either == tallies.n_cases)
    chosen = np.where(certain.any(axis=1, keepdims=True), certain, candidates)
    exclusive = tallies.both == 0
    return {"ExclChoice": chosen & exclusive, "Choice": chosen & ~exclusive}
