"""What `compare` returns: the differences between two logs, which display themselves."""

from drift_tasks.explanation.differing import Comparison
from drift_tasks.measures.formats import count
from drift_tasks.report.entry import Finding, told_together
from drift_tasks.report.listing import Listing, to_html
from drift_tasks.report.results import Row

_MAX_LINES = 40


class DisplayedComparison(Comparison):
    def _repr_html_(self) -> str:
        return to_html(self.headline, [self.listing()])

    def to_html(self) -> str:
        """A page with the sentences and both process maps, which needs no other file."""
        from drift_tasks.report.page import comparison_page

        return comparison_page(self)

    @property
    def headline(self) -> str:
        n = len(self.changes) + len(self.shifts)
        sides = f"{self.n_cases[0]:,} cases before and {self.n_cases[1]:,} after"
        return f"{count(n, 'difference') if n else 'No clear difference'} between {sides}"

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
