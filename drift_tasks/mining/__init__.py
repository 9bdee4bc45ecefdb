"""Declare rules: mining them with Bolt2, telling which cases satisfy them, and contrasting groups."""

from drift_tasks.mining.bolt2 import mine
from drift_tasks.mining.contrasting import contrast
from drift_tasks.mining.offences import satisfied
from drift_tasks.mining.rules import Rule
from drift_tasks.mining.specification import Specification

__all__ = ["Rule", "Specification", "contrast", "mine", "satisfied"]
