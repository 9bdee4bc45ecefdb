"""Examples to copy into your own folder."""
