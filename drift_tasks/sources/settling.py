"""Settles once how a source is read, so that every piece is read alike."""

from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from drift_tasks.errors import InputError
from drift_tasks.log.arrays import Ints, to_numpy
from drift_tasks.settings import ReadSettings
from drift_tasks.sources.columns import Columns
from drift_tasks.sources.contents import present
from drift_tasks.sources.events import Interpretation, read_sequence
from drift_tasks.sources.lifecycle import holds_transitions, is_partial
from drift_tasks.sources.limits import refuse_free_text
from drift_tasks.sources.preview import Preview
from drift_tasks.sources.roles import Roles
from drift_tasks.sources.rows import Rows, requiring_text
from drift_tasks.sources.times import TimeReader
from drift_tasks.sources.vectors import as_text
from drift_tasks.sources.watched import Watched

_MAX_DISORDER = 0.02
_MAX_TIED_BATCHES = 4


def settle(preview: Preview, settings: ReadSettings, by: str | None) -> Interpretation:
    with requiring_text(preview.reader):
        return _settled(preview.of_kept_rows(settings), settings, by)


def _settled(preview: Preview, settings: ReadSettings, by: str | None) -> Interpretation:
    where = preview.reader
    columns = Roles(preview.sample, settings, where).columns(by)
    roles = replace(columns, keep=())  # The sample is already chosen, and `keep` gives a column no role.
    sample = roles.arranged(preview.sample, where)
    if len(columns.activity) == 1:
        activities = as_text(sample.columns[columns.activity[0]]).drop_null()
        refuse_free_text(activities.unique().to_pylist(), len(activities), where)
    if settings.lifecycle == "complete" and columns.lifecycle and len(sample):
        _require_completions(preview, sample, columns, columns.lifecycle, settings.as_of is not None)
    times = TimeReader()
    if columns.time:
        column = f"The column {columns.time!r} of {where}"
        times = TimeReader.settle(
            sample.columns[columns.time], preview.column(columns, columns.time), settings, column
        )
    begins = _settle_begins(sample, columns.begins.name, times, settings, where) if columns.begins else None
    return Interpretation(
        columns if begins else replace(columns, begins=None),
        times,
        _has_whole_sequence(sample, columns),
        settings,
        Watched.choose(preview.sample, roles.selection(), settings, preview.later_values, where),
        begins,
        is_newest_first=not preview.is_costly and _is_newest_first(preview, sample, columns, times),
    )


def _require_completions(
    preview: Preview, sample: Rows, columns: Columns, name: str, has_bounds: bool
) -> None:
    first = sample.columns[name]
    if has_bounds and holds_transitions(first):  # Nothing may have been completed yet.
        return
    if all(is_partial(values).all() for values in chain([first], preview.column(columns, name))):
        shown = ", ".join(map(repr, present(first).unique()[:5].to_pylist()))
        raise InputError(
            f"lifecycle='complete' would leave nothing of {preview.reader}: its column {name!r} holds "
            f"{shown}, but never `complete`. Leave `lifecycle` out, or select rows with `keep`."
        )


def _settle_begins(
    sample: Rows, name: str, ends: TimeReader, settings: ReadSettings, where: object
) -> TimeReader | None:
    """Starts are spelled as the completions are, or else in a way of their own that leaves no doubt."""
    values = sample.columns[name]
    for reader in (ends, TimeReader(settings.timezone)):
        if 2 * np.count_nonzero(reader.read(values).is_read) >= len(present(values)):
            return reader
    if settings.start_timestamp:
        raise InputError(
            f"Cannot read the column {name!r} of {where} as times. Write them as the events' times are."
        )
    return None


def _has_whole_sequence(sample: Rows, columns: Columns) -> bool:
    if columns.sequence is None:
        return True
    values = sample.columns[columns.sequence]
    n_whole, n_decimal = (read_sequence(values, whole)[1].sum() for whole in (True, False))
    return not pa.types.is_floating(values.type) and bool(n_whole >= n_decimal)


def _is_newest_first(preview: Preview, sample: Rows, columns: Columns, reader: TimeReader) -> bool:
    """Whether time runs backwards within cases or, where these show nothing, from row to row."""
    if not columns.time or columns.milestones:
        return False
    times = reader.read(sample.columns[columns.time])
    keys = [
        as_text(sample.columns[key]).dictionary_encode(null_encoding="encode").indices for key in columns.keys
    ]
    cases = np.column_stack(list(map(to_numpy, keys)))[times.is_read]
    order = np.lexsort(cases.T)
    steps = np.diff(times.micros[times.is_read][order])[~np.diff(cases[order], axis=0).any(axis=1)]
    if steps.any():
        return _run_backwards(steps)
    later = map(reader.read, islice(preview.column(columns, columns.time), _MAX_TIED_BATCHES))
    steps_of = (np.diff(batch.micros[batch.is_read]) for batch in chain([times], later))
    return next((_run_backwards(steps) for steps in steps_of if steps.any()), False)


def _run_backwards(steps: Ints) -> bool:
    return bool(np.count_nonzero(steps > 0) <= _MAX_DISORDER * np.count_nonzero(steps < 0))
