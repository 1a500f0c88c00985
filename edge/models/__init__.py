"""Model bundles: their schema, their loading, and the shipped weights."""
