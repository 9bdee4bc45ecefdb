"""A short table of plain text, which a terminal and a notebook both show."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple, Self

from drift_tasks.measures.formats import visible

_MAX_CELL = 400


class Listing(NamedTuple):
    titles: list[str]
    rows: list[list[str]]
    n_left_out: int

    @classmethod
    def of(cls, titles: Sequence[str], rows: Iterable[Sequence[str]], total: int) -> Self:
        """Some of `total` rows, without the columns in which they hold nothing."""
        shown = list(rows)
        filled = [index for index in range(len(titles)) if any(row[index] for row in shown)]
        cells = [[visible(row[index], _MAX_CELL) for index in filled] for row in shown]
        return cls([titles[index] for index in filled], cells, total - len(shown))


def to_html(headline: str, listings: Iterable[Listing]) -> str:
    """A fragment that takes the notebook's own style. Its classes keep MathJax from reading `$` in names."""
    parts = [f"<p><b>{escape(headline)}</b></p>"]
    for titles, rows, n_left_out in listings:
        if rows:
            body = "".join(_line("td", row) for row in rows)
            parts.append(f"<table><thead>{_line('th', titles)}</thead><tbody>{body}</tbody></table>")
        if n_left_out:
            parts.append(f"<p>And {n_left_out:,} more.</p>")
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _line(tag: str, cells: Sequence[str]) -> str:
    return "<tr>" + "".join(f'<{tag} style="text-align:left">{escape(c)}</{tag}>' for c in cells) + "</tr>"
