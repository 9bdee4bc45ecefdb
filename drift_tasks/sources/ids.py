"""The names of cases and streams, from one column or several."""

import re
from collections.abc import Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.errors import InputError
from drift_tasks.log.arrays import Bools
from drift_tasks.sources.rows import Rows
from drift_tasks.sources.vectors import (
    as_names,
    as_text,
    has_byte,
    is_blank,
    matches,
    or_else,
    plainly_spaced,
    text_scalar,
    to_mask,
)

# Spreadsheets save long numbers so. A small `e` with a small exponent is R's spelling of a round one.
_SCIENTIFIC = r"^\d(?:[.,](\d+))?(?:E\+(\d\d)|e\+(1[1-9]|[2-9]\d))$"


def case_ids(rows: Rows, key_choices: Sequence[Sequence[str]]) -> tuple[pa.Array, Bools]:
    """Each row's case or actor, and which rows lack one."""
    parts, is_missing = [], np.zeros(len(rows), np.bool_)
    for choices in key_choices:
        values = rows.columns[choices[0]]
        if len(choices) == 1 and pa.types.is_integer(values.type):
            parts.append(as_text(values))
            is_missing |= to_mask(values.is_null())
            continue
        texts = reduce(or_else, (as_text(rows.columns[name]) for name in choices))
        if not _is_plain(texts):
            texts = plainly_spaced(texts)
            _refuse_rounded(texts, rows)
            is_missing |= is_blank(texts)
        parts.append(texts)
    return _joined(parts), is_missing


def stream_names(rows: Rows, names: Sequence[str]) -> pa.DictionaryArray:
    """Null where any column is blank."""
    parts = [as_names(rows.columns[name]) for name in names]
    return parts[0] if len(parts) == 1 else as_names(_joined([as_text(part) for part in parts]))


def actor_of(rows: Rows, key_choices: Sequence[Sequence[str]], index: int) -> dict[str, str]:
    actor: dict[str, str] = {}
    for choices in key_choices:
        values = ((name, as_text(rows.columns[name][index : index + 1])[0].as_py()) for name in choices)
        actor.update([(name, value) for name, value in values if value and value.strip()])
    return actor


def _joined(parts: Sequence[pa.Array]) -> pa.Array:
    if len(parts) == 1:
        return parts[0]
    # Escaped, so that the keys ("a|b", "c") and ("a", "b|c") stay two actors.
    escaped = [pc.replace_substring(pc.replace_substring(part, "\\", "\\\\"), "|", "\\|") for part in parts]
    return pc.binary_join_element_wise(*escaped, text_scalar("|"))


def _is_plain(ids: pa.Array) -> bool:
    """None is empty, or holds a space, a plus or a byte beyond ASCII. As signed bytes, all those are low."""
    if ids.null_count or not len(ids):
        return False
    _, offsets, data = ids.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(ids) + 1, 4 * ids.offset)
    if (bounds[1:] == bounds[:-1]).any():
        return False
    return bool(np.frombuffer(data, np.int8)[bounds[0] : bounds[-1]].min() > ord("+"))


def _refuse_rounded(ids: pa.Array, rows: Rows) -> None:
    """No tolerance covers these, since the cases that they merged cannot be told apart again."""
    if not has_byte(ids, ord("+"), ord("+")):
        return
    for index in map(int, np.flatnonzero(matches(ids, _SCIENTIFIC))):
        found = re.match(_SCIENTIFIC, ids[index].as_py())
        if found and len(found[1] or "") < int(found[2] or found[3]):
            raise InputError(
                f"{rows.place(index)} has the case id {found[0]!r}: a number that was rounded, as "
                "spreadsheets do, which merges cases. Export the log again with its ids as text."
            )
