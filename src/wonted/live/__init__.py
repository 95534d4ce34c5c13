"""Data that keeps arriving. `watch` and `serve` both feed it to one `Monitor`."""
