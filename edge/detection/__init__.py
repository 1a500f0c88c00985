"""Stage 1: a spatial and a temporal detector find simple actions, and boost fusion merges their boxes."""
