"""Counts, and the one comparison of them."""
