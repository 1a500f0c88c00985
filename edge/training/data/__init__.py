"""Training data for the detectors: stored snippets, augmentation and sampling."""
