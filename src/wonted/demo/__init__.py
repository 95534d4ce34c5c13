"""Generated data, and a tour of the detector on it."""
