"""Streams, the server and fleets: python -m benchmarks.live PART."""
