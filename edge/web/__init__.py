"""The web interface for operators, and its JSON API."""
