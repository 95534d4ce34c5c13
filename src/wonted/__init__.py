"""A continual anomaly detector: show it normal data, and it flags what is not."""
