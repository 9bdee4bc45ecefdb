"""Specifications as files."""

import json
from dataclasses import fields, replace
from functools import partial
from typing import Any

from pydantic import TypeAdapter, ValidationError

from drift_tasks.errors import InputError
from drift_tasks.location import Location, Place
from drift_tasks.mining.decl import from_decl, to_decl
from drift_tasks.mining.norms import Amendments, Norm
from drift_tasks.mining.rules import Rule
from drift_tasks.mining.specification import METRICS, Specification
from drift_tasks.tables import WHOLE_LOG

_FORMAT, _VERSION = "drift-tasks-specification", 1
_FIELDS = [field.name for field in fields(Rule)]


def save(specification: Specification, place: Place) -> None:
    location = Location.of(place)
    text = to_decl(specification) if _is_decl(location) else _to_json(specification)
    try:
        location.replace_bytes(text.encode())
    except OSError as error:
        raise InputError(f"Cannot write {location}: {error}. Choose another place.") from None


def load(place: Place, skip_conditions: bool = False) -> Specification:
    location = Location.of(place)
    parse = partial(from_decl, skip_conditions=skip_conditions) if _is_decl(location) else _from_json
    try:
        return replace(parse(location.read_bytes().decode("utf-8-sig")), origin=str(location))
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
    parts = {"format": _dump(_FORMAT), "version": str(_VERSION)}
    if specification.amendments != Amendments():
        parts["amendments"] = specification.amendments.model_dump_json()
    if specification.templates:
        parts["templates"] = _dump(specification.templates)
    if specification.streams:
        parts["streams"] = _keyed(
            {name: _listed(specification.for_stream(name)) for name in specification.streams}
        )
    else:
        parts["rules"] = _listed(specification)
    if specification.norms:
        parts["norms"] = _keyed({name: norm.model_dump_json() for name, norm in specification.norms.items()})
    return _keyed(parts) + "\n"


def _keyed(texts: dict[str, str]) -> str:
    return "{\n" + ",\n".join(f"{_dump(key)}: {text}" for key, text in texts.items()) + "\n}"


def _listed(rules: Specification) -> str:
    entries = (
        {name: value for name in _FIELDS if (value := getattr(rule, name)) is not None} for rule in rules
    )
    return "[\n" + ",\n".join(f"  {_dump(entry)}" for entry in entries) + "\n]"


_dump = json.JSONEncoder(ensure_ascii=False).encode


def _from_json(text: str) -> Specification:
    document = json.loads(text)
    rules = _rules_of(document)
    try:
        norms = {name: Norm.model_validate(norm) for name, norm in document.get("norms", {}).items()}
        amendments = Amendments.model_validate(document.get("amendments", {}))
        templates = TypeAdapter(tuple[str, ...]).validate_python(document.get("templates", ()))
    except ValidationError, AttributeError:
        raise InputError(
            "What it holds beside its rules is damaged. Restore it, or delete it and learn again."
        ) from None
    if not set(norms) <= set(rules.streams or [WHOLE_LOG]):
        raise InputError('Its "norms" and its rules are of different streams. Learn the baseline again.')
    return replace(rules, norms=norms, amendments=amendments, templates=templates)


def _rules_of(document: Any) -> Specification:
    match document:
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
    except TypeError, ValueError, AttributeError:
        raise InputError(
            f'Rule {number} is malformed. Write it like {{"template": "Exists", "a": "pay", "n": 1}}.'
        ) from None
