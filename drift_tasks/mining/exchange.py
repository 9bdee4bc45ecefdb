"""Specifications as files."""

import json
from dataclasses import fields
from typing import Any

from drift_tasks.errors import InputError
from drift_tasks.location import Location, Place
from drift_tasks.mining.decl import from_decl, to_decl
from drift_tasks.mining.rules import Rule
from drift_tasks.mining.specification import METRICS, Specification

_FORMAT, _VERSION = "drift-tasks-specification", 1
_FIELDS = [field.name for field in fields(Rule)]


def save(specification: Specification, place: Place) -> None:
    location = Location.of(place)
    text = to_decl(specification) if _is_decl(location) else _to_json(specification)
    try:
        location.write_bytes(text.encode())
    except OSError as error:
        raise InputError(f"Cannot write {location}: {error}. Choose another place.") from None


def load(place: Place) -> Specification:
    location = Location.of(place)
    parse = from_decl if _is_decl(location) else _from_json
    try:
        return parse(location.read_bytes().decode("utf-8-sig"))
    except (OSError, UnicodeDecodeError, json.JSONDecodeError) as error:
        raise InputError(
            f"Cannot read {location}: {error}. Give a saved specification or a Declare model."
        ) from None
    except InputError as error:
        raise InputError(f"Cannot use {location}. {error}") from None


def _is_decl(location: Location) -> bool:
    name = location.name.lower()
    if not name.endswith((".json", ".decl")):
        raise InputError(f"Cannot tell the format of {location}. End its name with .json or .decl.")
    return name.endswith(".decl")


def _to_json(specification: Specification) -> str:
    """A rule a line, so that a file is easy to edit and to compare."""
    head = f'{{"format": "{_FORMAT}", "version": {_VERSION}, '
    if not specification.streams:
        return f'{head}"rules": {_listed(specification)}}}\n'
    streams = (f"{_dump(name)}: {_listed(specification.for_stream(name))}" for name in specification.streams)
    return head + '"streams": {\n' + ",\n".join(streams) + "\n}}\n"


def _listed(rules: Specification) -> str:
    entries = (
        {name: value for name in _FIELDS if (value := getattr(rule, name)) is not None} for rule in rules
    )
    return "[\n" + ",\n".join(f"  {_dump(entry)}" for entry in entries) + "\n]"


_dump = json.JSONEncoder(ensure_ascii=False).encode


def _from_json(text: str) -> Specification:
    match json.loads(text):
        case {"version": int(version)} if version > _VERSION:
            raise InputError(f"It has format version {version}, which is newer than this program. Upgrade.")
        case {"rules": list(entries)}:
            return _parsed(entries)
        case {"streams": dict(streams)} if all(isinstance(entries, list) for entries in streams.values()):
            return Specification.per_stream({name: _parsed(entries) for name, entries in streams.items()})
    raise InputError('It holds no list of "rules". Give a specification saved by `mine` or `baseline`.')


def _parsed(entries: list[Any]) -> Specification:
    return Specification.of(_rule(number, entry) for number, entry in enumerate(entries, 1))


def _rule(number: int, entry: Any) -> Rule:
    try:
        metrics = {name: float(entry[name]) for name in METRICS if entry.get(name) is not None}
        known = {"known": tuple(entry["known"])} if isinstance(entry.get("known"), list) else {}
        return Rule(**entry | metrics | known)
    except InputError as error:
        raise InputError(f"Rule {number}: {error}") from None
    except (TypeError, ValueError, AttributeError):
        raise InputError(
            f'Rule {number} is malformed. Write it like {{"template": "Exists", "a": "pay", "n": 1}}.'
        ) from None
