"""Training of the baseline methods."""
