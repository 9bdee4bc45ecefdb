"""Drift audits and rule mining for event logs."""

__version__ = "0.1.0"
