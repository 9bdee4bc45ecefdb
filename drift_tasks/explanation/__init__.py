"""What changed at each finding, whichever detector found it."""
