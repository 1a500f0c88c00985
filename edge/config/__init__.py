"""Configuration schemas and their YAML loader."""
