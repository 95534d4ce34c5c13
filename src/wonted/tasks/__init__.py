"""Lessons, corrections and known faults: what is the same for series and for images."""
