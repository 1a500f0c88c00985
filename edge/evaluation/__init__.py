"""Measures a model on labelled clips. The detectors run once, and settings are compared on their cached output."""
