"""The checks of edge-doctor. Each warning or problem comes with a remedy."""
