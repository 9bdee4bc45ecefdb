"""Declare templates, and a rule as one of them applied to activities."""

import re
from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

from drift_tasks.errors import InputError


class Template(NamedTuple):
    arguments: tuple[str, ...]
    sentence: str


_A, _AN, _AB = ("a",), ("a", "n"), ("a", "b")

TEMPLATES = {
    # Table 1 of Bergami, Appleby and Morgan, "Specification Mining over Temporal Data" (2023).
    "Init": Template(_A, "A case starts with {a}."),
    "End": Template(_A, "A case ends with {a}."),
    "Exists": Template(_AN, "{a} occurs at least {n_times}."),
    "Absence": Template(_AN, "{a} {fewer_than_n}."),
    "ChainSuccession": Template(
        _AB, "Every {a} is directly followed by {b}, and every {b} that is not first directly follows {a}."
    ),
    "Surround": Template(
        _AB, "Every {a} is directly followed by {b} and, unless first, directly follows it."
    ),
    "Succession": Template(_AB, "Every {a} is later followed by {b}, and {b} occurs only after {a}."),
    "ChainResponse": Template(_AB, "Every {a} is directly followed by {b}."),
    "ChainPrecedence": Template(_AB, "Every {a} that is not first directly follows {b}."),
    "Response": Template(_AB, "Every {a} is later followed by {b}."),
    "Precedence": Template(_AB, "{b} occurs only after {a}."),
    "CoExistence": Template(_AB, "{a} and {b} occur together or not at all."),
    "RespExistence": Template(_AB, "If {a} occurs, so does {b}."),
    "ExclChoice": Template(_AB, "Either {a} or {b} occurs, but not both."),
    "Choice": Template(_AB, "At least one of {a} and {b} occurs."),
    # For screening.
    "OnlyKnown": Template(("known",), "Only known activities occur."),
    "NotCoExistence": Template(_AB, "{a} and {b} never occur in the same case."),
    "MaxExcess": Template(("a", "b", "n"), "{a} occurs {excess} {b}."),
    # The rest of standard Declare, for imported models.
    "NotInit": Template(_A, "A case does not start with {a}."),
    "AltResponse": Template(_AB, "Every {a} is followed by {b} before the next {a}."),
    "AltPrecedence": Template(_AB, "Every {b} has {a} before it, with no other {b} in between."),
    "NotSuccession": Template(_AB, "{b} never occurs after {a}."),
    "NotChainSuccession": Template(_AB, "{b} never directly follows {a}."),
}
TEMPLATE_NAMES = tuple(TEMPLATES)
TEMPLATE_CODES = {name: code for code, name in enumerate(TEMPLATES)}

CONJUNCTIONS = {
    "ExclChoice": ("Choice", "NotCoExistence", False),
    "CoExistence": ("RespExistence", "RespExistence", True),
    "Succession": ("Response", "Precedence", False),
    "ChainSuccession": ("ChainResponse", "ChainPrecedence", True),
    "Surround": ("ChainResponse", "ChainPrecedence", False),
}
"""The composite templates: their two parts, and whether the second takes the arguments swapped."""

_LARGEST_COUNT = 2**31 - 1
_COUNTED = re.compile(r"((?:Exists|Absence|MaxExcess)\(.*), \d+\)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Rule:
    """A template applied to activities. The metrics are `None` in a rule that was not learned from a log.

    >>> Rule("Response", "order", "pay").sentence
    'Every “order” is later followed by “pay”.'
    """

    template: str
    a: str
    """Empty for `OnlyKnown`."""
    b: str | None = None
    n: int | None = None
    support: float | None = None
    """Supp: the share of cases that satisfy the rule."""
    restrictive_support: float | None = None
    """RSupp: the share of cases that activate and satisfy it."""
    confidence: float | None = None
    """RConf+: the share that satisfy it among the cases that activate or break it."""
    known: tuple[str, ...] | None = None
    """The activities that `OnlyKnown` allows."""

    def __post_init__(self) -> None:
        if self.template not in TEMPLATES:
            raise InputError(f"There is no template {self.template!r}. Choose from {', '.join(TEMPLATES)}.")
        wanted = TEMPLATES[self.template].arguments
        given = tuple(name for name in ("b", "n", "known") if getattr(self, name) is not None)
        if wanted not in (given, ("a", *given)) or (self.a and "a" not in wanted):
            raise InputError(f"{self.template} takes {' and '.join(wanted)}. Give those and no others.")
        if not isinstance(self.a, str) or not isinstance(self.b, str | None):
            raise InputError(f"The activities of {self} must be text. Convert them with str().")
        if self.known is not None and not (
            isinstance(self.known, tuple) and all(isinstance(x, str) for x in self.known)
        ):
            raise InputError("`known` must be a tuple of activity names.")
        least = 0 if self.template == "MaxExcess" else 1
        if self.n is not None and not (isinstance(self.n, Integral) and least <= self.n <= _LARGEST_COUNT):
            raise InputError(f"The count of {self} must be a whole number from {least} to {_LARGEST_COUNT}.")

    def __str__(self) -> str:
        if self.known is not None:
            return self.template
        return f"{self.template}({', '.join(str(x) for x in (self.a, self.b, self.n) if x is not None)})"

    @property
    def sentence(self) -> str:
        n = self.n or 0
        return TEMPLATES[self.template].sentence.format(
            a=f"“{self.a}”",
            b=f"“{self.b}”",
            n_times=spelled_times(n),
            fewer_than_n="never occurs" if n == 1 else f"occurs at most {spelled_times(n - 1)}",
            excess=f"at most {spelled_times(n)} more than" if n else "at most as often as",
        )


def spelled_times(n: int) -> str:
    return {1: "once", 2: "twice"}.get(n, f"{n} times")


def without_count(rule: str) -> str:
    """A rule's name, as far as it stays the same when a baseline is learned again.

    >>> without_count("Absence(pay, 2)")
    'Absence(pay)'
    """
    return f"{match[1]})" if (match := _COUNTED.fullmatch(rule)) else rule
