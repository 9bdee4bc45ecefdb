"""Lifecycle transitions: which column holds them, and how they join the activity."""

import re
from collections.abc import Sequence

import pyarrow as pa

from drift_tasks.log.arrays import Bools
from drift_tasks.sources.contents import belongs_to_case, present
from drift_tasks.sources.headings import key_of, usual
from drift_tasks.sources.rows import Rows
from drift_tasks.sources.vectors import as_names, joined_names, recoded, to_mask

_COMPLETE = ("complete", "completed", "")
_SYNONYMS = {"started": "start"}
# The standard model of XES, and its verbs as participles.
_TRANSITION = re.compile(
    r"(schedul|resum|complet)ed?|((re)?assign|start|suspend)(ed)?|withdrawn?|(auto|manual)skip|(ate|pi)abort"
    r"|abort(activity|case)|unknown"
)
_OF_BUPAR = ("lifecycleid", "registrationtype")  # As the R package bupaR names the column.
_GENERAL_NAMES = (
    "lifecyclestatus",
    "lifecyclestate",
    "transition",
    "status",
    "state",
    "eventtype",
    "event",
    "type",
)


def holds_transitions(values: pa.Array) -> bool:
    words = {key_of(word) for word in present(values).unique().to_pylist()}
    return bool(words - {"unknown"}) and all(map(_TRANSITION.fullmatch, words))


def may_name_lifecycle(name: str) -> bool:
    return key_of(name) in (*_OF_BUPAR, *_GENERAL_NAMES) or bool(usual("lifecycle_column", [name]))


def find_lifecycle(sample: Rows, names: Sequence[str], keys: Sequence[str], is_needed: bool) -> str | None:
    """By its name or, under a name that may mean anything, by its values."""
    if found := usual("lifecycle_column", names):
        return found[0]
    for key in (*_OF_BUPAR, *_GENERAL_NAMES):
        for name in names:
            if key_of(name) != key or not holds_transitions(values := sample.columns[name]):
                continue
            if key in _OF_BUPAR or is_needed:
                return name
            if is_partial(values).any() and not belongs_to_case(sample, name, keys):
                return name
    return None


def is_partial(values: pa.Array) -> Bools:
    """The rows with a transition that is no completion."""
    return to_mask(_partial_transitions(values).is_valid())


def with_transitions(activities: pa.DictionaryArray, values: pa.Array) -> pa.DictionaryArray:
    transitions = _partial_transitions(values)
    if transitions.null_count == len(transitions):
        return activities
    return joined_names([activities, transitions], "+", needs_first=True)


def _partial_transitions(values: pa.Array) -> pa.DictionaryArray:
    coded = as_names(values)
    words = [word.strip().lower() for word in coded.dictionary.to_pylist()]
    return recoded(coded, ["" if word in _COMPLETE else _SYNONYMS.get(word, word) for word in words])
