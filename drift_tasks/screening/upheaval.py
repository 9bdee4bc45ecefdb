"""Telling a change of the system from a few odd cases."""

from collections import Counter

from drift_tasks.measures.formats import count, percent
from drift_tasks.mining.norms import Norm

_TIMES_THE_BUDGET = 5
_FEWEST_CASES = 20
"""Fewer can be read one by one."""
_MOST_REASONS, _NOTABLE_SHARE = 2, 0.1


def describe_upheaval(norm: Norm | None, n_judged: int, n_flagged: int, reasons: Counter[str]) -> str | None:
    """One line, if a baseline flagged far more cases than its budget. `reasons` counts cases."""
    if norm is None:
        return None
    rate = max(norm.false_alarms, norm.expected_false_alarms)
    if n_flagged < max(_FEWEST_CASES, _TIMES_THE_BUDGET * rate * n_judged):
        return None
    # Reasons with equal counts mostly say the same, so one is kept: if possible, not a broken rule.
    ranked = sorted(reasons, key=lambda reason: (reason.startswith("Expected"), reason), reverse=True)
    commonest = sorted({reasons[reason]: reason for reason in ranked}.items(), reverse=True)[:_MOST_REASONS]
    causes = " ".join(
        f"In {percent(n / n_flagged)} of them: {reason}"
        for rank, (n, reason) in enumerate(commonest)
        if rank == 0 or n >= _NOTABLE_SHARE * n_flagged
    )
    return (
        f"The system changed: {n_flagged:,} of {count(n_judged, 'case')} were flagged, "
        f"where the budget is {percent(rate)}. {causes}"
    )
