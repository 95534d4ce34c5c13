"""Checks that run beside every series method, for faults that no one channel's windows show."""

from wonted.series.checks.clock import TimeOfDay
from wonted.series.checks.levels import Levels, Switching
from wonted.series.checks.protocol import Check
from wonted.series.checks.relations import Relations
from wonted.series.checks.stuck import Stuck

__all__ = ["CHECKS", "Relations", "Stuck"]

# Where several alarm in one cell, the last gives the reason.
CHECKS: tuple[type[Check], ...] = (Relations, TimeOfDay, Switching, Levels, Stuck)
