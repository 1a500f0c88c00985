"""Measures speed and memory. Each candidate runs in its own process, on the same video file."""
