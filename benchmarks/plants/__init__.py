"""Alarms on real plants, beside a control chart."""
