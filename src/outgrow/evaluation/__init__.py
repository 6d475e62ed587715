"""Scoring. The only place that sees true labels."""

TITLES = {"blackbox": "Black box", "zero_shot": "Zero-shot", "model": "outgrow"}
