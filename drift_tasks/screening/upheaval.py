"""Telling a change of the system from a few odd cases."""

from collections import Counter

from drift_tasks.measures.formats import count, percent
from drift_tasks.mining.norms import Norm

_TIMES_THE_BUDGET = 5
_FEWEST_CASES = 20
"""So few can be read one by one."""
_REASONS = 2


def describe_upheaval(norm: Norm | None, n_judged: int, n_flagged: int, reasons: Counter[str]) -> str | None:
    """One line, if a baseline flagged far more cases than its budget. `reasons` counts cases."""
    if norm is None:
        return None
    rate = max(norm.false_alarms, norm.expected_false_alarms)
    if n_flagged < max(_FEWEST_CASES, _TIMES_THE_BUDGET * rate * n_judged):
        return None
    commonest = sorted(reasons.items(), key=lambda item: (-item[1], item[0]))[:_REASONS]
    causes = " ".join(f"In {percent(n_cases / n_flagged)} of them: {reason}" for reason, n_cases in commonest)
    return (
        f"The system changed: {n_flagged:,} of {count(n_judged, 'case')} were flagged, "
        f"where the budget is {percent(rate)}. {causes}"
    )
