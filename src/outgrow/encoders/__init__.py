"""Pretrained models by name, their runtimes and the feature cache."""
