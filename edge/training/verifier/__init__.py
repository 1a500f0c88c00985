"""Training of the large verifier: a classifier on a frozen video encoder."""
