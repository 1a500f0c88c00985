"""Helpers that several test groups share."""
