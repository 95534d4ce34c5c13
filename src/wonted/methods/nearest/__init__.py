"""The default method: an example scores its distance to the nearest taught ones."""
