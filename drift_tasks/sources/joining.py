"""Several sources as one log. Each has its own names of columns and its own spelling of times."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from drift_tasks.errors import InputError
from drift_tasks.settings import ReadSettings
from drift_tasks.sources.headings import NO_COLUMN, key_of, listed, named
from drift_tasks.sources.preview import Preview
from drift_tasks.sources.source import Source
from drift_tasks.sources.watched import AUTO, Watched, WatchedColumn

_LISTS = ("milestones", "attributes")
_SINGLES = ("case", "activity", "timestamp", "start_timestamp", "resource", "lifecycle_column", "sequence")


def share_columns(previews: Sequence[Preview], settings: ReadSettings) -> list[dict[str, Any]]:
    """For each source, the settings without the columns that only the others have."""
    columns = [list(preview.sample.columns) for preview in previews]

    def is_elsewhere(text: str, own: list[str]) -> bool:
        def has(names: list[str]) -> bool:
            return bool(named(text, names)) or all(named(part, names) for part in text.split(","))

        return text not in (AUTO, NO_COLUMN) and not has(own) and any(map(has, columns))

    shares = []
    for preview, own in zip(previews, columns, strict=True):
        share: dict[str, Any] = {
            role: tuple(name for name in getattr(settings, role) if not is_elsewhere(name, own))
            for role in _LISTS
        }
        if settings.milestones and not share["milestones"]:
            raise InputError(f"{preview.reader} has none of the `milestones`. Its columns are {listed(own)}.")
        given = {role: text for role in _SINGLES if (text := getattr(settings, role))}
        shares.append(share | {role: None for role, text in given.items() if is_elsewhere(text, own)})
    return shares


def joined_source(parts: Sequence[Source]) -> Source:
    timeless = [part for part in parts if not part.has_times]
    if 0 < len(timeless) < len(parts):
        raise InputError(f"{timeless[0]} has no event times, but other sources have. Name its `timestamp`.")
    interpretations = [part.interpretation for part in parts]
    if len({one.whole_sequence for one in interpretations if one.columns.sequence}) > 1:
        raise InputError("The `sequence` has decimals in only some of the sources. Give it one type in all.")
    watched = _watched_in_any([one.watched for one in interpretations])
    begins = any(one.columns.begins for one in interpretations)
    sequence = any(one.columns.sequence for one in interpretations)
    alike = [
        replace(one, watched=watched, pads_begins=begins, pads_sequence=sequence) for one in interpretations
    ]
    parts = [replace(part, interpretation=one) for part, one in zip(parts, alike, strict=True)]
    names = list(dict.fromkeys(part.name for part in parts))
    return Source(
        "+".join(names) if len(names) <= 3 else f"{names[0]}+{len(names) - 1}",
        " and ".join(dict.fromkeys(part.identity for part in parts)),
        tuple(reader for part in parts for reader in part.readers),
        replace(parts[0].interpretation, is_newest_first=all(one.is_newest_first for one in interpretations)),
        is_ordered=all(part.is_ordered for part in parts),
        bounded=any(part.bounded for part in parts),
        parts=tuple(parts),
    )


def _watched_in_any(all_watched: Sequence[Watched]) -> Watched:
    """Under the first spelling of each name, and as numbers only if it holds numbers everywhere."""
    columns: dict[str, WatchedColumn] = {}
    for column in (column for watched in all_watched for column in watched.columns):
        first = columns.setdefault(key_of(column.name), column)
        if first.kind == "number" and (column.kind, column.decimal_mark) != (first.kind, first.decimal_mark):
            columns[key_of(column.name)] = replace(first, kind="many")
    resource = next((columns[key_of(one.resource)].name for one in all_watched if one.resource), None)
    unread = dict.fromkeys(name for one in all_watched for name in one.unread if key_of(name) not in columns)
    return Watched(tuple(columns.values()), resource, tuple(unread))
