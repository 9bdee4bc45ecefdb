"""An office that handles orders: quiet weekends, busy spells, desks with queues, and waits for outsiders."""

import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from heapq import heappop, heappush
from itertools import count
from random import Random
from typing import Any

import pyarrow as pa

from drift_tasks.log.arrays import DAY, to_micros
from drift_tasks.simulation.strikes import Strike

OPENING_DAY = datetime(2025, 1, 6, tzinfo=UTC)
"""Day 0, a Monday."""

_OPENS, _WORKDAY = 9 / 24, 8 / 24  # All times are in days.
_ARRIVALS_BY_WEEKDAY = (1.3, 1.3, 1.25, 1.25, 1.2, 0.4, 0.3)
_SPELLS, _SPELL_MEMORY = 0.1, 0.75
"""By how much the log of the arrival rate strays, and how much of that lasts into the next day."""
_VALUES = {
    "region": {"north": 0.4, "south": 0.3, "east": 0.2, "west": 0.1},
    "channel": {"web": 0.55, "phone": 0.3, "partner": 0.15},
    "tier": {"standard": 0.7, "silver": 0.2, "gold": 0.1},
}
_DOCUMENTS, _REJECTED = 0.3, 0.15
_DESKS = {
    "Review": (4, 1.0, 1.0),
    "Approve": (2, 1 - _REJECTED, 0.9),
    "Pack": (3, 1 - _REJECTED, 0.8),
}
"""Per desk: its clerks, the share of cases that it gets, and its part of the full load."""
_OUTSIDE = ("Receive documents", "Receive payment", "Deliver")


def office(
    days: int = 120,
    strikes: Sequence[Strike] = (),
    *,
    seed: int = 0,
    per_day: float = 60,
    wait_days: float = 1,
    load: float = 0.75,
) -> pa.Table:
    """The events of these days, in order of time. Cases that are running at the end are cut off."""
    return _Office(strikes, Random(seed), per_day, wait_days, load).run(days)


class _Office:
    def __init__(
        self, strikes: Sequence[Strike], random: Random, per_day: float, wait_days: float, load: float
    ) -> None:
        self._strikes, self._random = strikes, random
        self._per_day, self._wait_days, self._load = per_day, wait_days, load
        self._free_at = {desk: [0.0] * clerks for desk, (clerks, _, _) in _DESKS.items()}

    def run(self, days: int) -> pa.Table:
        agenda: list[tuple[float, int, dict[str, Any], Iterator[str]]] = []
        turns, rows = count(), []
        for case in self._arrivals(days):
            heappush(agenda, (case["now"], next(turns), case, self._steps(case)))
        while agenda:
            *_, case, steps = heappop(agenda)
            activity = next(steps, None)
            if activity is None or self._draws("stall", activity, case):
                continue
            if not self._draws("skip", activity, case):
                begun, case["now"], who = self._work(activity, case)
                if case["now"] >= days:
                    continue
                times = {"timestamp": _micros(case["now"]), "start_timestamp": _micros(begun)}
                rows.append({"activity": activity, "resource": who} | times | case)
            heappush(agenda, (case["now"], next(turns), case, steps))
        time, text = pa.timestamp("us", "UTC"), pa.string()
        types = {"case_id": text, "activity": text, "timestamp": time, "start_timestamp": time}
        types |= dict.fromkeys(["resource", *_VALUES, "customer"], text) | {"amount": pa.float64()}
        return pa.Table.from_pylist(rows, pa.schema(types)).sort_by("timestamp")

    def _arrivals(self, days: int) -> Iterator[dict[str, Any]]:
        random, spell, numbers = self._random, 0.0, count(1)
        # Orders are drawn at the highest rate of any strike, and then thinned to the rate of their moment.
        most = math.prod(max(s.size, 1) for s in self._strikes if s.kind == "arrivals")
        for day in range(days):
            spell = _SPELL_MEMORY * spell + random.gauss(0, _SPELLS * math.sqrt(1 - _SPELL_MEMORY**2))
            rate, part = most * self._per_day * _ARRIVALS_BY_WEEKDAY[day % 7] * math.exp(spell), 0.0
            while (part := part + random.expovariate(rate)) < 1:
                # Orders come around the clock, most of them by day.
                case: dict[str, Any] = {"now": day + part + 0.12 * math.sin(2 * math.pi * part)}
                case |= {k: random.choices([*v], [*v.values()])[0] for k, v in _VALUES.items()}
                for strike in self._active("mix", case):
                    if random.random() < strike.size / (1 - _VALUES["channel"][strike.subject]):
                        case["channel"] = strike.subject
                amount = random.lognormvariate(5.5, 0.8) * self._factor("amount", "amount", case)
                if random.random() * most < self._factor("arrivals", "arrivals", case):
                    ids = {"case_id": f"order-{next(numbers)}", "customer": f"c{random.randrange(5000)}"}
                    yield case | ids | {"amount": round(amount, 2)}

    def _steps(self, case: dict[str, Any]) -> Iterator[str]:
        """Each choice is made when the case comes to it."""
        yield from ("Receive order", "Check credit", "Review")
        if self._random.random() < _DOCUMENTS + sum(strike.size for strike in self._active("branch", case)):
            yield from ("Request documents", "Receive documents")
        if self._random.random() < _REJECTED:
            yield "Reject"
        else:
            yield from ("Approve", "Send invoice", "Receive payment")
            yield from (s.subject for s in self._active("new_step", case) if self._random.random() < s.size)
            yield from ("Pack", "Ship", "Deliver")
        yield "Close"

    def _work(self, activity: str, case: dict[str, Any]) -> tuple[float, float, str]:
        """When it begins and ends, and who does it."""
        random, now, slower = self._random, case["now"], self._factor("wait", activity, case)
        if activity in _OUTSIDE:
            end = now + self._wait_days * slower * random.lognormvariate(0, 0.5)
            return end, end, "outside"
        if self._draws("robot", activity, case):
            return now + 0.002, now + 0.003, "robot"
        if activity not in _DESKS:
            end = now + (activity != "Receive order") * slower * random.lognormvariate(-5.5, 0.6)
            return end, end, "system"
        clerks, share, part = _DESKS[activity]
        usual = self._load * part * clerks * 5 * _WORKDAY / (7 * self._per_day * share)
        service = usual * random.gammavariate(4, 1 / 4) * self._factor("service", activity, case)
        free_at = self._free_at[activity]
        clerk = min(range(clerks), key=free_at.__getitem__)
        begun = _in_office_hours(max(now, free_at[clerk]))
        free_at[clerk] = begun + service
        delay = (slower - 1) * (begun - now)
        return begun + delay, begun + delay + service, f"{activity.lower()} desk {clerk + 1}"

    def _active(self, kind: str, case: dict[str, Any]) -> list[Strike]:
        return [strike for strike in self._strikes if strike.kind == kind and strike.hits(case["now"], case)]

    def _factor(self, kind: str, subject: str, case: dict[str, Any]) -> float:
        return math.prod(strike.size for strike in self._active(kind, case) if strike.subject == subject)

    def _draws(self, kind: str, activity: str, case: dict[str, Any]) -> bool:
        return any(s.subject == activity and self._random.random() < s.size for s in self._active(kind, case))


def _in_office_hours(moment: float) -> float:
    day = math.floor(moment - _OPENS - _WORKDAY) + 1
    day += (7 - day % 7) * (day % 7 >= 5)
    return max(moment, day + _OPENS)


def _micros(day: float) -> int:
    return to_micros(OPENING_DAY) + round(day * DAY)
