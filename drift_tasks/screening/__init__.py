"""Holding cases against rules, and scoring them against a baseline."""
