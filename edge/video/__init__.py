"""Video input and output: files, devices and streams as timestamped frames, and encoded packets as clips."""
