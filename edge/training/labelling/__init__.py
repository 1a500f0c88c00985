"""Model-labelled boxes and soft labels for clips that have only a clip-level label."""
