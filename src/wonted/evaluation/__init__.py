"""Measuring methods on labelled data."""
