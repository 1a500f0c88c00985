"""Scans recorded video: segments are analysed in parallel, and the decision engine then replays each file in order."""
