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


def with_rows(tables, name, *rows):
    """The same tables, with only these rows in one. Their stream is by default the whole log."""
    return tables | {
        name: pa.Table.from_pylist([{"stream": "all"} | row for row in rows], tables[name].schema)
    }


def on(day):
    return datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=day - 1)


def with_shifts(tables):
    """A surge in one region from 20 January, a queue that follows from it, and a robot that came and went."""
    common = {"is_new": True, "segment": "{}", "unit": "share"}
    surge = {"shift_id": "surge", "perspective": "volume", "changed_at": on(20), "n_cases": 900}
    surge |= {"summary": "Arrivals rose from 20 to 32 cases a day.", "segment": '{"region": "north"}'}
    queue = {"shift_id": "queue", "perspective": "time", "changed_at": on(22), "n_cases": 5000}
    queue |= {"summary": "The wait for “Approve” rose from 4 hours to 2 days.", "cause_id": "surge"}
    robot = {"shift_id": "robot", "perspective": "resource", "changed_at": on(5), "ended_at": on(9)}
    robot |= {
        "summary": "“bot-7” is new to “Approve”.",
        "value": "bot-7",
        "activity": "Approve",
        "n_cases": 40,
    }
    measures = [
        ("surge", "New cases in region “north”", "cases a day", lambda day: 32 if day >= 20 else 20),
        ("queue", "The wait for “Approve”", "seconds", lambda day: 3600 * (48 if day >= 22 else 4)),
        ("robot", "Events of “Approve” done by “bot-7”", "share", lambda day: 0.4 * (5 <= day < 9)),
    ]
    series = [
        {"finding_id": name, "label": label, "unit": unit, "time": on(day), "level": level(day)}
        | {"value": level(day) * (0.85 + day % 4 / 10), "trials": 5 if day % 7 > 4 else 60}
        for name, label, unit, level in measures
        for day in range(1, 41)
    ]
    tables = with_rows(tables, "shifts", *(common | row for row in (surge, queue, robot)))
    return with_rows(with_rows(tables, "series", *series), "findings")


def without(tables, *names):
    return tables | {name: tables[name][:0] for name in names}


def multiplied(tables, n, prefix="Stream "):
    """A run of one stream as a run of `n`."""

    def copies(table):
        names = pa.array([f"{prefix}{index}" for index in range(n)])
        rows = table.take(pa.array(list(range(len(table))) * n, pa.int64()))
        streams = names.take(pa.array([index for index in range(n) for _ in range(len(table))], pa.int64()))
        return rows.set_column(table.schema.get_field_index("stream"), "stream", streams)

    whole = ("runs", "quality", "rejected", "rules", "findings")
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
