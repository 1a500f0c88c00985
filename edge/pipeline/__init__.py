"""Connects preprocessing, detection and decision. It defines the classes of the public Python API."""
