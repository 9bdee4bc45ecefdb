"""Bolt2: Bergami, Appleby and Morgan, "Specification Mining over Temporal Data", 2023.

The paper scans the log for each frequent pair. Here two passes count all pairs at once, and the lattice is
descended for all of them together. In each matrix, the row is a rule's first argument, the column its second.
A leading axis holds the members of a batch, so that small streams too are mined together.
"""

from collections.abc import Iterator

import numpy as np

from drift_tasks.log.arrays import Bools, Codes, Ints
from drift_tasks.log.batch import bounds_of, ranks_among
from drift_tasks.log.eventlog import Cases, Span
from drift_tasks.mining.activity_counts import ActivityCounts, count_activities
from drift_tasks.mining.cohort import Cohort
from drift_tasks.mining.metrics import Tallies, Tally, join, rows_of, swapped
from drift_tasks.mining.pairs import count_pairs
from drift_tasks.mining.rules import CONJUNCTIONS, TEMPLATES
from drift_tasks.mining.specification import Rows, Specification

type Clauses = dict[str, Bools]
"""Per template, the pairs for which it is chosen."""

_PAIRS_AT_ONCE = 2**17
"""Enough to hide the cost of a call to NumPy, and few enough that padding wastes little."""


def mine(
    cases: Cases,
    support: float,
    span: Span | None = None,
    pending_since: int | None = None,
    most_paired: int | None = None,
) -> Specification:
    """The most specific rules about the activities that occur in this share of the cases.

    Of more than `most_paired` such activities, only the commonest get rules on pairs.

    >>> from drift_tasks.log.eventlog import EventLog
    >>> [str(rule) for rule in mine(EventLog.from_traces(["CBAB", "BBD", "CCBAB"]), 0.6) if rule.a == "A"]
    ['Surround(A, B)']
    """
    return mine_members(Cohort.of(cases, span, pending_since), support, most_paired)[0]


def mine_members(cohort: Cohort, support: float, most_paired: int | None) -> tuple[Specification, Ints]:
    """Algorithm 3: the rules of one member after another, and each rule's member."""
    activities = count_activities(cohort)
    frequent = activities.take(activities.cases >= _fewest_cases(support, activities.n_cases))
    owners = cohort.batch.owners(frequent.codes)
    most_paired = len(owners) if most_paired is None else most_paired
    frequent = frequent.take(_paired_first(frequent, owners, most_paired))
    blocks = generate_unary_clauses(frequent, frequent.cases == frequent.n_cases)
    bounds = bounds_of(owners, len(cohort.batch))
    widths = np.minimum(np.diff(bounds), most_paired)
    for members in _of_like_width(widths):
        columns = np.arange(widths[members[-1]])
        places = np.where(columns < widths[members, None], bounds[members, None] + columns, -1)
        blocks += _binary_rows(cohort, members, frequent, places, support)
    rows = join(blocks)
    if len(cohort.batch) > 1:  # One member alone may have millions, and they are in order.
        rows = rows.take(np.argsort(owners.take(rows["a"]), kind="stable"))
    names = tuple(map(cohort.cases.activities.__getitem__, frequent.codes.tolist()))
    return Specification(names, rows), owners.take(rows["a"])


def _fewest_cases(support: float, n_cases: Codes) -> Codes:
    # In floating point, 0.07 * 100 is above 7.
    return np.ceil(support * n_cases * (1 - 1e-12)).astype(np.int32)


def _paired_first(frequent: ActivityCounts, owners: Ints, most_paired: int) -> Ints:
    """The order that moves each member's commonest activities before its others."""
    is_unpaired = np.empty(len(owners), np.bool_)
    is_unpaired[np.lexsort((-frequent.cases, owners))] = ranks_among(owners) >= most_paired
    return np.lexsort((is_unpaired, owners))


def _of_like_width(widths: Ints) -> Iterator[list[int]]:
    """The members that have pairs, in groups, each of which ends with its widest."""
    group: list[int] = []
    for width, member in sorted((width, i) for i, width in enumerate(widths.tolist()) if width > 1):
        if group and (len(group) + 1) * width**2 > _PAIRS_AT_ONCE:
            yield group
            group = []
        group.append(member)
    if group:
        yield group


def _binary_rows(
    cohort: Cohort, members: list[int], frequent: ActivityCounts, places: Ints, support: float
) -> Iterator[Rows]:
    """`places` has a row of frequent activities per member, padded with -1."""
    # Padding occurs in none of no cases. So it is neither frequent nor ever missing, and gets no rule.
    paired = ActivityCounts(*(np.where(places < 0, 0, column) for column in frequent.take(places)))
    tallies = Tallies(paired, count_pairs(cohort, np.where(places < 0, -1, paired.codes), members))
    clauses = binary_clause_mining(tallies, paired, _fewest_cases(support, tallies.n_cases))
    for template in TEMPLATES:
        if template in clauses and clauses[template].any():
            rows = rows_of(template, clauses[template], tallies[template], tallies.n_cases)
            rows["a"], rows["b"] = places.take(rows["a"]), places.take(rows["b"])
            yield rows


def generate_unary_clauses(counts: ActivityCounts, bounded: Bools) -> list[Rows]:
    """Algorithm 5: what holds in every case. The `bounded` activities get an upper bound."""
    n_cases, tally = counts.n_cases, Tally(counts.cases, np.zeros_like(counts.cases))
    return [
        rows_of("Init", counts.starts == n_cases, tally, n_cases),
        rows_of("End", counts.ends == n_cases, tally, n_cases),
        rows_of("Exists", counts.cases == n_cases, tally, n_cases, counts.least),
        rows_of("Absence", bounded, tally, n_cases, counts.most + 1),
    ]


def binary_clause_mining(tallies: Tallies, activities: ActivityCounts, min_cases: Codes) -> Clauses:
    """Algorithm 6."""
    frequent = tallies.both >= np.maximum(min_cases, 1)
    explored, tolerated = association_rules_for_declare(tallies, activities, frequent)
    clauses = temporal_refinement(tallies, explored, tolerated)
    refined = np.logical_or.reduce(list(clauses.values()))
    unrefined = frequent & ~(refined | swapped(refined))
    relaxed = unrefined & (tallies["Choice"].broken < tolerated)
    order = np.arange(frequent.shape[-1])
    earlier = order[:, None] < order
    clauses["RespExistence"] = unrefined & ~relaxed & (tallies.with_a < tallies.with_b)
    clauses["CoExistence"] = unrefined & ~relaxed & (tallies.with_a == tallies.with_b) & earlier
    uncertain = tallies.with_a < tallies.n_cases
    unrelated = ~frequent & uncertain & swapped(uncertain)
    return clauses | choice_excl_gen(tallies, (relaxed | unrelated) & earlier)


def association_rules_for_declare(
    tallies: Tallies, activities: ActivityCounts, frequent: Bools
) -> tuple[Bools, Codes]:
    """Algorithm 7: the rules A -> B to refine, and θ' as the number of cases that may break a refinement."""
    explored = frequent & ((tallies.with_a <= tallies.with_b) | (activities.starts[..., None] > 0))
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
        "Precedence": swapped(explored) & tallies["Precedence"].passes(tolerated),
        "ChainPrecedence": explored & tallies["ChainPrecedence"].passes(tolerated),
    }


def cross_branch_entailment(tallies: Tallies, kept: Clauses) -> Clauses:
    """Algorithms 12 and 13: a conjunction replaces its two parts where it has the support of each."""

    def whole(template: str) -> Bools:
        first, second, is_swapped = CONJUNCTIONS[template]
        candidates = kept[first] & (swapped(kept[second]) if is_swapped else kept[second])
        if not candidates.any():
            return candidates
        tally, of_second = tallies[template], tallies[second].broken
        least = np.minimum(tallies[first].broken, swapped(of_second) if is_swapped else of_second)
        return candidates & tally.passes(least)

    surround, chain_succession, succession = whole("Surround"), whole("ChainSuccession"), whole("Succession")
    return {
        "Surround": surround,
        "ChainSuccession": chain_succession,
        "Succession": succession,
        "ChainResponse": kept["ChainResponse"] & ~(surround | chain_succession),
        "ChainPrecedence": kept["ChainPrecedence"] & ~(surround | swapped(chain_succession)),
        "Response": kept["Response"] & ~succession,
        "Precedence": kept["Precedence"] & ~succession,
    }


def choice_excl_gen(tallies: Tallies, candidates: Bools) -> Clauses:
    """Algorithm 14: an activity that has choices of full support keeps only those."""
    certain = candidates & (tallies.either == tallies.n_cases)
    chosen = np.where(certain.any(axis=-1, keepdims=True), certain, candidates)
    exclusive = tallies.both == 0
    return {"ExclChoice": chosen & exclusive, "Choice": chosen & ~exclusive}
