"""The reference in docs/tables.md is generated. Rewrite it with `python -m tests.store.test_reference`."""

from pathlib import Path

from drift_tasks.store.ledger import LEDGER
from drift_tasks.tables import TABLES

PAGE = Path(__file__).parents[2] / "docs" / "tables.md"
MARK = "<!-- Generated from here on by `python -m tests.store.test_reference`. -->\n"


def section(title, row, columns):
    lines = [f"| `{column.name}` | {column.type} | {column.meaning} |" for column in columns]
    return "\n".join(
        ["", f"### {title}", "", row, "", "| column | type | meaning |", "| --- | --- | --- |", *lines, ""]
    )


def current_page():
    shared = [column for column in TABLES["streams"].columns if column in TABLES["rejected"].columns]
    sections = [
        section("Shared columns", "Every table starts with these, but `runs` has no `stream`.", shared)
    ]
    for contract in (*TABLES.values(), LEDGER):
        own = [column for column in contract.columns if column not in shared]
        sections.append(section(contract.name, f"A row per {contract.row}.", own))
    return PAGE.read_text().partition(MARK)[0] + MARK + "".join(sections)


def test_the_reference_is_current():
    assert PAGE.read_text() == current_page()


if __name__ == "__main__":
    PAGE.write_text(current_page())
