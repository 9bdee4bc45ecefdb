"""The nightly figures of the manual: `python -m benchmarks.nightly DATA [SECTION ...]`.

Every night is an audit with `lookback="60d"`, through the code of `replay`.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np

import drift_tasks as dt
from benchmarks import nightly_logs
from benchmarks.nightly_logs import REAL, events_of
from drift_tasks.pipeline.replaying import nights
from drift_tasks.settings import ReplaySettings
from drift_tasks.simulation import OPENING_DAY, Strike, office
from drift_tasks.tables import Row

_FIRST_STRIKE, _NIGHTS = 84, 30
_LONGEST_HISTORY = timedelta(days=3650)
_FLOW = {kind: Strike(kind, 0) for kind in ("new_step", "skip", "stall", "branch")}
_SHIFTS = {
    "robot": (Strike("robot", 0), "resource"),
    "wait x1.8": (Strike("wait", 0), "time"),
    "wait x0.5": (Strike("wait", 0, size=0.5), "time"),
    "mix": (Strike("mix", 0), "data"),
    "amount": (Strike("amount", 0), "data"),
    "arrivals x1.6": (Strike("arrivals", 0), "volume"),
    "arrivals x0.55": (Strike("arrivals", 0, size=0.55), "volume"),
}
_SEGMENTS = (
    [{}],
    [{"region": "north"}, {"channel": "phone"}, {"region": "east"}, {"tier": "silver"}],
    [{"region": "north", "channel": "web"}, {"region": "south", "channel": "phone"}],
)
OPTIONS = argparse.Namespace()


class Replayed(NamedTuple):
    alerts: list[Row]
    verdicts: list[bool]

    @property
    def months(self) -> float:
        return len(self.verdicts) / 30.4


class Outcome(NamedTuple):
    night: float
    """Infinite if no alert named the change."""
    is_dated: bool
    n_alerts: int


def replayed(source: object, start: datetime | None = None, **reading: object) -> Replayed:
    history, found = {"all": dt.read_log(source, **reading)}, Replayed([], [])
    for as_of, entered in nights(history, ReplaySettings.parse(lookback="60d", start=start)):
        found.alerts.extend(due | {"as_of": as_of} for due in entered.due)
        found.verdicts.append("too_few_cases" not in entered.tables["streams"]["verdict"].to_pylist())
    for alert in found.alerts if OPTIONS.verbose else ():
        print(f"    {alert['as_of']:%F} {alert['kind']} {str(alert['changed_at'])[:16]} {alert['summary']}")
    return found


def outcome(source: object, moment: datetime, names: Callable[[Row], bool], **reading: object) -> Outcome:
    if OPTIONS.verbose:
        print(f"  struck {moment:%Y-%m-%d %H:%M %a}")
    alerts = replayed(
        source, moment.replace(hour=0, minute=0, second=0) + timedelta(days=1), **reading
    ).alerts
    first = next(filter(names, alerts), None)
    if first is None:
        return Outcome(np.inf, False, len(alerts))
    night = np.ceil((first["as_of"] - moment) / timedelta(days=1))
    return Outcome(night, abs(first["changed_at"] - moment) <= timedelta(days=2), len(alerts))


def show(name: str, outcomes: list[Outcome]) -> None:
    night, is_dated, n_alerts = np.array(outcomes).T
    print(
        f"{name}: median night {np.median(night):g}, found {np.isfinite(night).sum()} of {len(night)}, "
        f"dated {is_dated.sum():g}, {n_alerts.mean():.2f} alerts each",
        flush=True,
    )


def _struck(strike: Strike, seed: int, **more: object) -> tuple[object, datetime]:
    day = _FIRST_STRIKE + seed % 7 + (0, 0.4, 0.55)[seed % 3]
    strikes = [Strike(**vars(strike) | {"day": day} | more)]
    events = office(int(day) + _NIGHTS, strikes, seed=seed, wait_days=(1, 5)[seed % 2])
    return events, OPENING_DAY + timedelta(days=day)


def _naming(subject: str, perspective: str) -> Callable[[Row], bool]:
    return lambda alert: alert["perspective"] == perspective and subject.lower() in alert["summary"].lower()


def flow(_: Path) -> None:
    for name, strike in _FLOW.items():
        show(
            name, [outcome(*_struck(strike, seed), _naming(strike.subject, "flow")) for seed in OPTIONS.seeds]
        )


def shifts(_: Path) -> None:
    for name, (strike, perspective) in _SHIFTS.items():
        names = _naming(strike.subject, perspective)
        show(name, [outcome(*_struck(strike, seed), names, attributes="auto") for seed in OPTIONS.seeds])


def segments(_: Path) -> None:
    for n_values, choices in enumerate(_SEGMENTS):
        right = []
        for seed in OPTIONS.seeds:
            for strike in (*list(_FLOW.values())[:3], _SHIFTS["robot"][0]):
                segment = choices[seed // 2 % len(choices)]
                log = dt.read_log(
                    _struck(strike, seed, segment=segment)[0], lookback="60d", attributes="auto"
                )
                found = dt.detect(log)
                named = [
                    f
                    for f in (found.shifts if strike.kind == "robot" else found)
                    if strike.subject in f.summary
                ]
                right.append(bool(named) and json.loads(named[0].segment) == segment)
                if OPTIONS.verbose and not right[-1]:
                    print("   ", seed, strike.kind, segment, [f.summary for f in (*found, *found.shifts)])
        print(f"confined to {n_values} values: exactly right for {sum(right)} of {len(right)}", flush=True)


def quiet(_: Path) -> None:
    for load in (0.75, 0.9):
        logs = (office(270, seed=seed, wait_days=(1, 5)[seed % 2], load=load) for seed in OPTIONS.seeds[:4])
        _show_quiet(f"office at {load:.0%} load", [replayed(log, attributes="auto") for log in logs])


def steady(data: Path) -> None:
    start = nightly_logs.ORIGIN + timedelta(days=60)
    for name, events in _real_logs(data):
        logs = (nightly_logs.steady(events, 425, seed) for seed in OPTIONS.seeds[:1])
        _show_quiet(f"{name}, steady", [replayed(log, start) for log in logs])


def planted(data: Path) -> None:
    for name, events in _real_logs(data):
        added, lost = [], []
        for seed in OPTIONS.seeds[:3]:
            day = _FIRST_STRIKE + seed % 7
            log, moment = (
                nightly_logs.steady(events, day + _NIGHTS, seed),
                nightly_logs.ORIGIN + timedelta(days=day),
            )
            step = nightly_logs.common_step(log, seed)
            added.append(
                outcome(
                    nightly_logs.with_new_step(log, step, moment, seed), moment, _naming("New step", "flow")
                )
            )
            lost.append(
                outcome(nightly_logs.without_step(log, step, moment), moment, _naming(f"“{step}”", "flow"))
            )
        show(f"{name}, a step added", added)
        show(f"{name}, a step lost", lost)


def real(data: Path) -> None:
    for name, events in _real_logs(data):
        if events.timestamp.max() - events.timestamp.min() > _LONGEST_HISTORY:
            continue
        # An extract begins with a few stragglers, and ends by draining.
        first, last = events.timestamp.quantile([0.01, 0.98]).dt.floor("D")
        found, whole = (
            replayed(events, first + timedelta(days=60), as_of=last),
            dt.detect(dt.read_log(events)),
        )
        known = [(getattr(f, "perspective", "flow"), f) for f in (*whole, *whole.episodes, *whole.shifts)]
        alerts = [alert for alert in found.alerts if alert["perspective"] != "feed"]
        n_borne_out = sum(
            any(
                p == a["perspective"] and abs(f.changed_at - a["changed_at"]) <= timedelta(days=14)
                for p, f in known
            )
            for a in alerts
        )
        for _, finding in sorted(known, key=lambda pair: pair[1].changed_at) if OPTIONS.verbose else ():
            print(f"    whole: {finding.changed_at:%Y-%m-%d} {finding.summary}")
        print(
            f"{name}: {len(found.alerts) / found.months:.2f} alerts a month, "
            f"{n_borne_out} of {len(alerts)} borne out, "
            f"a verdict on {np.mean(found.verdicts):.0%} of {len(found.verdicts)} nights; "
            f"the whole log is {whole.verdict}, with {len(known) / (found.months + 2):.2f} findings a month",
            flush=True,
        )


def _real_logs(data: Path) -> Iterator[tuple[str, object]]:
    return ((name, events_of(data, name)) for name in OPTIONS.logs)


def _show_quiet(name: str, replays: list[Replayed]) -> None:
    n_alerts, months = sum(len(r.alerts) for r in replays), sum(r.months for r in replays)
    verdicts = np.mean([verdict for r in replays for verdict in r.verdicts])
    print(
        f"{name}: {n_alerts} alerts in {months:.0f} months, a verdict on {verdicts:.0%} of nights", flush=True
    )


def main() -> None:
    sections = {s.__name__: s for s in (flow, shifts, segments, quiet, steady, planted, real)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public logs")
    parser.add_argument("sections", nargs="*", default=list(sections), help=", ".join(sections))
    parser.add_argument(
        "--seeds", type=int, nargs=2, default=(1000, 1008), help="lower ones served development"
    )
    parser.add_argument("--logs", nargs="+", default=list(REAL))
    parser.add_argument("--verbose", action="store_true", help="print every alert")
    parser.parse_args(namespace=OPTIONS)
    OPTIONS.seeds = range(*OPTIONS.seeds)
    for name in OPTIONS.sections:
        sections[name](OPTIONS.data)


if __name__ == "__main__":
    main()
