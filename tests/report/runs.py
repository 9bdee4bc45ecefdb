"""Result tables of real runs, and ways to vary them."""

from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser

import pyarrow as pa

SECRET = "user-"
NAMES = ["<img src=x onerror=alert(1)>", "</script><!--", "\"q\" 'r' &amp; {{ 7*7 }}", "[bold]审批[/] שלם"]


def events(streams):
    """A table of each stream's traces. A case starts each hour, and an event follows each minute."""
    start = datetime(2025, 1, 1, tzinfo=UTC)
    return pa.Table.from_pylist(
        [
            {
                "tenant": stream,
                "case_id": f"{SECRET}<i>{case}",
                "activity": activity,
                "timestamp": start + timedelta(hours=case, minutes=step),
            }
            for stream, traces in streams.items()
            for case, trace in enumerate(traces)
            for step, activity in enumerate(trace)
        ]
    )


def with_values(tables, name, **values):
    """The same tables, with one value in all rows of each given column."""
    rows = [row | values for row in tables[name].to_pylist()]
    return tables | {name: pa.Table.from_pylist(rows, tables[name].schema)}


def multiplied(tables, n, prefix="Stream "):
    """A run of one stream as a run of `n`."""

    def copies(table):
        names = pa.array([f"{prefix}{index}" for index in range(n)])
        rows = table.take(pa.array(list(range(len(table))) * n, pa.int64()))
        streams = names.take(pa.array([index for index in range(n) for _ in range(len(table))], pa.int64()))
        return rows.set_column(table.schema.get_field_index("stream"), "stream", streams)

    whole = ("runs", "quality", "rejected", "rules")
    return {name: table if name in whole else copies(table) for name, table in tables.items()}


class _Reader(HTMLParser):
    def __init__(self):
        super().__init__()
        self.parts = []

    def handle_data(self, data):
        self.parts.append(data)


def text_of(html):
    """What the page says, folded parts included."""
    reader = _Reader()
    reader.feed(html[html.index("<main>") : html.index("</main>")] if "<main>" in html else html)
    return " ".join("".join(reader.parts).split())
