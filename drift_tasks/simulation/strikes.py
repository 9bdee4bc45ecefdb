"""Changes that strike the office at a moment, running cases included."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from drift_tasks.errors import InputError

StrikeKind = Literal[
    "new_step", "skip", "stall", "branch", "wait", "service", "robot", "mix", "amount", "arrivals"
]

_USUAL: dict[str, tuple[str, float]] = {
    "new_step": ("Check fraud", 0.5),
    "skip": ("Check credit", 0.4),
    "stall": ("Send invoice", 1.0),
    "branch": ("Request documents", 0.25),
    "wait": ("Receive payment", 1.8),
    "service": ("Approve", 1.2),
    "robot": ("Review", 0.4),
    "mix": ("partner", 0.2),
    "amount": ("amount", 1.5),
    "arrivals": ("arrivals", 1.6),
}


@dataclass(frozen=True)
class Strike:
    """A change from `day` on, counted from the office's opening.

    >>> Strike("wait", day=70, size=0.5).subject
    'Receive payment'
    """

    kind: StrikeKind
    day: float
    subject: str = ""
    """The activity, or the channel of `mix`. Each kind has its usual subject and size."""
    size: float = math.nan
    """A factor for `wait`, `service`, `amount` and `arrivals`, and otherwise a share."""
    segment: Mapping[str, str] = field(default_factory=dict)
    """The attribute values of the cases that it strikes."""
    until: float = math.inf

    def __post_init__(self) -> None:
        if self.kind not in _USUAL:
            raise InputError(f"There is no kind of strike {self.kind!r}. Choose from {', '.join(_USUAL)}.")
        subject, size = _USUAL[self.kind]
        object.__setattr__(self, "subject", self.subject or subject)
        object.__setattr__(self, "size", size if math.isnan(self.size) else self.size)

    def hits(self, day: float, case: Mapping[str, object]) -> bool:
        return self.day <= day < self.until and all(case.get(k) == v for k, v in self.segment.items())
