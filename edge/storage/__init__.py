"""The event database, its repositories, and the snapshot and clip files. All SQL is in this package."""
