"""What `compare` returns: the differences between two logs, which display themselves."""

from dataclasses import dataclass

from drift_tasks.explanation.differing import Comparison
from drift_tasks.measures.formats import count
from drift_tasks.report.finding import Finding, told_together
from drift_tasks.report.listing import Listing, to_html
from drift_tasks.tables import Row

_MAX_LINES = 40


@dataclass(frozen=True, repr=False)
class DisplayedComparison(Comparison):
    by: str | None = None
    """The column of which two segments are compared."""
    values: tuple[str, ...] = ()
    """Its two values, unless they are masked."""

    def _repr_html_(self) -> str:
        return to_html(self.headline, [self.listing()])

    def to_html(self) -> str:
        """A page with the sentences and both process maps, which needs no other file."""
        from drift_tasks.report.page import comparison_page

        return comparison_page(self)

    @property
    def side_names(self) -> dict[str, str]:
        """What stands for `before` and `after`. Two segments do not follow each other in time."""
        names = [f"“{value}”" for value in self.values] or ["first", "second"]
        return dict(zip(("before", "after"), names, strict=True)) if self.by else {}

    @property
    def headline(self) -> str:
        n = len(self.changes) + len(self.shifts)
        first, second = (count(n_cases, "case") for n_cases in self.n_cases)
        if not self.by:
            sides = f"between {first} before and {self.n_cases[1]:,} after"
        elif self.values:
            sides = f"from {self.by} “{self.values[0]}” ({first}) to “{self.values[1]}” ({second})"
        else:
            sides = f"from the first value of {self.by} ({first}) to the second ({second})"
        return f"{count(n, 'difference') if n else 'No clear difference'} {sides}"

    @property
    def told_shifts(self) -> list[Finding]:
        return told_together([Finding("shift", vars(shift)) for shift in self.shifts])

    @property
    def relations(self) -> list[list[Row]]:
        return [
            [dict(zip(side, row, strict=True)) for row in zip(*side.values(), strict=True)]
            for side in self.maps
        ]

    def listing(self) -> Listing:
        rows = [("rules" if c.subject == "rule" else "flow", "", c.description) for c in self.changes]
        rows += [
            (f.row["perspective"], f.segment, ("" if f is cause else "As a result: ") + f.summary)
            for cause in self.told_shifts
            for f in (cause, *cause.effects)
        ]
        return Listing.of(("Perspective", "Segment", "What differs"), rows[:_MAX_LINES], len(rows))
