"""A row of `violations` in a reader's words: what is wrong, and what its event has to do with it."""

from drift_tasks.measures.formats import minute
from drift_tasks.tables import Row

_LACKING = ("Exists", "Choice", "UnusualLack")
_ENDING = ("End", "UnusualEnd")
_AWAITING = ("Response", "AltResponse", "ChainResponse", "RespExistence", "CoExistence")
_TRENDS = {"UnusualExcess": "more", "UnusualLack": "less"}


def statement(row: Row) -> str:
    """A rule's description says what should have been, and any other what was."""
    is_rule = not row["rule"].startswith(("OnlyKnown", "Unusual"))
    return "Expected: " * is_rule + str(row["description"])


def general_statement(row: Row) -> str:
    """Without the counts of the one case."""
    template, _, arguments = row["rule"].partition("(")
    if template in _TRENDS:
        return f"“{arguments[:-1]}” occurs {_TRENDS[template]} often than in normal cases."
    return statement(row)


def blame(row: Row) -> str:
    """What never came has no event, so the table gives the case's last one, which is not at fault.

    >>> blame({"rule": "Exists(pay, 1)", "event_index": 2, "event_activity": "ship", "event_time": None})
    'Still missing after the last event, number 3, “ship”.'
    """
    if row["event_index"] is None:
        return "The case has no events."
    template, activity = row["rule"].partition("(")[0], f"“{row['event_activity']}”"
    event = f"{row['event_index'] + 1:,}, {activity}" + (
        f", {minute(row['event_time'])}" if row["event_time"] else ""
    )
    if template in _LACKING or (template == "ExclChoice" and activity not in row["description"]):
        return f"Still missing after the last event, number {event}."
    if template in _ENDING:
        return f"The case stops after event {event}."
    if template in _AWAITING or (
        template == "Succession" and row["description"].startswith(f"Every {activity}")
    ):
        return f"Awaited in vain for event {event}."
    return f"At event {event}."
