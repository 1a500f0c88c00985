"""Converts frames to the inputs of the spatial and the temporal detector."""
