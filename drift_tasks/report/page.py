"""Fill the report's templates, within a fixed size."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined
from jinja2.bccache import Bucket
from markupsafe import Markup

from drift_tasks import __version__
from drift_tasks.measures import formats
from drift_tasks.report.audits import AuditState, overall_verdict
from drift_tasks.report.chart import Figure
from drift_tasks.report.details import Details
from drift_tasks.report.excerpt import excerpt_of
from drift_tasks.report.flagged_cases import Violations, screening_verdict
from drift_tasks.report.layout import NODE_HEIGHT
from drift_tasks.report.overview import Verdict, audit_verdict, findings_of, points, ranked_streams
from drift_tasks.report.process_map import TAG_WIDTH, process_map
from drift_tasks.report.results import Results
from drift_tasks.tables import WHOLE_LOG, Row

if TYPE_CHECKING:
    from drift_tasks.report.compared import DisplayedComparison

MAX_BYTES = 9_500_000
_MAX_TEXT = 1000


class Limits(NamedTuple):
    findings: int = 300
    streams: int = 2000
    timelines: int = 30
    cards: int = 40
    effects: int = 4
    waits: int = 40
    nights: int = 400
    rules: int = 100
    offenders: int = 200
    rejected: int = 20


def report_page(results: Results) -> str:
    return _fitted(partial(_fill, results))


def index_page(audits: Sequence[AuditState], link: Callable[[str], str]) -> str:
    template, verdict = _environment().get_template("index.jinja"), overall_verdict(audits)
    parts = {"audits": audits, "verdict": verdict, "link": link, "figures": [], "whole_log": WHOLE_LOG}
    return _fitted(lambda limits: template.render(parts, limits=limits))


def comparison_page(comparison: DisplayedComparison) -> str:
    lines, (before, after) = [vars(change) for change in comparison.changes], comparison.relations
    return (
        _environment()
        .get_template("comparison.jinja")
        .render(
            comparison=comparison,
            verdict=Verdict("notice" if comparison else "calm", comparison.headline, []),
            lines=lines,
            map=process_map(excerpt_of(before, after, lines)) if before and after else None,
            figures=[],
        )
    )


def _fitted(fill: Callable[[Limits], str]) -> str:
    limits = Limits()
    # Only very long names make a page too large.
    while len((html := fill(limits)).encode()) > MAX_BYTES and any(limits):
        limits = Limits(*(limit // 2 for limit in limits))
    return html


def _fill(results: Results, limits: Limits) -> str:
    findings = findings_of(results)
    streams = ranked_streams(results, findings)
    details = Details(
        results, [] if results.is_screening else streams[: limits.timelines], findings, limits.cards
    )
    figures: list[Figure | None] = []
    parts: dict[str, Any]
    if results.is_screening:
        violations = Violations(results.table("violations"), results.table("scores"))
        figures.append(violations.figure())
        parts = {"violations": violations, "verdict": screening_verdict(results, violations, findings)}
        tallies = {"violated": violations.cases_per_stream()}
    else:
        parts = {"verdict": audit_verdict(results, findings)}
        tallies = {
            f"{kind}ed": Counter(results.table(f"{kind}s")["stream"].to_pylist())
            for kind in ("drift", "shift")
        }
    verdicts = {stream["stream"]: _verdicts(stream, tallies) for stream in streams}
    template = _environment().get_template("screening.jinja" if results.is_screening else "audit.jinja")
    return template.render(
        results=results,
        run=results.run,
        limits=limits,
        findings=findings,
        streams=streams,
        details=details,
        tallies=tallies,
        verdicts=verdicts,
        verdict_counts=Counter(verdict for own in verdicts.values() for verdict in own),
        figures=figures,
        **parts,
    )


def _verdicts(stream: Row, tallies: Mapping[str, Mapping[str, int]]) -> list[str]:
    """A stream may have drifted before it fell silent."""
    found = [verdict for verdict, tally in tallies.items() if tally.get(stream["stream"])]
    return list(dict.fromkeys([stream["verdict"], *found[:1]]))


def _plotly() -> Markup:
    """The script that Plotly's package ships, found without importing the package."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    return Markup(Path(spec.origin).with_name("package_data").joinpath("plotly.min.js").read_text("utf-8"))


def _shown(value: object) -> object:
    return formats.visible(value, _MAX_TEXT) if type(value) is str else value


class _TemplateCache(FileSystemBytecodeCache):
    """Beside Python's own bytecode, and as optional: an installation may be read-only."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("drift_tasks.report", ""),
        bytecode_cache=_TemplateCache(
            str(Path(__file__).with_name("__pycache__")), f"%s.{__version__}.cache"
        ),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=["jinja2.ext.do"],
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {
        "counted": formats.count,
        "day": formats.day,
        "duration": formats.duration,
        "points": points,
        "minute": formats.minute,
        "number": "{:,}".format,
        "percent": formats.percent,
    }
    environment.globals |= {
        "version": __version__,
        "plotly": _plotly,
        "node_height": NODE_HEIGHT,
        "tag_width": TAG_WIDTH,
    }
    return environment
