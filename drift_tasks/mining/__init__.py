"""Declare rules: mining them with Bolt2, checking logs against them, screening and contrasting."""

from drift_tasks.mining.bolt2 import mine
from drift_tasks.mining.checking import check, satisfied
from drift_tasks.mining.contrasting import contrast
from drift_tasks.mining.rules import Rule
from drift_tasks.mining.screening import baseline
from drift_tasks.mining.specification import Specification

__all__ = ["Rule", "Specification", "baseline", "check", "contrast", "mine", "satisfied"]
