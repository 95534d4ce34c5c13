"""Thresholds, incidents and their reasons, for every method."""
