"""Runs cameras concurrently, and turns their events into stored rows, alerts and metrics."""
