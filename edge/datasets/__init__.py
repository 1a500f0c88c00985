"""Labelled clip sets for training and evaluation."""
