"""Measurements: accuracy on labelled datasets, and speed."""
