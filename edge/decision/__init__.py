"""Stage 2: converts detections to a score and events. Nothing here does I/O or reads a clock."""
