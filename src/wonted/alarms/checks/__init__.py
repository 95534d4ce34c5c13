"""Checks that run beside every series method, for faults that no one channel's windows show."""

from wonted.alarms.checks.clock import TimeOfDay
from wonted.alarms.checks.levels import Levels, Switching
from wonted.alarms.checks.protocol import Check
from wonted.alarms.checks.relations import Relations
from wonted.alarms.checks.stuck import Stuck

__all__ = ["CHECKS", "Relations", "Stuck"]

CHECKS: tuple[type[Check], ...] = (Levels, Switching, Stuck, Relations, TimeOfDay)
