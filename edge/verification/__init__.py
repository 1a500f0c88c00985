"""Clip verification: a second network scores the region in which stage 2 proposes a fight."""
