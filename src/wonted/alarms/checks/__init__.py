"""Checks that run beside every series method, for faults that no one channel's windows show."""

from wonted.alarms.checks.clock import TimeOfDay
from wonted.alarms.checks.levels import Levels, Switching
from wonted.alarms.checks.protocol import Check
from wonted.alarms.checks.relations import Relations
from wonted.alarms.checks.stuck import Stuck

__all__ = ["CHECKS", "Relations", "Stuck"]

# Where several alarm in one cell, the last gives the reason.
CHECKS: tuple[type[Check], ...] = (Relations, TimeOfDay, Switching, Levels, Stuck)
