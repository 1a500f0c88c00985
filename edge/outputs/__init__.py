"""Formats the pipeline's messages as text, JSON, CSV, images and video."""
