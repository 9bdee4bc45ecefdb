"""Fill the report's templates, within a fixed size."""

from collections import Counter
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from drift_tasks import __version__
from drift_tasks.explanation.wording import without_shares
from drift_tasks.measures import formats
from drift_tasks.report.layout import NODE_HEIGHT
from drift_tasks.report.overview import audit_verdict, findings_of, ranked_streams
from drift_tasks.report.results import Results
from drift_tasks.report.screening import Violations, screening_verdict
from drift_tasks.report.sections import sections_of

MAX_BYTES = 9_500_000
_MAX_TEXT = 1000


class Limits(NamedTuple):
    findings: int = 300
    streams: int = 2000
    timelines: int = 30
    cards: int = 40
    episodes: int = 20
    rules: int = 100
    offenders: int = 200
    rejected: int = 20


def page(results: Results) -> str:
    limits = Limits()
    # Only very long names make a page too large.
    while len((html := _fill(results, limits)).encode()) > MAX_BYTES and any(limits):
        limits = Limits(*(limit // 2 for limit in limits))
    return html


def _fill(results: Results, limits: Limits) -> str:
    findings = findings_of(results)
    streams = ranked_streams(results, findings)
    parts: dict[str, Any]
    if results.is_screening:
        violations = Violations(results.table("violations"))
        figures = [violations.figure()]
        parts = {"violations": violations, "tally": violations.cases_per_stream(), "sections": []}
        parts["verdict"] = screening_verdict(results, violations, findings)
    else:
        sections = sections_of(results, streams[: limits.timelines], findings, limits.cards)
        figures = [section.figure for section in sections]
        parts = {"sections": sections, "tally": Counter(f.stream for f in findings if f.kind == "drift")}
        parts["verdict"] = audit_verdict(results, findings)
    template = _environment().get_template("screening.jinja" if results.is_screening else "audit.jinja")
    return template.render(
        results=results,
        run=results.run,
        limits=limits,
        findings=findings,
        streams=streams,
        anchors={s.stream["stream"]: f"s{index}" for index, s in enumerate(parts["sections"])},
        carded={(card.drift.stream, card.drift.number) for s in parts["sections"] for card in s.cards},
        figures=figures,
        plotly=_plotly() if any(figures) else "",
        **parts,
    )


def _plotly() -> Markup:
    """The script that Plotly's package ships, found without importing the package."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    return Markup(Path(spec.origin).with_name("package_data").joinpath("plotly.min.js").read_text("utf-8"))


def _shown(value: object) -> object:
    return formats.visible(value, _MAX_TEXT) if type(value) is str else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("drift_tasks.report", ""),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {
        "counted": formats.count,
        "day": formats.day,
        "minute": formats.minute,
        "number": "{:,}".format,
        "percent": formats.percent,
        "without_shares": without_shares,
    }
    environment.globals |= {"version": __version__, "node_height": NODE_HEIGHT}
    return environment
