"""Syslog files such as auth.log, in the forms of RFC 3164, RFC 5424, rsyslog and journalctl."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.log.arrays import Bools
from drift_tasks.sources.rows import Rows
from drift_tasks.sources.shapes import MASK
from drift_tasks.sources.textlines import LineReader, Parsed, extracted
from drift_tasks.sources.vectors import (
    from_mask,
    integers,
    is_blank,
    matches,
    or_else,
    replaced,
    text_scalar,
    to_mask,
)

_TIME = r"[A-Z][a-z]{2} +\d\d? (?:\d{4} )?[\d:.]{8,}|\d{4}-\d\d-\d\d[T ]\d\S+"
_HEAD = (
    rf"^(?:<\d+>)?(?P<time>{_TIME}) +(?P<host>\S+) +(?:(?P<program>[^\s\[:]+)(?:\[(?P<pid>\d+)\])?:(?: |$))?"
)
_RFC_5424 = r'^(?:<\d+>)1 (\S+ \S+ \S+) (?:(\d+)|\S+) \S+ (?:-|(?:\[(?:[^]"]|"(?:\\.|[^"\\])*")*\])+) ?'
_REPEATED = r"^message repeated (?P<n>\d{1,4}) times: \[ ?(?P<text>.*?) ?\]?$"

_IPV6 = r"(?:[\da-f]{1,4}:){7}[\da-f]{1,4}|[\da-f]{1,4}(?::[\da-f]{1,4})*::[\da-f:]*\d[\da-f]*"
_ADDRESS = rf"(?P<address>(?:\d{{1,3}}\.){{3}}\d{{1,3}}|{_IPV6})"
_BEFORE_USER = (
    r"(?:password|publickey|none|/pam|-mic|hostbased|exceeded|failures|changed) for "
    r"(?:(?:invalid|illegal) user )?|(?:[Ii]nvalid|[Ii]llegal|for|of|from|authenticating|by) user +| user="
)
_NAME = r"[^\s(,;]*[^\s(,;.]"
_LEADING_USER = rf"^\(?(?P<user>{_NAME})(?: : |\) CMD )"
_HIDING = {
    # Whoever tries to log in chooses the name, spaces and all.
    r"(nvalid user ).*( from \S+(?: port \d+)?(?: ssh2)?$)": rf"\1{MASK}\2",
    rf"({_BEFORE_USER}| ruser=|logname=){_NAME}": rf"\1{MASK}",
    rf" by {_NAME}\(uid=": " by (uid=",
    rf"^(\(?){_NAME}( : |\) CMD )": rf"\1{MASK}\2",
    r"(COMMAND=)(?:\S*/)?(\S+).*": r"\1\2",
}


@dataclass(frozen=True)
class SyslogReader(LineReader):
    description = "the format syslog, as in 'Mar  5 09:14:02 host program[17]: text'"
    derived = ("message", "address", "user")

    def is_filler(self, lines: pa.Array) -> Bools:
        return is_blank(lines) | to_mask(pc.starts_with(lines, "-- "))  # journalctl's notes.

    def parse(self, lines: pa.Array) -> Parsed:
        if to_mask(pc.starts_with(lines, "<")).any():
            # Rewritten in the older form. The 0 stands in for a missing process id, and is dropped otherwise.
            lines = replaced(lines, _RFC_5424, r"\1[0\2]: ")
            lines = replaced(lines, r"^(\S+ \S+ [^\s\[]+)\[0(\d+)\]: ", r"\1[\2]: ")
        columns, fits = extracted(lines, rf"{_HEAD}(?P<text>.*)")
        columns["program"] = or_else(columns["program"], text_scalar("syslog"))
        return Parsed(columns, fits)

    def derive(self, columns: Mapping[str, pa.Array], name: str) -> pa.Array:
        texts = replaced(columns["text"], _REPEATED, r"\2")
        if name == "message":
            for pattern, hidden in _HIDING.items():
                texts = replaced(texts, pattern, hidden)
            return or_else(texts, text_scalar(MASK))
        if name == "address":  # A user's name may hold `from` and an address, so only the last counts.
            texts = replaced(texts, r" from .* from ", " ")
            return extracted(texts, rf"(?:^|[^\d.a-zA-Z]){_ADDRESS}").columns[name]
        later = extracted(texts, rf"(?:{_BEFORE_USER})(?P<user>{_NAME})").columns[name]
        return or_else(extracted(texts, _LEADING_USER).columns[name], later)

    def with_repeats(self, rows: Rows, columns: Mapping[str, pa.Array]) -> Rows:
        """rsyslog writes a run of equal messages as one line."""
        if not (is_run := matches(columns["text"], _REPEATED)).any():
            return rows
        counts = np.ones(len(is_run), np.int64)
        counts[is_run] = integers(
            extracted(columns["text"].filter(from_mask(is_run)), _REPEATED).columns["n"]
        )
        return rows.take(np.repeat(np.arange(len(counts)), np.maximum(counts, 1)))
