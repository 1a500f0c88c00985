"""Data types and geometry that all layers share."""
