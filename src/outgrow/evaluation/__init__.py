"""Scoring. The only place that sees true labels."""
