"""The `.decl` format of Declare4Py and RuM.

Its Chain Precedence differs from Table 1's: the arguments are swapped, and an activation that is the first
event breaks it. So it is read as ChainPrecedence and NotInit, and written only where the other rules imply
that NotInit.
"""

import logging
import re
from collections.abc import Iterator

from drift_tasks.errors import InputError
from drift_tasks.mining.rules import CONJUNCTIONS, Rule, without_count
from drift_tasks.mining.specification import Specification

_SPELLINGS = {
    "Init": "Init",
    "End": "End",
    "Exists": "Existence",
    "Absence": "Absence",
    "Choice": "Choice",
    "ExclChoice": "Exclusive Choice",
    "RespExistence": "Responded Existence",
    "CoExistence": "Co-Existence",
    "Response": "Response",
    "Precedence": "Precedence",
    "Succession": "Succession",
    "ChainResponse": "Chain Response",
    "AltResponse": "Alternate Response",
    "AltPrecedence": "Alternate Precedence",
    "NotCoExistence": "Not Responded Existence",
    "NotSuccession": "Not Response",
    "NotChainSuccession": "Not Chain Response",
}
_SYNONYMS = {
    "Not Co-Existence": "NotCoExistence",
    "Not Succession": "NotSuccession",
    "Not Precedence": "NotSuccession",
    "Not Chain Succession": "NotChainSuccession",
    "Not Chain Precedence": "NotChainSuccession",
}
_CONSTRAINT = re.compile(
    r"(?P<name>[A-Za-z][A-Za-z -]*?)(?P<n>\d*) *\[(?P<activities>[^\]]*)\](?P<conditions>.*)"
)
_DECLARATION = re.compile(r"#.*|(activity|bind) [^|]*|(?P<attributes>[^\[\]|(){}]+):[^\[\]|]+")
_UNWRITABLE = re.compile(r"[\[\]|,]|^\s|\s$|^$")

_logger = logging.getLogger("drift_tasks")


def _key(spelling: str) -> str:
    return re.sub("[ -]", "", spelling).lower()


_TEMPLATES = {_key(s): t for t, s in _SPELLINGS.items()} | {_key(s): t for s, t in _SYNONYMS.items()}


def to_decl(specification: Specification) -> str:
    """A model that accepts every case that the specification accepts. What it cannot say is left out."""
    if specification.streams:
        raise InputError(
            "A .decl file holds one model, and this specification has one per stream. "
            "Save it as .json, or choose a stream with for_stream(name)."
        )
    if specification.norms:
        _logger.warning(
            "A .decl file holds only a baseline's rules, without scores or a budget. Prefer .json."
        )
    silenced = specification.amendments.silenced
    rules = [rule for rule in specification if without_count(str(rule)) not in silenced]
    activities = dict.fromkeys(
        x for rule in rules for x in (*(rule.known or [rule.a]), rule.b) if x is not None
    )
    writable = {name for name in activities if name.isprintable() and not _UNWRITABLE.search(name)}
    never_first = _never_first(rules, set(activities))
    lines, lost = [], []
    for rule in _without_implied_not_init(rules):
        written = list(_constraints(rule, never_first)) if {rule.a, rule.b} - {None} <= writable else [None]
        lines += [line for line in written if line]
        if None in written:
            lost.append(rule)
    if lost:
        _logger.warning(
            f"The .decl format cannot express {len(lost):,} of {len(rules):,} rules, such as {lost[0]}. "
            "They are weakened or left out. A .json file keeps them all."
        )
    # Declare4Py takes a declaration with a colon for an attribute's and fails, but needs none.
    declared = [f"activity {name}" for name in activities if name in writable and ":" not in name]
    notes = [f"# Weakened or left out: {str(rule)!r}" for rule in lost]
    return "".join(f"{line}\n" for line in (*declared, *dict.fromkeys(lines), *notes))


def _without_implied_not_init(rules: list[Rule]) -> list[Rule]:
    """A written Chain Precedence or Chain Succession already says that its activation is not first."""
    chained = {r.a for r in rules if r.template in ("ChainPrecedence", "Surround")}
    chained |= {r.b for r in rules if r.template == "ChainSuccession" and r.b}
    return [rule for rule in rules if not (rule.template == "NotInit" and rule.a in chained)]


def _never_first(rules: list[Rule], activities: set[str]) -> set[str | None]:
    """The activities with which no case that satisfies all rules can start."""
    barred: set[str | None] = set()
    for rule in rules:
        if rule.template == "Init":
            barred |= activities - {rule.a}
        elif rule.template == "NotInit":
            barred.add(rule.a)
        elif rule.template in ("Precedence", "Succession", "AltPrecedence"):
            barred.add(rule.b)
    return barred


def _constraints(rule: Rule, never_first: set[str | None]) -> Iterator[str | None]:
    """The lines that a rule implies, with `None` for each part that no line can express."""
    template, a, b = rule.template, rule.a, rule.b
    if template in _SPELLINGS:
        yield _line(f"{_SPELLINGS[template]}{rule.n or ''}", a, b)
    elif template == "ChainPrecedence" and b is not None:
        yield _line("Chain Precedence", b, a) if a in never_first else None
    elif template == "ChainSuccession" and b in never_first:
        yield _line("Chain Succession", a, b)
    elif template in CONJUNCTIONS and b is not None:
        first, second, swapped = CONJUNCTIONS[template]
        yield from _constraints(Rule(first, a, b), never_first)
        yield from _constraints(Rule(second, b, a) if swapped else Rule(second, a, b), never_first)
    else:
        yield None


def _line(name: str, a: str, b: str | None) -> str:
    return f"{name}[{a}] | |" if b is None else f"{name}[{a}, {b}] | | |"


def from_decl(text: str, skip_conditions: bool = False) -> Specification:
    """The rules that mean what the model means in standard Declare."""
    rules: list[Rule] = []
    conditional = []
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or _is_declaration(line):
            continue
        try:
            found, has_conditions = _constraint(line)
        except InputError as error:
            raise InputError(f"Line {number}: {error}") from None
        if has_conditions:
            conditional.append(number)
        else:
            rules += found
    if conditional:
        _account_for_conditions(conditional, bool(rules), skip_conditions)
    return Specification.of(dict.fromkeys(rules))


def _is_declaration(line: str) -> bool:
    """`Response: a, b` has the form of an attribute's values, but is a mistyped constraint."""
    parts = _DECLARATION.fullmatch(line)
    if not parts:
        return False
    first_word = re.split("[ :]", line)[0]
    return not (parts["attributes"] and first_word[0].isupper() and _key(first_word) in _TEMPLATES)


def _account_for_conditions(numbers: list[int], has_others: bool, skip: bool) -> None:
    lines = f"{'Lines' if numbers[1:] else 'Line'} {', '.join(map(str, numbers))}"
    cause = f"{lines}: conditions on data or time cannot be checked"
    if not has_others:
        raise InputError(f"{cause}, and the model has no other constraint. Remove the conditions.")
    if not skip:
        raise InputError(
            f"{cause}. To check the other constraints, give --skip-conditions (skip_conditions=True)."
        )
    _logger.warning("%s, so those constraints are left out.", cause)


def _constraint(line: str) -> tuple[list[Rule], bool]:
    """A line's rules, and whether it has conditions."""
    parts = _CONSTRAINT.fullmatch(line)
    if not parts or parts["conditions"].strip()[:1] not in ("", "|"):
        raise InputError("This is no declaration or constraint. Write one like `Response[a, b] | | |`.")
    names = [name.strip() for name in parts["activities"].split(",")]
    if not all(names):
        raise InputError("An activity's name is missing. Write it like `Response[a, b] | | |`.")
    return _rules(parts["name"], parts["n"], names), bool(parts["conditions"].strip("| \t"))


def _rules(template: str, count: str, names: list[str]) -> list[Rule]:
    n, is_counted = int(count or 1), _key(template) in ("exactly", "existence", "absence")
    if count and not is_counted:
        raise InputError(f"{template} takes no count. Remove the {count}.")
    match _key(template), names:
        case _, [a, number] if is_counted and number.isdecimal():
            # Tools that write it so disagree on whether Absence allows that many.
            raise InputError(
                f"The count belongs to the template's name. Write `{template}{number}[{a}]`, "
                "where Existence2 means at least twice and Absence2 at most once."
            )
        case "exactly", [a]:
            return [Rule("Exists", a, n=n), Rule("Absence", a, n=n + 1)]
        case "existence" | "absence" as key, [a]:
            return [Rule(_TEMPLATES[key], a, n=n)]
        case "chainprecedence", [a, b]:
            return [Rule("ChainPrecedence", b, a), Rule("NotInit", b)]
        case "chainsuccession", [a, b]:
            return [Rule("ChainSuccession", a, b), Rule("NotInit", b)]
        case "alternatesuccession", [a, b]:
            return [Rule("AltResponse", a, b), Rule("AltPrecedence", a, b)]
        case key, [a, *others] if key in _TEMPLATES and len(others) < 2:
            return [Rule(_TEMPLATES[key], a, others[0] if others else None)]
    raise InputError(
        f"There is no template {template!r} with {len(names)} activities. Correct or remove the line."
    )
