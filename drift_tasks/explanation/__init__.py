"""What changed at each finding, whichever detector found it."""

MAX_MAP_ROWS = {"activity": 100, "relation": 400}
"""What the `relations` table holds of one regime."""
