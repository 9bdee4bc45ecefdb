"""Limits well above real logs, past which input is refused before it can exhaust memory or time."""

from collections.abc import Collection

from drift_tasks.errors import InputError

MAX_ACTIVITIES = 10_000
MAX_ATTRIBUTES = 200
MAX_DOCUMENT_BYTES = 256 << 20
MAX_LINE_BYTES = 4 << 20
MAX_SHAPES = 200_000
MAX_WORKBOOK_BYTES = 1 << 30
MAX_XML_DEPTH = 100
MAX_UNNAMED_TRACE_BYTES = 256 << 20

_REMEDY = "Name a column of event types with `activity`, or give free text as `message`."


def require_few_activities(n_activities: int, source: object) -> None:
    if n_activities > MAX_ACTIVITIES:
        raise InputError(
            f"{source} has more than {MAX_ACTIVITIES:,} distinct activities, which is the limit. "
            f"Its activity column seems to hold free text or ids. {_REMEDY}"
        )


def require_few_shapes(n_shapes: int, source: object) -> None:
    if n_shapes > MAX_SHAPES:
        raise InputError(
            f"{source} has more than {MAX_SHAPES:,} wordings of messages, numbers and paths aside, which is "
            "the limit. Select rows with `keep`, or take less of each line as `message`."
        )


def refuse_free_text(names: Collection[str], n_events: int, source: object) -> None:
    """Sentences that hardly ever repeat are no activities, even in a log too small to pass the limit."""
    if len(names) < max(500, 0.9 * n_events):
        return
    if sum(name.count(" ") for name in names) >= 2 * len(names):
        raise InputError(
            f"The activity column of {source} holds free text: its first {n_events:,} events have "
            f"{len(names):,} distinct activities, such as {min(names)[:80]!r}. {_REMEDY}"
        )


def line_too_long(place: object) -> InputError:
    return InputError(
        f"{place} has a line or value longer than {MAX_LINE_BYTES >> 20} MiB, which is the limit. "
        "Check that the file has line breaks and that every quote is closed."
    )
