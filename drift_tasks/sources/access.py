"""A web server's access log, in the common or the combined format."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.log.arrays import text_array
from drift_tasks.sources.presets import ROUTE
from drift_tasks.sources.textlines import LineReader, Parsed, extracted
from drift_tasks.sources.vectors import equals, from_mask, null_where, or_else, replaced, text_scalar

_QUOTED = r'(?:[^"\\]|\\.)*'
_LINE = (
    r"^(?:(?P<site>[^\s,]+:\d+) )?(?P<address>[^\s,]+)(?:, \S+)* \S+ (?P<user>[^\[]+) \[(?P<time>[^]]+)\] "
    rf'"(?P<request>{_QUOTED})" (?P<status>\d{{3}}) (?P<bytes>\S+)'
    rf'(?: "(?P<referer>{_QUOTED})" "(?P<agent>{_QUOTED})")?'
)
_METHODS = "GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|CONNECT|TRACE|PROPFIND"
_REQUEST = rf"^(?P<method>{_METHODS}) (?:[a-z]+://[^/ ]*)?(?P<path>[^ ?#]*)(?:\?(?P<query>[^ ]*))?"
_ID = re.compile(r"(?!v\d{1,2}$|[a-z]{2,}\d$|[a-z]\d?[a-z]+$).*[\d@].*|[a-fA-F]{16,}|.{41,}")
_ASSET = re.compile(r".*\.(css|m?js|map|png|jpe?g|gif|svg|ico|webp|avif|woff2?|ttf|eot)")
_MAX_SEGMENTS = 6


@dataclass(frozen=True)
class AccessReader(LineReader):
    bytes_per_event = 150
    description = "the format access: a web server's common or combined log"
    derived = ("outcome", ROUTE)

    def parse(self, lines: pa.Array) -> Parsed:
        columns, fits = extracted(lines, _LINE)
        for name in ("user", "bytes", "referer", "agent"):
            columns[name] = null_where(columns[name], equals(columns[name], "-"))
        columns |= extracted(columns["request"], _REQUEST).columns
        columns["method"] = or_else(columns["method"], text_scalar("invalid"))
        return Parsed(columns, fits)

    def derive(self, columns: Mapping[str, pa.Array], name: str) -> pa.Array:
        if name == "outcome":  # Whether a page came from the browser's cache is chance.
            statuses = columns["status"].dictionary_encode()
            classes = replaced(replaced(statuses.dictionary, "^304$", "200"), r"^([123])\d\d$", r"\1xx")
            return classes.take(statuses.indices)
        # A scanner asks for any number of pages that do not exist.
        is_missing = from_mask(equals(columns["status"], "404"))
        paths = pc.if_else(is_missing, replaced(columns["path"], r"^(/[^/]*/).+", r"\1…"), columns["path"])
        coded = replaced(paths, r"/\d+(/|$)", r"/0\1").dictionary_encode()
        return text_array(list(map(route_of, coded.dictionary.to_pylist()))).take(coded.indices)


def route_of(path: str) -> str:
    """A path without what tells one item from another.

    >>> route_of("/api/v2/cart/17/"), route_of("/img/shoe.png")
    ('/api/v2/cart/{id}', '/img/{file}.png')
    """
    segments = [unquote(segment).partition(";")[0] for segment in path.split("/") if segment]
    return "/" + "/".join(map(_general, segments[:_MAX_SEGMENTS]))


def _general(segment: str) -> str:
    if asset := _ASSET.fullmatch(segment):
        return f"{{file}}.{asset[1]}"
    return "{id}" if _ID.fullmatch(segment) else re.sub(r"[^\w.…~-]+", "_", segment)
