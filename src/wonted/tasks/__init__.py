"""Tasks: where data, a method and its thresholds meet. One package for each kind of data."""
