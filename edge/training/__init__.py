"""Training of model bundles from labelled footage. Requires the `train` extra."""
