"""Rendered scenes of articulated figures, with exact boxes and action labels."""
